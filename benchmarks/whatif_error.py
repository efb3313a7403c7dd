"""How far the baseline of `clew whatif` is from what happened, for each family of recorded workloads.

python benchmarks/whatif_error.py [FOLDER]    prints the table in docs/whatif.md
"""

import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import fmean, median

import clew

WORKLOADS = Path(__file__).parent.parent / "tests" / "recordings" / "workloads"


def baseline_apps(stem: str, source: str) -> list[dict]:
    with tempfile.TemporaryDirectory() as folder:
        store = clew.open(Path(folder, "store.db"))
        if source == "run":
            store.run(f"{stem}.jsonl.gz")
        else:
            store.import_logs(f"{stem}.log.gz")
        return store.whatif()["apps"]


def error(apps: list[dict], figure: str) -> str:
    """The median and the mean absolute error, and the errors' sum as a share of the sum of the real figures."""
    pairs = [(app["actual"][figure], app["baseline"][figure]) for app in apps]
    pairs = [pair for pair in pairs if None not in pair]
    errors = [abs(simulated - real) for real, simulated in pairs]
    return f"{median(errors):.1f} / {fmean(errors):.1f} s ({sum(errors) / sum(real for real, _ in pairs):.0%})"


def main(folder: Path) -> None:
    apps = defaultdict(lambda: {"log": [], "run": []})
    for log in sorted(folder.glob("*/*.log.gz")):
        if log.parent.name != "fair":  # It has no CapacityScheduler's settings to run unchanged.
            for source in ("log", "run"):
                apps[log.parent.name][source] += baseline_apps(str(log).removesuffix(".log.gz"), source)
    apps["all"] = {source: [app for family in apps.values() for app in family[source]] for source in ("log", "run")}
    print(
        "| Family | Applications | Wait, from a log | Run time, from a log | Wait, from a run | Run time, from a run |"
    )
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    for family, found in apps.items():
        errors = [error(found[source], figure) for source in ("log", "run") for figure in ("waited_s", "run_s")]
        print(f"| {family} | {len(found['log'])} | {' | '.join(errors)} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else WORKLOADS)
