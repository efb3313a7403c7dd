"""Random but well-behaved NodeManagers, applications and admins."""

import itertools

from random_settings import CS, changed_settings
from stage import Actor, Stage

LIVE = {"ALLOCATED", "ACQUIRED", "RUNNING"}
ENDED = ("FINISHED", "FAILED", "KILLED")
DISK_REPORT = "1/1 local-dirs usable space is below the threshold"
KILLED_BY_RM, OVER_MEMORY = -106, -104


def node_manager(stage: Stage, node: str) -> Actor:
    size = {"memory_mb": stage.random.choice([8192, 12288, 16384]), "vcores": stage.random.choice([4, 8, 12])}
    rack = stage.racks[node] if stage.has("locality") else None
    stage.send("node.register", node=node, rack=rack, **size)
    if stage.has("partitions") and node.startswith(("dn1", "dn2")):
        stage.send("node.partition", node=node, partition="gpu")
    sick_until = 0.0
    while True:
        yield stage.random.uniform(1.8, 2.2)
        if stage.chance(0.003, "faults"):
            yield 80
            stage.running[node].clear()
            stage.send("node.register", node=node, **size)
        if stage.chance(0.003, "faults"):
            sick_until = stage.now + 25
        action = heartbeat(stage, node, sick=stage.now < sick_until)
        if action == "SHUTDOWN":
            return
        if action == "RESYNC":
            stage.send("node.register", node=node, keep_containers=True, rack=rack, **size)


def heartbeat(stage: Stage, node: str, sick: bool) -> str | None:
    running = stage.running[node]
    done = [key for key, (end, _) in running.items() if end <= stage.now]
    completed = [{"container": key, "exit_status": running.pop(key)[1]} for key in done]
    started, stage.launching[node] = stage.launching[node], []
    running.update(started)
    increased, stage.growing[node] = [grown for grown in stage.growing[node] if grown["container"] in running], []
    reply = stage.send(
        "node.heartbeat",
        node=node,
        started=[key for key, _ in started],
        completed=completed,
        increased=increased,
        unhealthy=DISK_REPORT if sick else None,
        attributes={"kernel": stage.random.choice(["5.15", "6.1"])} if stage.chance(0.02, "partitions") else None,
    )
    running.update({key: (stage.now, KILLED_BY_RM) for key in reply.get("stop", []) if key in running})
    return reply.get("action")


def application(stage: Stage, name: str) -> Actor:
    partition = "gpu" if stage.chance(0.3, "partitions") else None
    user = stage.random.choice(stage.users)
    queue = "missing" if stage.chance(0.04, "admin") else stage.random.choice(stage.leaves)
    reply = stage.send(
        "app.submit",
        app=name,
        user=user,
        queue=None if stage.chance(0.6, "mappings") else queue,
        memory_mb=stage.random.choice([1024, 1024, 1536, 2048]),
        partition=partition,
        priority=stage.random.randint(1, 5) if stage.chance(0.25, "queues") else None,
        type=stage.random.choice(["SPARK", "MAPREDUCE", "TEZ"]),
    )
    if "app" not in reply:
        return
    stage.apps[name] = app = reply["app"]
    for number in itertools.count(1):
        attempt = f"{app.replace('application', 'appattempt')}_{number:06}"
        while (state := stage.state("attempts", attempt)) in (None, "SCHEDULED", "SUBMITTED"):
            if stage.state("apps", app) in ENDED:
                return
            yield 0.4
        if state == "ALLOCATED":
            yield from master(stage, name, attempt, partition)
        while stage.state("attempts", attempt) not in ENDED:
            yield 1


def master(stage: Stage, name: str, attempt: str, partition: str | None) -> Actor:
    own = stage.rm.state["attempts"][attempt]["am_container"]
    node = stage.rm.state["containers"][own]["node"]
    if stage.chance(0.08, "faults"):
        stage.send("am.launch", app=name, error="Connection refused")
        return
    stage.send("am.launch", app=name)
    stage.launching[node].append((own, (float("inf"), 0)))
    yield stage.random.uniform(2.5, 5)
    if stage.state("attempts", attempt) != "LAUNCHED":
        return
    stage.send("am.register", app=name)
    job = Job(stage, name, partition)
    while job.tasks > 0 or job.workers:
        yield stage.random.uniform(2.5, 3.5)
        if stage.state("attempts", attempt) not in ("RUNNING", "LAUNCHED"):
            return
        if stage.chance(0.008, "faults"):
            if stage.chance(0.7):
                stage.running[node][own] = (stage.now, stage.random.choice([1, OVER_MEMORY]))
            return
        if not job.call():
            return
    stage.send("am.finish", app=name, status="FAILED" if stage.chance(0.1) else None)
    stage.running[node][own] = (stage.now + 1, 0)


