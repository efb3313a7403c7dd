"""Random settings and random commands for the built-in RM, many of them out of order or aimed at nothing.

Every command that a scenario can hold is drawn. The picks lean towards what is possible in the cluster's present state,
so that applications get far enough to meet the limits. `tame` leaves out what corrupts Hadoop's own books.
"""

from clew.core.state.ledger import HOLDING
from clew.core.state.sizes import size_fields
from clew.events.ids import app_of_attempt

CS = "yarn.scheduler.capacity."
RM = "yarn.resourcemanager."
NODES = ["h1:8041", "h2:8041", "h3:8041", "h4:8041", "h5:8041"]
RACKS = {"h1": "/r1", "h2": "/r1", "h3": "/r2", "h4": "/r2", "h5": "/r3"}
LEAVES = ["root.a", "root.b.day", "root.b.night", "root.c"]
GPU = "yarn.io/gpu"
USERS = ["ana", "bo", "chi"]

_CHOICES = {
    CS + "resource-calculator": ["org.apache.hadoop.yarn.util.resource.DominantResourceCalculator"],
    CS + "maximum-am-resource-percent": [0.2, 0.5, 1],
    CS + "node-locality-delay": [-1, 0, 2],
    CS + "rack-locality-additional-delay": [0, 1],
    CS + "rack-locality-full-reset": [False],
    CS + "reservations-continue-look-all-nodes": [False],
    CS + "per-node-heartbeat.maximum-offswitch-assignments": [2, 5],
    CS + "per-node-heartbeat.maximum-container-assignments": [2],
    CS + "root.ordering-policy": ["priority-utilization"],
    CS + "root.c.priority": [3],
    CS + "root.a.maximum-applications": [2, 4],
    CS + "root.a.user-settings.ana.weight": [0.5],
    CS + "root.c.maximum-allocation-mb": [4096],
    CS + "root.b.max-parallel-apps": [2],
    CS + "queue-mappings": ["u:bo:c"],
    RM + "am.max-attempts": [1, 4],
    RM + "auto-update.containers": [True],
    RM + "scheduler.monitor.enable": [True],
    RM + "am-scheduling.node-blacklisting-disable-threshold": [0.3, 0.9],
    "yarn.scheduler.minimum-allocation-mb": [512],
}
_MONITORS = "ProportionalCapacityPreemptionPolicy", "QueueManagementDynamicEditPolicy", "AutoCreatedQueueDeletionPolicy"
_LEAF_CHOICES = {
    "user-limit-factor": [-1, 1.5, 4, 10],
    "minimum-user-limit-percent": [25, 50],
    "ordering-policy": ["fair"],
    "ordering-policy.fair.enable-size-based-weight": [True],
}
_CAPACITIES = [
    [30, 50, 40, 60, 20],
    [25, 50, 50, 50, 25],
    ["3w", "5w", "2w", "3w", "3w"],
    [f"[memory={1024 * gb},vcores={gb}]" for gb in (12, 20, 8, 12, 8)],
]


def settings(random):
    conf = {
        CS + "root.queues": "a,b,c",
        CS + "root.b.queues": "day,night",
        CS + "root.default.capacity": None,
        "yarn.cluster.max-application-priority": 5,
        RM + "rm.container-allocation.expiry-interval-ms": 15_000,
        RM + "monitor.capacity.preemption.max_wait_before_kill": 6000,
        RM + "monitor.capacity.preemption.natural_termination_factor": 1.0,
        RM + "work-preserving-recovery.scheduling-wait-ms": 4000,
        RM + "recovery.enabled": random.random() < 0.7,
        "yarn.nm.liveness-monitor.expiry-interval-ms": 60_000,
        "yarn.am.liveness-monitor.expiry-interval-ms": 60_000,
        "yarn.node-labels.enabled": random.random() < 0.4,
    }
    capacities = dict(zip(["a", "b", "b.day", "b.night", "c"], random.choice(_CAPACITIES), strict=True))
    for queue, capacity in capacities.items():
        conf[f"{CS}root.{queue}.capacity"] = capacity
        if conf["yarn.node-labels.enabled"]:
            conf[f"{CS}root.{queue}.accessible-node-labels.gpu.capacity"] = capacity
            conf[f"{CS}root.accessible-node-labels.gpu.capacity"] = 100
        if isinstance(capacity, int) and random.random() < 0.3:
            conf[f"{CS}root.{queue}.maximum-capacity"] = capacity + random.choice([0, 30])
    conf |= {name: random.choice(values) for name, values in _CHOICES.items() if random.random() < 0.3}
    for leaf in LEAVES:
        conf |= {f"{CS}{leaf}.{name}": random.choice(v) for name, v in _LEAF_CHOICES.items() if random.random() < 0.5}
    return conf


