"""Drives the built-in RM in memory, and holds it against a recording of Hadoop after every command."""

import gzip
import json
from datetime import datetime
from pathlib import Path

from clew.core.lifecycles import APP, CONTAINER
from clew.core.projections import rows
from clew.core.projections.tables import JSON_COLUMNS, TABLES
from clew.core.rm.resource_manager import ResourceManager
from clew.core.scheduler.registry import limits_of
from clew.core.state.cluster import Cluster
from clew.ingest.conf.hadoop_xml import allocations_in

START_MS = 1772442000000
ONE_QUEUE = {"yarn.scheduler.capacity.root.queues": "default", "yarn.scheduler.capacity.root.default.capacity": "100"}
REPLY_KEYS = "app action stop resize allocated completed resized resize_errors preempt attributes headroom_mb"


class Driver:
    """Takes commands as a scenario has them, and keeps every event."""

    def __init__(self):
        self.rm = ResourceManager(Cluster())
        self.events = []
        self.start_ms, self.at = START_MS, 0

    @property
    def cluster(self):
        return self.rm.cluster

    def send(self, op, **fields):
        data = {name: value for name, value in fields.items() if value is not None}
        if "conf" in data:
            data["conf"] = {name: _text(value) for name, value in data["conf"].items()}
        if text := data.pop("fair_allocations", None):
            data["conf"] = allocations_in("fair_allocations", text) | data.get("conf", {})
        if op == "start":
            if "time" in data:
                self.start_ms = round(datetime.fromisoformat(data["time"]).timestamp() * 1000)
            conf = ONE_QUEUE | data.get("conf", {})
            data = {"conf": {name: value for name, value in conf.items() if value is not None}}
        else:
            self.at = data.pop("at", self.at + 1)
        ms = self.start_ms + round(self.at * 1000)
        while timer := self.rm.due(ms):
            self.events += self.rm.execute(timer[0], timer[1], timer[3])[1]
        reply, events = self.rm.execute(ms, op, data)
        self.events += events
        return reply


def _text(value):
    return value if value is None or isinstance(value, str) else json.dumps(value)


def read_lines(path):
    return [json.loads(line) for line in gzip.decompress(Path(path).read_bytes()).splitlines()]


def cells(cluster, table, key):
    """One row, or None for a thing that is not in the state."""
    thing = getattr(cluster, table).get(key)
    if thing is None:
        return None
    if table in ("containers", "attempts"):
        values = (rows.container_row if table == "containers" else rows.attempt_row)(thing)
    else:
        values = {"apps": rows.app_row, "nodes": rows.node_row, "queues": rows.queue_row}[table](cluster, thing)
    row = dict(zip(TABLES[table].columns, values, strict=False))
    return row | {column: json.loads(row[column]) for column in JSON_COLUMNS & row.keys()}


def first_difference(stem):
    """Compares each reply, and each row that Hadoop changed or that one of our events is about."""
    driver, truth = Driver(), {}
    steps = zip(read_lines(f"{stem}.jsonl.gz"), read_lines(f"{stem}.truth.jsonl.gz"), strict=True)
    for line, (command, step) in enumerate(steps, 1):
        seen = len(driver.events)
        reply, wanted = driver.send(**command), step["reply"]
        if ("error" in reply) != ("error" in wanted) or any(
            (reply.get(key) or None) != (wanted.get(key) or None) for key in REPLY_KEYS.split()
        ):
            return f"line {line}: the reply is {reply}, and Hadoop's {wanted}"
        if difference := _compare(driver, truth, step["changes"], {event[2] for event in driver.events[seen + 1 :]}):
            return f"line {line}: {difference}"
    return None


def _compare(driver, truth, changes, touched):
    if "reset" in changes:
        truth.clear()
    for table, changed in changes.items():
        for key, row in changed.items():
            truth.setdefault((table, key), {}).update(row or {})
            if row is None or row.get("removed"):
                del truth[table, key]
            touched.add(key)
    for container in map(driver.cluster.containers.get, touched):
        alive = container and container.state not in CONTAINER.final and not container.stands_in_for
        if alive and ("containers", container.id) not in truth:
            return f"{container.id} is {container.state}, and Hadoop has no such container"
    for (table, key), wanted in truth.items() if touched else ():
        if key in touched or table in ("queues", "nodes"):
            row = cells(driver.cluster, table, key)
            settled = row is None and wanted.get("state") in APP.final | CONTAINER.final
            if settled or (table == "queues" and key not in limits_of(driver.cluster).queue_paths(driver.cluster)):
                continue
            for column, value in wanted.items():
                if row is None or row[column] != value:
                    return f"{key} has {column} {row and row[column]!r}, and Hadoop's {value!r}"
    return None
