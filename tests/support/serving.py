"""A real server on a free loopback port, and a small cluster to show on it."""

import json
import threading
from contextlib import contextmanager

import clew
from clew.web.server import Server

HTML_NAME = '<img src=x onerror="document.title=1"><b>Größe</b> & co'
HTML_REPORT = "<script>document.title=1</script> disk full"
FIRST, SECOND = "application_1772442000000_0001", "application_1772442000000_0002"
CS = "yarn.scheduler.capacity."

SCENARIO = [
    {"op": "start", "time": "2026-03-02T09:00:00Z", "conf": {CS + "root.queues": "etl,adhoc"}},
    {"at": 1, "op": "node.register", "node": "h1:8041", "memory_mb": 8192, "vcores": 8},
    {"at": 2, "op": "node.register", "node": "h2:8041", "memory_mb": 8192, "vcores": 8},
    {"at": 10, "op": "app.submit", "app": HTML_NAME, "user": "ana", "queue": "etl"},
    {"at": 11, "op": "node.heartbeat", "node": "h1:8041"},
    {"at": 12, "op": "am.launch", "app": HTML_NAME},
    {"at": 13, "op": "am.register", "app": HTML_NAME},
    {"at": 30, "op": "am.allocate", "app": HTML_NAME, "ask": [{"count": 2, "memory_mb": 2048}]},
    {"at": 31, "op": "node.heartbeat", "node": "h2:8041"},
    {"at": 32, "op": "node.heartbeat", "node": "h2:8041"},
    {"at": 40, "op": "app.submit", "app": "second", "user": "bo", "queue": "etl", "memory_mb": 2048},
    {"at": 80, "op": "node.heartbeat", "node": "h2:8041", "unhealthy": HTML_REPORT},
    {"at": 100, "op": "node.heartbeat", "node": "h1:8041"},
]
SCENARIO[0]["conf"] |= {CS + "root.etl.capacity": 50, CS + "root.adhoc.capacity": 50}


def run_scenario(path, steps=SCENARIO):
    scenario = path.with_suffix(".jsonl")
    scenario.write_text("".join(json.dumps(step) + "\n" for step in steps))
    clew.open(path).run(scenario)
    return path


@contextmanager
def serving(path, names=(), at=None, conf=()):
    server = Server(path, "127.0.0.1", 0, names, at, conf)
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        yield server.url
    finally:
        server.stop()
        thread.join()
