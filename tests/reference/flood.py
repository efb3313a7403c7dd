"""Writes the log of a busy, healthy cluster for benchmarks: 400 nodes, 8 queues, about 100 containers a second.

The commands go to FILE.jsonl. It prints the totals that an import must reproduce.
"""

import argparse
import json
import random
from collections import defaultdict
from pathlib import Path
from typing import TextIO

from hadoop import ResourceManager
from random_settings import CS

NODES = [f"dn{n:03}.example.com:8041" for n in range(400)]
QUEUES = [f"team{n}" for n in range(8)]
CONF = {CS + "root.queues": ",".join(QUEUES), CS + "maximum-am-resource-percent": 0.5} | {
    f"{CS}root.{queue}.{key}": value
    for queue in QUEUES
    for key, value in [("capacity", 12.5), ("user-limit-factor", 8)]
}


class Flood:
    def __init__(self, rm: ResourceManager, commands: TextIO) -> None:
        self.rm, self.commands = rm, commands
        self.random = random.Random(1)
        self.second = self.millisecond = self.apps = self.planned = 0
        self.starting: dict[str, list[str]] = defaultdict(list)
        self.ending: dict[tuple[str, int], list[str]] = defaultdict(list)
        self.tasks_left: dict[str, int] = {}
        self.am_nodes: dict[str, str] = {}

    def run(self, containers: int) -> dict:
        self.send("start", time="2026-03-02T09:00:00Z", conf=CONF)
        for node in NODES:
            self.send("node.register", node=node, memory_mb=65536, vcores=32)
        while self.planned < containers or self.tasks_left or self.ending:
            self.second, self.millisecond = self.second + 1, 0
            if self.planned < containers:
                self.submit()
            self.heartbeats()
            for app in list(self.tasks_left):
                self.allocate(app)
        return {"apps": self.apps, "containers": self.planned, "seconds": self.second}

    def send(self, op: str, **fields: object) -> dict:
        command = {"op": op, **{key: value for key, value in fields.items() if value != []}}
        if op != "start":
            command["at"] = round(self.second + min(self.millisecond, 999) / 1000, 3)
            self.millisecond += 1
        print(json.dumps(command), file=self.commands)
        return self.rm.send(command)

    def submit(self) -> None:
        self.apps += 1
        app, tasks = f"job{self.apps}", self.random.randint(20, 180)
        self.planned += tasks + 1
        self.send("app.submit", app=app, user=f"user{self.random.randrange(40)}", queue=self.random.choice(QUEUES))
        for node in self.random.sample(NODES, len(NODES)):
            self.am_nodes[app] = node
            self.send("node.heartbeat", node=node)
            if self.rm.send({"op": "master", "app": app}):
                break
        self.send("am.launch", app=app)
        self.starting[self.am_nodes[app]].append(f"{app}/1")
        self.send("am.register", app=app)
        self.send("am.allocate", app=app, ask=[{"count": tasks, "memory_mb": self.random.choice([1024, 2048, 4096])}])
        self.tasks_left[app] = tasks

    def heartbeats(self) -> None:
        for node in self.random.sample(NODES, len(NODES)):
            done = [{"container": key} for key in self.ending.pop((node, self.second), [])]
            if done or self.starting[node] or self.random.random() < 0.3:
                self.send("node.heartbeat", node=node, started=self.starting.pop(node, []), completed=done)

    def allocate(self, app: str) -> None:
        reply = self.send("am.allocate", app=app)
        for granted in reply.get("allocated", []):
            self.starting[granted["node"]].append(granted["container"])
            self.ending[granted["node"], self.second + self.random.randint(5, 60)].append(granted["container"])
        self.tasks_left[app] -= len(reply.get("completed", []))
        if self.tasks_left[app] == 0:
            self.send("am.finish", app=app)
            self.ending[self.am_nodes.pop(app), self.second + 2].append(f"{app}/1")
            del self.tasks_left[app]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("containers", type=int, help="100,000 make about 900,000 lines")
    parser.add_argument("file", type=Path)
    options = parser.parse_args()
    with ResourceManager(options.file, long_run=True) as rm, Path(f"{options.file}.jsonl").open("w") as commands:
        print(json.dumps(Flood(rm, commands).run(options.containers)))


if __name__ == "__main__":
    main()
