"""Stores for the tests of the page and its data."""

from captured_rm import log_lines
from serving import CS, FIRST, SCENARIO

import clew

THIRD = FIRST[:-1] + "3"
MISHAPS = sorted(
    [
        *SCENARIO[1:],
        {"at": 41, "op": "app.submit", "app": "astray", "user": "Ana", "queue": "nowhere"},
        {"at": 85, "op": "node.heartbeat", "node": "h1:8041", "unhealthy": "no disk"},
    ],
    key=lambda step: step["at"],
)
"""Both nodes fail, and THIRD asks for a queue that does not exist."""


def _start(app, at):
    return [
        {"at": at, "op": "node.heartbeat", "node": "h1:8041"},
        {"op": "am.launch", "app": app},
        {"op": "am.register", "app": app},
    ]


def _end(app, at):
    return [
        {"at": at, "op": "am.finish", "app": app},
        {"op": "node.heartbeat", "node": "h1:8041", "completed": [{"container": f"{app}/1"}]},
    ]


_ONE_QUEUE = {CS + "root.queues": "default", CS + "root.default.capacity": 100}
SLOW_NIGHT = [
    {"op": "start", "time": "2026-03-02T09:00:00Z", "conf": _ONE_QUEUE},
    SCENARIO[1],
    {"at": 10, "op": "app.submit", "app": "revenue-2026-03-01", "user": "ana"},
    *_start("revenue-2026-03-01", 11),
    *_end("revenue-2026-03-01", 69),
    {"at": 90, "op": "app.submit", "app": "notebook", "user": "bo"},
    *_start("notebook", 91),
    {"at": 100, "op": "app.submit", "app": "revenue-2026-03-02", "user": "ana"},
    {"at": 400, "op": "queues.refresh", "conf": _ONE_QUEUE | {CS + "maximum-am-resource-percent": 0.5}},
    *_start("revenue-2026-03-02", 401),
    *_end("revenue-2026-03-02", 459),
]
"""A job takes a minute. Its next run, THIRD, first waits for five, until the limit for AMs is raised."""


def capture_store(folder, capture, cut=0.0):
    """Of a real RM's log, without the share `cut` of its first lines."""
    lines, log = log_lines(capture), folder / f"{capture}-{cut:.2f}.log"
    log.write_text("".join(lines[round(cut * len(lines)) :]))
    store = clew.open(folder / f"{log.stem}.db")
    store.import_logs(log)
    return store
