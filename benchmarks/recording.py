"""What `clew record` costs on a large cluster: CPU for each poll, memory over many, and the bytes stored in a day.

A second process stands in for the RM on loopback. Its replies are a real RM's, multiplied.
"""

import argparse
import json
import lzma
import multiprocessing
import random
import resource
import statistics
import tempfile
import time
from contextlib import closing
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import psutil

import clew
from clew.ingest.live import recording

CAPTURE = Path(__file__).parent.parent / "tests/captures/3.3.6-capacity/rest.jsonl.xz"
API = "/ws/v1/cluster/"
START_MS, EVERY_MS = 1_772_442_000_000, 10_000
AGES_MS = 6 * 3_600_000
"""The applications that the first poll finds were submitted over this long."""
POLLS_A_DAY = 86_400_000 // EVERY_MS
ENDING_SHARE, GROWING_SHARE = 0.002, 0.02
"""Of the applications, in each poll. With 10,000 alive, 173,000 end in a day."""


def templates():
    with lzma.open(CAPTURE, "rt") as lines:
        bodies = {one["path"]: one["body"] for one in map(json.loads, lines) if one["round"] == 21}
    scheduler, apps, nodes = (json.loads(bodies[API + page]) for page in ("scheduler", "apps", "nodes"))
    root = scheduler["scheduler"]["schedulerInfo"]
    running = next(app for app in apps["apps"]["app"] if app["state"] == "RUNNING")
    return root, next(leaf for leaf in root["queues"]["queue"] if leaf["users"]), running, nodes["nodes"]["node"][0]


class LargeRm:
    """Each application holds a few containers of 1 GB. In each poll some grow or shrink, and some are replaced."""

    def __init__(self, nodes, queues, apps):
        self.root, self.leaf, self.app, self.node = templates()
        for name in ("resourceRequests", "memorySeconds", "vcoreSeconds", "elapsedTime"):
            del self.app[name]
        self.random, self.now_ms, self.next_app = random.Random(1), START_MS, 1
        self.app["resourceInfo"]["resourceUsagesByPartition"][0]["pending"] |= {"memory": 0, "vCores": 0}
        self.user_text = json.dumps(self.leaf["users"]["user"][0] | {"username": "NAME"})
        self.node["lastHealthUpdate"] = "NOW"
        self.queues = [f"q{number}" for number in range(queues - 1)]
        self.on_node, self.in_queue = [0] * nodes, dict.fromkeys(self.queues, 0)
        self.apps, self.app_texts, self.ended = {}, {}, []
        self.node_texts = list(map(self.node_text, range(nodes)))
        for number in range(apps):
            self.now_ms = START_MS + number * AGES_MS // apps
            self.submit()

    def node_text(self, number):
        used = self.on_node[number]
        figures = {"numContainers": used, "usedMemoryMB": 1024 * used, "usedVirtualCores": used}
        size = self.node["totalResource"] | {"memory": 65536, "vCores": 64}
        return json.dumps(self.node | figures | {"id": f"n{number}:8041", "totalResource": size})

    def submit(self):
        key = f"application_{START_MS}_{self.next_app:04}"
        self.next_app += 1
        queue, user = self.random.choice(self.queues), f"user{int(key[-2:])}"
        self.apps[key] = {"queue": queue, "user": user, "since": self.now_ms, "held": {}, "next": 1}
        for _ in range(4):
            self.grant(key)

    def grant(self, key):
        app = self.apps[key]
        app["held"][app["next"]] = self.random.randrange(len(self.on_node)), self.now_ms
        self.charge(key, app["held"][app["next"]][0], 1)
        app["next"] += 1

    def release(self, key, number):
        self.charge(key, self.apps[key]["held"].pop(number)[0], -1)

    def charge(self, key, node, sign):
        app = self.apps[key]
        self.on_node[node] += sign
        self.in_queue[app["queue"]] += sign
        self.node_texts[node] = self.node_text(node)
        self.app_texts[key] = json.dumps(self.described(key))[:-1]

    def app_text(self, key):
        """These figures are new in every reply."""
        app = self.apps[key]
        seconds = (self.now_ms - app["since"]) // 1000
        used = f'"memorySeconds":{4096 * seconds},"vcoreSeconds":{4 * seconds},"elapsedTime":{1000 * seconds}'
        return f"{self.app_texts[key]},{used}}}"

    def described(self, key):
        app, held = self.apps[key], len(self.apps[key]["held"])
        return self.app | {
            "id": key,
            "queue": app["queue"],
            "user": app["user"],
            "startedTime": app["since"],
            "launchTime": app["since"],
            "amContainerLogs": f"http://n/{self.container_id(key, 1)}/u",
            "allocatedMB": 1024 * held,
            "allocatedVCores": held,
            "runningContainers": held,
        }

    @staticmethod
    def container_id(key, number):
        return f"container{key.removeprefix('application')}_01_{number:06}"

    def advance(self):
        self.now_ms += EVERY_MS
        self.ended = [app for app in self.ended if app["finishedTime"] > self.now_ms - 120_000]
        for key in self.random.sample(list(self.apps), round(GROWING_SHARE * len(self.apps))):
            held = self.apps[key]["held"]
            self.grant(key) if len(held) <= 4 else self.release(key, max(held))
        for key in self.random.sample(list(self.apps), max(1, round(ENDING_SHARE * len(self.apps)))):
            for number in list(self.apps[key]["held"]):
                self.release(key, number)
            ending = {"state": "FINISHED", "finalStatus": "SUCCEEDED", "finishedTime": self.now_ms, "allocatedMB": -1}
            self.ended.append(json.loads(self.app_text(key)) | ending)
            del self.apps[key], self.app_texts[key]
            self.submit()

    def scheduler(self):
        share = 100 / len(self.queues)
        shares = self.leaf["capacities"]["queueCapacitiesByPartition"][0] | {"capacity": share}
        own = self.leaf | {"capacity": share, "capacities": {"queueCapacitiesByPartition": [shares]}, "users": "USERS"}
        users = {name: [] for name in self.queues}
        for app in self.apps.values():
            users[app["queue"]].append(app["user"])
        leaves = ",".join(self.leaf_text(own, name, users[name]) for name in self.queues)
        root = self.root | {"queues": {"queue": "LEAVES"}}
        return json.dumps({"scheduler": {"schedulerInfo": root}}).replace('"LEAVES"', f"[{leaves}]")

    def leaf_text(self, leaf, name, users):
        used = {"memory": 1024 * self.in_queue[name], "vCores": self.in_queue[name]}
        own = leaf | {"queueName": name, "resourcesUsed": used, "numActiveApplications": len(users)}
        listed = ",".join(self.user_text.replace("NAME", user) for user in set(users))
        own["pendingContainers"] = int(name.endswith(("0", "5")))  # A fifth of them, whose users' limits then count.
        return json.dumps(own).replace('"USERS"', f'{{"user":[{listed}]}}')

    def answer(self, path):
        url = urlsplit(path)
        page = url.path.removeprefix(API)
        if page == "info":
            self.advance()
            return json.dumps({"clusterInfo": {"id": START_MS, "haState": "ACTIVE", "resourceManagerVersion": "3.3.6"}})
        if page == "scheduler":
            return self.scheduler()
        if page == "nodes":
            return f'{{"nodes":{{"node":[{",".join(self.node_texts)}]}}}}'.replace('"NOW"', str(self.now_ms))
        if page == "apps" and "finishedTimeBegin" in parse_qs(url.query):
            return json.dumps({"apps": {"app": self.ended}})
        if page == "apps":
            return f'{{"apps":{{"app":[{",".join(map(self.app_text, self.apps))}]}}}}'
        return self.containers(page.split("/")[1]) if page.endswith("/containers") else None

    def containers(self, key):
        listed = [
            {"containerId": self.container_id(key, number), "assignedNodeId": f"n{node}:8041", "startedTime": ms}
            | {"allocatedMB": 1024, "allocatedVCores": 1}
            for number, (node, ms) in self.apps[key]["held"].items()
        ]
        return json.dumps({"container": listed})


