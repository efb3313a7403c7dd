"""Records what Hadoop makes of random queue settings, valid or not: whether it starts, and each queue's share."""

import argparse
import random

from hadoop import ResourceManager
from random_settings import CS
from recording import write_lines

DOMINANT = "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator"
UNITS = ["percent", "weight", "absolute"]
ODDITIES = {
    "state": ["STOPPED", "stopped", "RUNNING", "DRAINING"],
    "maximum-allocation-mb": [2048, 8192, 9000, "4g"],
    "maximum-allocation": ["memory=4G,vcores=2", "memory-mb=3000,vcores=1", "memory=4096,vcores=1", "vcores=9", "4"],
    "maximum-applications": [0, 7, "0x10", "1.5"],
    "user-limit-factor": [-1, 0.3, "2f", "x"],
    "minimum-user-limit-percent": [25, 33.3, 0],
    "user-settings.ana.weight": [0.5, 3, -1],
    "accessible-node-labels": ["*", " ", "gpu", "gpu,ssd"],
    "default-node-label-expression": ["gpu", "ssd", " "],
    "allow-zero-capacity-sum": [True],
    "ordering-policy": ["fair", "priority-utilization", "FIFO"],
    "maximum-capacity": [-1, 0, 120, "[memory=8Gi,vcores=4]", "[memory=50%,vcores=50%]", "3w"],
    "capacity": [0, "0w", " 50 ", "50%", "[memory=2G]", "[vcores=4]", "[memory=1.5Gi,vcores=1]", "${one}"],
}


class Dice(random.Random):
    def settings(self) -> dict[str, str]:
        self.conf: dict[str, object] = {"one": "1w"}
        self.legacy = self.random() < 0.7
        self.partitions = ["", "gpu"] if self.random() < 0.35 else [""]
        self.add_children("root", self.choice(UNITS), self.choice([20_000, 50_001, 300_000]), 0)
        self.conf[CS + "legacy-queue-mode.enabled"] = self.legacy
        if self.random() < 0.5:
            self.conf[CS + "resource-calculator"] = DOMINANT
        if self.random() < 0.2:
            self.conf[CS + "global-queue-max-application"] = self.choice([500, 20_000])
        return {name: str(value) for name, value in self.conf.items()}

    def add_children(self, parent: str, unit: str, memory_mb: int, depth: int) -> None:
        names = self.sample("abcde", self.randint(1, 4))
        self.conf[f"{CS}{parent}.queues"] = ",".join(names)
        cuts = [0, *sorted(self.sample(range(1, 1000), len(names) - 1)), 1000]
        for name, low, high in zip(names, cuts, cuts[1:], strict=False):
            path, own_mb = f"{parent}.{name}", memory_mb * (high - low) // 1000
            own_unit = self.choice(UNITS) if self.random() < (0.02 if self.legacy else 0.6) else unit
            for partition in self.partitions:
                prefix = f"{CS}{path}.accessible-node-labels.{partition}." if partition else f"{CS}{path}."
                self.add_capacity(prefix, own_unit, (high - low) / 10, own_mb)
            if self.random() < 0.12:
                suffix = self.choice(list(ODDITIES))
                self.conf[f"{CS}{path}.{suffix}"] = self.choice(ODDITIES[suffix])
            if depth < 2 and self.random() < 0.3:
                below = unit if unit == "absolute" else self.choice(["percent", "weight"])
                self.add_children(path, below, own_mb, depth + 1)

    def add_capacity(self, prefix: str, unit: str, percent: float, memory_mb: int) -> None:
        forms = {
            "percent": percent,
            "weight": f"{self.choice([1, 2, 3.5, 0.1, 77])}w",
            "absolute": f"[memory={memory_mb},vcores={memory_mb // 1500}]",
        }
        mixed = not self.legacy and self.random() < 0.2
        self.conf[prefix + "capacity"] = f"[memory={percent}%,vcores=2w]" if mixed else forms[unit]
        if self.random() < 0.3:
            absolute = (
                f"[memory={int(memory_mb * self.choice([1, 1.3]))},vcores={memory_mb // self.choice([1400, 700])}]"
            )
            self.conf[prefix + "maximum-capacity"] = absolute if unit == "absolute" else self.choice([33.3, 60, 95])


def try_settings(rm: ResourceManager, dice: Dice, conf: dict[str, str], previous: dict[str, str]) -> dict:
    """A refresh writes the files even if it is refused, and a restart then reads them afresh."""
    rm.send({"op": "queues.refresh", "conf": dict.fromkeys(previous) | conf})
    if "error" in (reply := rm.send({"op": "rm.restart"})):
        return {"conf": conf, "error": reply["message"]}
    totals = {}
    for node, partition in (("plain:1", ""), ("gpu:1", "gpu")):
        if dice.random() < 0.9:
            totals[partition] = size = dice.choice([8192, 49_152, 123_457, 40_000_000]), dice.choice([7, 48, 9000])
            rm.send({"op": "node.register", "node": node, "memory_mb": size[0], "vcores": size[1]})
    return {"conf": conf, "totals": totals, "queues": rm.send({"op": "shares"})}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("file", help="JSON Lines, in gzip")
    options = parser.parse_args()
    dice, cases = Dice(options.seed), []
    with ResourceManager() as rm:
        rm.send({"op": "start", "time": "2026-03-02T09:00:00Z", "conf": {"yarn.node-labels.enabled": True}})
        rm.send({"op": "partitions.add", "partition": "gpu"})
        rm.send({"op": "node.partition", "node": "gpu:1", "partition": "gpu"})
        for _ in range(options.count):
            cases.append(try_settings(rm, dice, dice.settings(), cases[-1]["conf"] if cases else {}))
    write_lines(options.file, cases)


if __name__ == "__main__":
    main()