_FAIR_CHOICES = {
    "yarn.scheduler.fair.assignmultiple": [True],
    "yarn.scheduler.fair.sizebasedweight": [True],
    "yarn.scheduler.fair.reservable-nodes": [0.5],
    "allocations.defaultQueueSchedulingPolicy": ["drf"],
    "allocations.userMaxAppsDefault": [2],
    "allocations.root.a.schedulingPolicy": ["fifo"],
    "allocations.root.a.minResources": ["8192 mb, 4 vcores"],
    "allocations.root.b.maxResources": ["50%"],
    "allocations.root.b.maxRunningApps": [2],
    "allocations.root.c.weight": [0, 3],
}


def fair_settings(random):
    conf = {name: value for name, value in settings(random).items() if not name.startswith(CS)}
    conf |= {f"allocations.{leaf}.type": "leaf" for leaf in LEAVES[:3]}
    conf |= {name: random.choice(values) for name, values in _FAIR_CHOICES.items() if random.random() < 0.5}
    conf |= {
        f"yarn.scheduler.fair.locality.threshold.{level}": random.choice([-1, 0.5, 1]) for level in ("node", "rack")
    }
    return conf | {
        RM + "scheduler.class": "FairScheduler",
        "yarn.scheduler.fair.preemption": True,
        "yarn.scheduler.fair.preemption.cluster-utilization-threshold": 0.2,
        "yarn.scheduler.fair.waitTimeBeforeKill": random.choice([0, 3000]),
        "allocations.defaultFairSharePreemptionTimeout": 1,
        "allocations.defaultMinSharePreemptionTimeout": 1,
    }


def with_gpus(settings):
    def extended(random):
        dominant = _CHOICES[CS + "resource-calculator"][0]
        return settings(random) | {"yarn.resource-types": GPU, CS + "resource-calculator": dominant}

    return extended


def on_demand_settings(random):
    """root.b creates its leaves, in one way or the other, and applications in root.a have a lifetime."""
    conf = {name: value for name, value in settings(random).items() if not name.startswith(CS + "root.b.")}
    conf |= {f"{CS}root.{queue}.capacity": share for queue, share in (("a", 30), ("b", 50), ("c", 20))}
    conf = {name: value for name, value in conf.items() if ".accessible-node-labels." not in name}
    if random.random() < 0.5:
        conf[CS + "root.b.auto-create-child-queue.enabled"] = True
        conf[CS + "root.b.leaf-queue-template.capacity"] = random.choice([40, 100])
    else:
        conf[CS + "root.b.auto-queue-creation-v2.enabled"] = True
    return conf | {
        CS + "queue-mappings": "u:%user:root.b.%user",
        CS + "queue-mappings-override.enable": random.random() < 0.5,
        CS + "auto-queue-creation-v2.queue-expiration-time": 4,
        CS + "root.a.default-application-lifetime": 40,
        RM + "scheduler.monitor.enable": True,
        RM + "scheduler.monitor.policies": ",".join(_MONITORS),
    }


