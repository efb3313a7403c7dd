"""How far the baseline of `clew whatif` is from what happened, and how often its ranges hold the truth.

python benchmarks/whatif_error.py [FOLDER]    prints the tables in docs/whatif.md

A log that was recorded with --debug is measured twice: whole, and without its DEBUG lines. A FairScheduler's
log prints no settings, so it is given those of its start, and is measured up to the first edit of the allocation file.
"""

import gzip
import json
import re
import sys
import tempfile
from collections import defaultdict
from datetime import datetime, timedelta
from pathlib import Path
from statistics import fmean, median

import clew

WORKLOADS = Path(__file__).parent.parent / "tests" / "recordings" / "workloads"
SOURCES = "an INFO log", "a DEBUG log", "a run", "a Fair log", "a Fair run"
RECORD = re.compile(r"(?m)^(?=\[?\d\d(?:\d\d)?[-/]\d\d[-/]\d\d)")


def told_of_fair(commands: Path, folder: Path) -> dict:
    """The options of `whatif` for a FairScheduler's log."""
    start, *rest = map(json.loads, gzip.decompress(commands.read_bytes()).splitlines())
    if "fair_allocations" not in start:
        return {}
    (allocations := folder / "fair-scheduler.xml").write_text(start["fair_allocations"])
    (site := folder / "yarn-site.json").write_text(json.dumps(start["conf"]))
    began = datetime.fromisoformat(start["time"])
    edits = (began + timedelta(seconds=one["at"] - 0.001) for one in rest if one["op"] == "queues.refresh")
    return {"baseline_conf": [site, allocations], "end": next(edits, None)}


def baselines(log: Path) -> dict[str, dict]:
    records = RECORD.split(gzip.decompress(log.read_bytes()).decode())
    info = [record for record in records if " DEBUG " not in record[:40]]
    texts = {"an INFO log": info} | ({"a DEBUG log": records} if info != records else {})
    with tempfile.TemporaryDirectory() as folder:
        stores = {source: clew.open(Path(folder, f"{source}.db")) for source in (*texts, "a run")}
        stores["a run"].run(commands := Path(str(log).replace(".log.gz", ".jsonl.gz")))
        for source, kept in texts.items():
            (path := Path(folder, f"{source}.log")).write_text("".join(kept))
            stores[source].import_logs(path)
        if told := told_of_fair(commands, Path(folder)):
            return {"a Fair log": stores["an INFO log"].whatif(**told), "a Fair run": stores["a run"].whatif()}
        return {source: store.whatif() for source, store in stores.items()}


def error(results: list[dict], figure: str) -> str:
    """The median and the mean absolute error, and the errors' sum as a share of the sum of the real figures."""
    pairs = [(app["actual"][figure], app["baseline"][figure]) for result in results for app in result["apps"]]
    pairs = [pair for pair in pairs if None not in pair]
    errors = [abs(simulated - real) for real, simulated in pairs]
    return f"{median(errors):.1f} / {fmean(errors):.1f} s ({sum(errors) / sum(real for real, _ in pairs):.0%})"


def waits(results: list[dict]) -> str:
    return str(sum(result["baseline_error"]["wait"]["apps"] for result in results))


def coverage(results: list[dict]) -> list[str]:
    """Of the queues' real mean waits."""
    queues = [queue for result in results for queue in result["queues"] if queue["actual"]["mean_wait_s"] is not None]
    found = [(queue["actual"]["mean_wait_s"], *queue["ranges"]["baseline"]["mean_wait_s"]) for queue in queues]
    inside, widths = sum(low <= real <= high for real, low, high in found), [high - low for _, low, high in found]
    share = sum(widths) / sum(real for real, _, _ in found)
    return [
        f"{inside} of {len(found)} ({inside / len(found):.0%})",
        f"{median(widths):.1f} / {fmean(widths):.1f} s ({share:.0%})",
    ]


def memory_error(results: list[dict]) -> str:
    return f"{fmean(result['baseline_error']['memory']['share'] for result in results):.1%}"


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for row in (header, ["---", *["---:"] * (len(header) - 1)], *rows):
        print(f"| {' | '.join(row)} |")
    print()


def main(folder: Path) -> None:
    families, everything = defaultdict(lambda: defaultdict(list)), defaultdict(list)
    for log in sorted(folder.glob("*/*.log.gz")):
        for source, result in baselines(log).items():
            families[log.parent.name][source].append(result)
            everything[source].append(result)
    sources = [source for source in SOURCES if source in everything]
    print_table(
        ["From", "Waits", "Wait", "Run time", "GB-hours", "Mean wait in range", "Width of that range"],
        [
            [
                source,
                waits(found),
                error(found, "waited_s"),
                error(found, "run_s"),
                memory_error(found),
                *coverage(found),
            ]
            for source in sources
            if (found := everything[source])
        ],
    )
    print_table(
        ["Family", *(f"Wait, from {source}" for source in sources)],
        [
            [family, *(error(found[source], "waited_s") if found[source] else "" for source in sources)]
            for family, found in families.items()
        ],
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else WORKLOADS)