def serve(sizes, ports):
    rm = LargeRm(*sizes)

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True  # Like Jetty, it keeps the connection open.

        def do_GET(self):
            body = (rm.answer(self.path) or "").encode()
            self.send_response_only(200 if body else 404)
            self.send_header("Date", formatdate(rm.now_ms / 1000, usegmt=True))
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        ports.put(server.server_port)
        server.serve_forever()


def measure(folder, polls, nodes=10_000, queues=578, apps=10_000):
    """The first poll stores everything, so it is given apart. The day is worked out from the second half."""
    ports = multiprocessing.Queue()
    rm = multiprocessing.Process(target=serve, args=((nodes, queues, apps), ports), daemon=True)
    rm.start()
    recording.sleep = lambda seconds: None  # The stand-in's clock moves with each poll.
    store, cpu_s, memory_mb, stored = clew.open(folder / "recorded.db"), [], [], []
    try:
        with closing(store.record(f"http://127.0.0.1:{ports.get()}")) as rounds:
            for _ in range(polls):
                began = time.process_time()
                if problem := next(rounds)["problem"]:
                    raise RuntimeError(problem)
                cpu_s.append(time.process_time() - began)
                memory_mb.append(psutil.Process().memory_info().rss / 1e6)
                stored.append(store.path.stat().st_size)
    finally:
        rm.terminate()
    fifth, half = max(1, polls // 5), polls // 2
    return {
        "first poll, CPU s": cpu_s[0],
        "median poll, CPU s": statistics.median(cpu_s[1:]),
        "slowest later poll, CPU s": max(cpu_s[1:]),
        "memory in the third fifth, MB": statistics.median(memory_mb[2 * fifth : 3 * fifth]),
        "memory in the last fifth, MB": statistics.median(memory_mb[-fifth:]),
        "peak memory, MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3,
        "stored in a day, MB": (stored[-1] - stored[half]) / (polls - 1 - half) * POLLS_A_DAY / 1e6,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("polls", 40), ("nodes", 10_000), ("queues", 578), ("apps", 10_000)):
        parser.add_argument(f"--{name}", type=int, default=default, help=f"default: {default}")
    with tempfile.TemporaryDirectory() as folder:
        for name, figure in measure(Path(folder), **vars(parser.parse_args())).items():
            print(f"{name:32}{figure:10,.2f}")


if __name__ == "__main__":
    main()