class Chaos:
    def __init__(self, random, driver, tame=False, settings=settings):
        self.random, self.driver, self.tame = random, driver, tame
        self.settings = settings
        self.submitted = 0
        self.acts = {
            self.heartbeat: 100,
            self.tend_master: 70,
            self.submit: 5,
            self.register: 2,
            self.admin: 4,
            self.user: 3,
            self.stray_master: 2,
            self.attributes: 2,
        }

    def commands(self, count):
        """Each is to be sent to the driver before the next is drawn."""
        yield {"op": "start", "time": "2026-03-02T09:00:00Z", "conf": self.settings(self.random)}
        for node in NODES:  # The reference cannot resolve a host that it first met in a heartbeat.
            yield self.register(node)
        for _ in range(count):
            command = self.random.choices(list(self.acts), self.acts.values())[0]()
            pause = self.random.choice([20, 45]) if self.chance(0.003) else self.random.uniform(0.01, 0.4)
            yield {"at": round(self.driver.at + pause, 3)} | {k: v for k, v in command.items() if v not in (None, [])}

    @property
    def cluster(self):
        return self.driver.cluster

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, options):
        return self.random.choice(list(options))

    def some(self, options, probability):
        return [option for option in options if self.chance(probability)]

    def name(self):
        """Mostly of an application that is under way."""
        live = [rm_app.name for rm_app in self.cluster.rm.apps.values()]
        return self.pick(live) if live and self.chance(0.9) else f"app{self.random.randint(0, self.submitted)}"

    def containers(self, *states, **fields):
        return [
            container.id
            for container in self.cluster.containers.values()
            if container.state in states
            and not container.stands_in_for
            and all(getattr(container, name) == value for name, value in fields.items())
        ]

    def size(self):
        if self.chance(0.02):
            return self.pick([{"memory_mb": 0}, {"memory_mb": -1}, {"memory_mb": 2**40}, {"vcores": 9}])
        size = {"memory_mb": self.pick([700, 1024, 1024, 2048, 3000, 4096, 6144]), "vcores": self.pick([1, 1, 2, 3])}
        return size | self.gpus([0, 0, 1, 2])

    def gpus(self, amounts):
        return {"resources": {GPU: self.pick(amounts)}} if "yarn.resource-types" in self.cluster.settings else {}

    def partition(self):
        return (
            self.pick(["gpu", "gpu", "gpu", "", "tpu"])
            if self.chance(0.3 if self.cluster.partitions else 0.01)
            else None
        )

    def register(self, node=None):
        node = node or self.pick(NODES)
        size = {"memory_mb": self.pick([8192, 8192, 12288, 16384] * 5 + [100]), "vcores": self.pick([4, 8, 8])}
        size |= self.gpus([0, 2, 4])
        return {
            "op": "node.register",
            "node": node,
            "rack": RACKS[node[:2]],
            "keep_containers": self.chance(0.8),
            **size,
        }

    def heartbeat(self):
        node = self.pick(NODES)
        known, nm = self.cluster.nodes.get(node), self.cluster.rm.node_managers.get(node)
        if (known is None or known.state not in ("RUNNING", "UNHEALTHY", "DECOMMISSIONING")) and self.chance(0.7):
            return self.register(node)
        running = list(nm.running) if nm else []
        masters = {
            rm_app.am_container
            for rm_app in self.cluster.rm.apps.values()
            if self.cluster.attempts[rm_app.attempt].state != "FINISHING"
        }
        live = self.containers("RUNNING", node=node)
        ends = [key for key in running if self.chance(0.5 if key not in live else 0.003 if key in masters else 0.04)]
        grown = [key for key in live if key in self.cluster.resizes and self.chance(0.1)]
        started = self.some(self.containers("ACQUIRED", node=node), 0.6)
        unstarted = {key for rm_app in self.cluster.rm.apps.values() for key in rm_app.unstarted}
        late = self.containers("KILLED", "RELEASED", "EXPIRED", "FORGOTTEN", node=node)
        unstarted -= {attempt.am_container for attempt in self.cluster.attempts.values()}
        started += self.some([key for key in late if key in unstarted or not self.tame], 0.1)
        return {
            "op": "node.heartbeat",
            "node": node,
            "started": started,
            "completed": [{"container": key, "exit_status": self.pick([0, 0, 0, 1, -104, -100])} for key in ends],
            "increased": [self.increase_report(key) for key in grown],
            "unhealthy": "a disk is full"
            if self.chance(0.3 if known and known.state == "UNHEALTHY" else 0.004)
            else None,
            "attributes": self.values("nm.yarn.io") if self.chance(0.02) else None,
        }

    def increase_report(self, key):
        container = self.cluster.containers[key]
        right = {"memory_mb": container.memory_mb, "vcores": container.vcores}
        return {"container": key, **(right if self.chance(0.7) else {"memory_mb": self.pick([1024, 2048, 8192])})}

    def submit(self):
        self.submitted += self.chance(0.97)
        return {
            "op": "app.submit",
            "app": f"app{self.submitted}",
            "user": self.pick(USERS),
            "queue": self.queue(),
            "priority": self.pick([None, None, 1, 3, 9]),
            "partition": self.partition(),
            "max_attempts": self.pick([None, None, 1, 9]),
            "unmanaged": self.chance(0.2) or None,
            **(self.size() if self.chance(0.3) else {}),
        }

    def queue(self):
        return self.pick([*LEAVES, "a", "day", "night", "c"] if self.chance(0.93) else ["b", "root", "nope", "default"])

    def tend_master(self):
        """The next step of a well-behaved AM."""
        apps = [
            (app, rm_app)
            for app, rm_app in self.cluster.rm.apps.items()
            if rm_app.am_container or self.cluster.apps[app].unmanaged
        ]
        apps = [(app, rm_app) for app, rm_app in apps if self.cluster.rm.names.get(rm_app.name) == app]
        if not apps:
            return self.heartbeat()
        app, rm_app = self.pick(apps)
        if self.cluster.attempts[rm_app.attempt].state == "ALLOCATED" and self.chance(0.9):
            return {"op": "am.launch", "app": rm_app.name, "error": "Connection refused" if self.chance(0.1) else None}
        if not rm_app.registered and self.chance(0.9):
            return {"op": "am.register", "app": rm_app.name}
        if self.chance(0.03):
            return {"op": "am.finish", "app": rm_app.name, "status": self.pick([None, "FAILED", "KILLED"])}
        return self.allocate(app, rm_app)

    def allocate(self, app, rm_app):
        scheduled = self.cluster.rm.scheduler.attempts.get(app)
        own = [key for key in self.containers(*HOLDING, app=app) if key != rm_app.am_container or self.chance(0.1)]
        settled = [key for key in own if not self.tame or self.cluster.containers[key].state != "ALLOCATED"]
        resizes = [
            {"container": key, **self.size()} for key in self.some(settled, 0.04) if self.may_resize(scheduled, key)
        ]
        for resize in self.some(resizes, 0.1):
            resize.update(self.pick([{"version": 7}, {"type": "increase"}, {"container": f"{rm_app.name}/999"}]))
        return {
            "op": "am.allocate",
            "app": rm_app.name,
            "ask": self.asks(scheduled) if self.chance(0.25) else None,
            "release": self.some(settled, 0.02) + self.some([f"{self.name()}/998"], 0.01),
            "resize": resizes,
            "blacklist": self.some([*RACKS, "/r1", "*"], 0.003),
            "unblacklist": self.some([*RACKS, "/r1"], 0.02),
        }

    def may_resize(self, scheduled, key):
        return not self.tame or not self.containers_standing_in_for(key)

    def containers_standing_in_for(self, key):
        return [c for c in self.cluster.containers.values() if c.stands_in_for == key and c.ended is None]

    def asks(self, scheduled):
        priority, size = self.pick([1, 1, 2, 20]), self.size()
        held = scheduled.reservations.get(str(priority)) if scheduled else None
        if self.tame and held:
            reservation = self.cluster.containers[self.pick(held.values())]
            size = size_fields(reservation.size)
        elif (
            self.tame
            and scheduled
            and (earlier := self.cluster.apps[app_of_attempt(scheduled.id)].demands.get(str(priority)))
        ):
            size = size_fields(self.pick(earlier.asks.values()).size)
        ask = {"count": self.pick([0, 1, 2, 3, 6, 12]), "priority": priority, **size}
        anywhere = ask | ({"partition": partition} if (partition := self.partition()) is not None else {})
        if self.chance(0.7):
            return [anywhere]
        host = self.pick(RACKS)
        places = [ask | {"location": host}, ask | {"location": RACKS[host], "relax": self.chance(0.8)}]
        return [*self.some(places, 0.95), anywhere | {"relax": self.chance(0.8)}]

    def stray_master(self):
        return {"op": self.pick(["am.launch", "am.register", "am.allocate", "am.finish"]), "app": self.name()}

    def user(self):
        name = self.name()
        scheduled = self.cluster.rm.scheduler.attempts.get(self.cluster.rm.names.get(name))
        runs = self.cluster.rm.names.get(name) in self.cluster.rm.scheduler.capacity.runnable
        if self.chance(0.4) and not (self.tame and scheduled and (scheduled.reservations or not runs)):
            return {"op": "app.move", "app": name, "queue": self.queue()}
        if self.chance(0.6) and not (self.tame and scheduled and not runs):
            return {"op": "app.priority", "app": name, "priority": self.random.randint(-1, 7)}
        return {"op": "app.kill", "app": name, "user": self.pick(USERS)}

    def admin(self):
        node, leaf = self.pick(NODES), self.pick([*LEAVES, "root.b"])
        changes = [
            {CS + "maximum-am-resource-percent": self.pick([0.1, 0.3, 0.6])},
            {f"{CS}{leaf}.user-limit-factor": self.pick([1, 3, None])},
            {f"{CS}root.a.ordering-policy": self.pick(["fifo", "fair"])},
            {f"{CS}{leaf}.state": self.pick(["RUNNING", "RUNNING", "STOPPED", None])},
        ]
        if self.cluster.scheduler == "fair":
            changes = [
                {f"allocations.{leaf}.type": self.pick(["leaf", "parent", None])},
                {f"allocations.{leaf}.maxRunningApps": self.pick([1, 3, None])},
                {f"allocations.{leaf}.maxResources": self.pick(["0 mb, 0 vcores", "30%", None, None])},
            ]
        options = [
            {"op": "partitions.add", "partition": "gpu", "exclusive": self.chance(0.4)},
            {"op": "node.partition", "node": node, "partition": self.pick(["gpu", "gpu", ""])},
            {"op": "node.resize", "node": node, "memory_mb": self.pick([4096, 8192, 24576]), "vcores": 8},
            {"op": "queues.refresh", "conf": self.pick(changes)},
            {"op": "container.kill", "container": self.pick([*self.containers(*HOLDING, "RESERVED"), "app1/2"])},
        ]
        rare = [
            {"op": "rm.restart"},
            {"op": "rm.restart"},
            {"op": "node.unregister", "node": node},
            {"op": "node.decommission", "node": node, "graceful": self.chance(0.7)},
        ]
        if self.tame and self.containers("KILLED", "RELEASED", node=node, node_holds=True):
            options = [option for option in options if option["op"] != "node.partition"]
        return self.pick(rare if self.chance(0.12) else options)

    def values(self, prefix):
        names = self.some(["os", "jdk", f"{prefix}/ssd"], 0.5) + self.some(["a b", "x.io/os"], 0.05)
        return {name: self.pick(["", "a", "b", "1.8"] if self.chance(0.95) else ["-"]) for name in names}

    def attributes(self):
        action = self.pick(["add", "replace", "remove", "list", "list"])
        if action == "list":
            return {"op": "attributes.list"}
        return {
            "op": f"attributes.{action}",
            "host": self.pick(["h1", "h2", "h9"]),
            "attributes": self.values("rm.yarn.io"),
        }
