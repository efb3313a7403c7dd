"""A cluster of 10,000 nodes, 578 queues and 10,000 live applications."""

import json
import time

from clew.core.rm.resource_manager import ResourceManager
from clew.core.state.cluster import Cluster

CS = "yarn.scheduler.capacity."
START_MS = 1772442000000
PARENTS = [f"org{n}" for n in range(17)]
LEAVES = [f"{parent}-team{n}" for parent in PARENTS for n in range(33)]  # With their parents, 578 queues under root.
APPS = 10_000


def settings():
    conf = {CS + "root.queues": ",".join(PARENTS), CS + "maximum-am-resource-percent": "0.5"}
    conf[CS + "maximum-applications"] = "100000"
    for parent in PARENTS:
        leaves = [leaf for leaf in LEAVES if leaf.startswith(f"{parent}-")]
        conf |= {f"{CS}root.{parent}.capacity": "1w", f"{CS}root.{parent}.queues": ",".join(leaves)}
        conf |= {f"{CS}root.{parent}.{leaf}.capacity": "1w" for leaf in leaves}
    return conf


def node(number):
    return f"dn{number:05}.example.com:8041"


def commands(nodes, apps):
    """Every application gets its AM, and one in ten gets two more containers."""
    # Hadoop logs a line for every queue whenever a node joins, so the queues come after the nodes.
    one_leaf = {CS + "root.queues": PARENTS[0], f"{CS}root.{PARENTS[0]}.queues": LEAVES[0]}
    yield "start", {"conf": settings() | one_leaf}
    for number in range(nodes):
        yield "node.register", {"node": node(number), "memory_mb": 65536, "vcores": 32}
    yield "queues.refresh", {"conf": settings()}
    for number in range(apps):
        app, home = f"job{number}", node(number % nodes)
        yield "app.submit", {"app": app, "user": f"user{number % 200}", "queue": LEAVES[number % len(LEAVES)]}
        yield "node.heartbeat", {"node": home}
        yield "am.launch", {"app": app}
        yield "am.register", {"app": app}
        yield "node.heartbeat", {"node": home, "started": [f"{app}/1"]}
        if number % 10 == 0:
            yield "am.allocate", {"app": app, "ask": [{"count": 2, "memory_mb": 2048}]}
            yield from [("node.heartbeat", {"node": home})] * 2


def write_scenario(path):
    with path.open("w") as file:
        for index, (op, data) in enumerate(commands(10_000, APPS)):
            when = {"at": index / 1000} if index else {"time": "2026-03-02T09:00:00Z"}
            print(json.dumps({"op": op, **data, **when}), file=file)
    return path


def heartbeat_us(nodes, beats=2000):
    """The cost of an idle heartbeat and of one that grants a container, with the same 1,000 applications."""
    rm = ResourceManager(Cluster())
    for op, data in commands(nodes, 1000):
        rm.execute(START_MS, op, data)
    idle = _time_heartbeats(rm, nodes, beats)
    for number in range(1000):
        rm.execute(START_MS, "am.allocate", {"app": f"job{number}", "ask": [{"count": 4, "memory_mb": 2048}]})
    return idle, _time_heartbeats(rm, nodes, beats)


def node_join_ms(joins=20):
    """Every queue and active application is rebalanced, so this does grow with the cluster."""
    rm = ResourceManager(Cluster())
    for op, data in commands(10_000, APPS):
        rm.execute(START_MS, op, data)
    began = time.process_time()
    for number in range(10_000, 10_000 + joins):
        rm.execute(START_MS, "node.register", {"node": node(number), "memory_mb": 65536, "vcores": 32})
    return (time.process_time() - began) / joins * 1000


def _time_heartbeats(rm, nodes, beats):
    began = time.process_time()
    for beat in range(beats):
        rm.execute(START_MS, "node.heartbeat", {"node": node(beat * 7 % nodes)})
    return (time.process_time() - began) / beats * 1e6
