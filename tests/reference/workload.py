"""Records a random workload against the real ResourceManager. Any seed gives a new case."""

import argparse

import actors
from fair_queues import FairQueues
from hadoop import LAYOUTS
from random_settings import first_settings
from recording import record
from stage import Stage

FAMILIES = {
    "basic": set(),
    "queues": {"queues"},
    "reservations": {"queues", "big"},
    "dominant": {"queues", "big", "dominant"},
    "resizing": {"queues", "resize"},
    "faults": {"queues", "faults"},
    "admin": {"queues", "big", "admin"},
    "locality": {"queues", "locality"},
    "partitions": {"queues", "partitions"},
    "preemption": {"queues", "preemption"},
    "restart": {"queues", "restart"},
    "fair": {"queues", "faults", "fair"},
    "fair-queues": {"allocations"},
    "fair-drf": {"allocations", "big", "dominant"},
    "fair-preemption": {"allocations", "preemption"},
    "fair-locality": {"allocations", "locality", "preemption"},
    "fair-admin": {"allocations", "admin", "big"},
    "fair-restart": {"allocations", "restart"},
    "weights": {"queues", "weights", "refresh", "either-calculator"},
    "absolute": {"queues", "absolute", "refresh", "either-calculator"},
    "mixed": {"queues", "mixed", "refresh", "either-calculator"},
    "mappings": {"queues", "mappings", "refresh"},
    "limits": {"queues", "limits", "refresh"},
    "contention": {"queues", "preemption", "big", "dominant", "partitions"},
    "protection": {"queues", "preemption", "limits"},
    "tuned-placement": {"queues", "knobs", "locality", "big", "faults", "either-calculator"},
    "tuned-preemption": {"queues", "knobs", "preemption", "partitions", "either-calculator"},
    "tuned-recovery": {"queues", "knobs", "restart", "resize"},
}
SECONDS = 240


def perform(stage: Stage) -> None:
    day = f"2026-{stage.random.randint(1, 12):02}-{stage.random.randint(1, 28):02}"
    time = f"{day}T{stage.random.randint(0, 22):02}:58:00Z"
    start = {"conf": first_settings(stage)} | ({"fair_allocations": "<allocations/>"} if stage.has("fair") else {})
    if stage.has("allocations"):
        stage.allocations = FairQueues(stage)
        start = stage.allocations.start(start["conf"])
    stage.rm.send("start", time=time, **start)
    if stage.has("partitions"):
        stage.send("partitions.add", partition="gpu", exclusive=stage.chance(0.5))
    for node in stage.racks:
        stage.spawn(actors.node_manager(stage, node), stage.random.uniform(0.1, 4))
    for number in range(1, stage.random.randint(10, 16) + 1):
        stage.spawn(actors.application(stage, f"job{number}"), stage.random.uniform(6, SECONDS * 0.55))
    stage.spawn(actors.admin(stage), 25)
    stage.play(SECONDS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("family", choices=FAMILIES)
    parser.add_argument("seed", type=int)
    parser.add_argument("stem")
    parser.add_argument("--layout", choices=LAYOUTS, default="stock")
    options = parser.parse_args()
    with record(options.stem, options.layout) as recorder:
        perform(Stage(recorder, FAMILIES[options.family], options.seed))


if __name__ == "__main__":
    main()