class Job:
    """The tasks of one attempt, and its AM's side of `am.allocate`."""

    def __init__(self, stage: Stage, name: str, partition: str | None) -> None:
        self.stage, self.name = stage, name
        big = stage.chance(0.5, "big")
        self.size = {
            "memory_mb": stage.random.choice([4096, 6144, 8192] if big else [700, 1024, 2048, 3000]),
            "vcores": stage.random.randint(1, 4) if stage.has("dominant") else 1,
        } | ({"partition": partition} if partition else {})
        self.host = stage.random.choice(list(stage.racks)) if stage.chance(0.7, "locality") else None
        self.strict = bool(self.host) and stage.chance(0.2)
        self.tasks = stage.random.randint(3, 9 if big else 24)
        self.seconds = stage.random.choice([60, 120] if stage.has("preemption") else [8, 20, 50])
        self.workers: dict[str, dict] = {}
        self.asked = 0
        self.release: list[str] = []
        self.changing: set[str] = set()

    def call(self) -> bool:
        """Returns whether the AM can go on."""
        stage = self.stage
        ask, resize = self._asks(), self._resizes()
        blacklist = [stage.random.choice(list(stage.racks)).split(":")[0]] if stage.chance(0.02, "locality") else []
        reply = stage.send(
            "am.allocate", app=self.name, ask=ask, release=self.release, resize=resize, blacklist=blacklist
        )
        self.asked, self.release = self.tasks, []
        if "error" in reply and stage.has("preemption") and stage.has("allocations"):
            return False  # Preempted since it last looked, so the call went to the next attempt.
        if "error" in reply:
            self.asked = -1
            if "error" in stage.send("am.register", app=self.name):
                return False
        self._start(reply.get("allocated", []))
        self._take_resizes(reply.get("resized", []), reply.get("resize_errors", []))
        for ended in reply.get("completed", []):
            if self.workers.pop(ended["container"], None) and ended["exit_status"] != 0:
                self.tasks += 1
        if self.workers and stage.chance(0.02):
            self.release.append(stage.random.choice(list(self.workers)))
            del self.workers[self.release[-1]]
        return True

    def _asks(self) -> list[dict]:
        if self.asked == self.tasks:
            return []
        relax = {"relax": False} if self.strict else {}
        places = [relax]
        if self.host:
            places = [{"location": self.host.split(":")[0]}, {"location": self.stage.racks[self.host], **relax}, relax]
        return [{"count": self.tasks, **self.size, **place} for place in places]

    def _resizes(self) -> list[dict]:
        resizes = [
            {"container": key, "memory_mb": self.stage.random.choice([1024, 2048, 3072, 4096])}
            for key in self.workers
            if key not in self.release and key not in self.changing and self.stage.chance(0.05, "resize")
        ]
        self.changing.update(resize["container"] for resize in resizes)
        return resizes

    def _start(self, allocated: list[dict]) -> None:
        stage = self.stage
        for granted in allocated:
            if self.tasks == 0:
                self.release.append(granted["container"])
                continue
            self.tasks -= 1
            self.workers[granted["container"]] = granted
            if not stage.chance(0.05, "faults"):
                status = OVER_MEMORY if stage.chance(0.05, "faults") else 0
                end = stage.now + stage.random.uniform(0.5, 1.5) * self.seconds
                stage.launching[granted["node"]].append((granted["container"], (end, status)))

    def _take_resizes(self, resized: list[dict], refused: list[dict]) -> None:
        self.changing -= {row["container"] for row in resized + refused}
        for changed in resized:
            if (worker := self.workers.get(changed["container"])) is not None:
                if changed["memory_mb"] > worker["memory_mb"] and self.stage.chance(0.65):
                    grown = {key: changed[key] for key in ("container", "memory_mb", "vcores")}
                    self.stage.growing[worker["node"]].append(grown)
                worker["memory_mb"] = changed["memory_mb"]


def admin(stage: Stage) -> Actor:
    if stage.has("restart"):
        yield stage.random.uniform(30, 90)
        stage.send("rm.restart")
    while True:
        yield stage.random.uniform(8, 20)
        containers = [key for key, row in stage.rm.state["containers"].items() if row["state"] in LIVE]
        node = stage.random.choice(list(stage.racks))
        meddle_with_applications(stage)
        if containers and stage.chance(0.3, "faults"):
            stage.send("container.kill", container=stage.random.choice(containers))
        meddle_with_cluster(stage, node)


def meddle_with_applications(stage: Stage) -> None:
    pick = stage.random.choice
    live = [name for name, app in stage.apps.items() if stage.state("apps", app) in ("ACCEPTED", "RUNNING")]
    # Hadoop leaves a moved application's reservation charged to the old queue.
    movable = [name for name in live if not stage.rm.state["apps"][stage.apps[name]]["reserved_mb"]]
    if movable and stage.chance(0.5, "admin"):
        stage.send("app.move", app=pick(movable), queue=pick(stage.leaves))
    if live and stage.chance(0.3, "admin"):
        stage.send("app.priority", app=pick(live), priority=stage.random.randint(0, 5))
    if live and (stage.chance(0.1, "admin") or stage.chance(0.1, "faults")):
        stage.send("app.kill", app=pick(live), user="ops")


def meddle_with_cluster(stage: Stage, node: str) -> None:
    pick = stage.random.choice
    if stage.chance(0.06, "admin"):
        stage.send("node.decommission", node=node, graceful=stage.chance(0.5))
    if stage.chance(0.15, "admin"):
        stage.send("node.resize", node=node, memory_mb=pick([8192, 16384, 24576]), vcores=8)
    if stage.chance(0.15, "admin"):
        stage.send("queues.refresh", conf={CS + "maximum-am-resource-percent": pick([0.1, 0.3, 0.6])})
    if stage.chance(0.3, "allocations"):
        stage.send("queues.refresh", **stage.allocations.refresh())
    if stage.chance(0.4, "refresh"):
        stage.send("queues.refresh", conf=changed_settings(stage))
    if stage.chance(0.6, "partitions"):
        attributes = {pick(["os", "jdk", "ssd"]): pick(["", "a", "b"])}
        op = "attributes." + pick(["add", "add", "replace", "remove"])
        stage.send(op, host=node.split(":")[0], attributes=attributes)
        stage.send("attributes.list")
