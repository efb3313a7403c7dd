"""Holds `clew tune` to Hadoop: for each staged wait, the real RM runs the same commands under the settings found.

python tuned.py FOLDER... [--wait SECONDS]    prints a row for each wait; needs `patch`

A wait counts if Hadoop does not end it in time without the settings. It is tuned from a run, and an AM limit also from
its log.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from operator import itemgetter
from pathlib import Path

from hadoop import ResourceManager
from recording import read_lines

import clew
from clew.events.text.times import utc_ms

WAITS = {"am-limit", "user-am-limit", "user-limit", "queue-max", "parallel-limit", "cluster-full", "no-fit", "reserved"}
MOST_PROPERTIES = 3


def with_heartbeats(commands, name, limit_s):
    """A staged wait leaves out idle heartbeats, so from the submission to the limit each node beats each second."""
    submitted = next(one["at"] for one in commands if one["op"] == "app.submit" and one["app"] == name)
    nodes = dict.fromkeys(one["node"] for one in commands if one["op"] == "node.register" and one["at"] < submitted)
    seconds = range(1, int(limit_s) + 1)
    beats = [
        {"op": "node.heartbeat", "at": round(submitted + late, 3), "node": node} for late in seconds for node in nodes
    ]
    return submitted, sorted(
        (one for one in commands + beats if one["at"] <= submitted + limit_s), key=itemgetter("at")
    )


def hadoops_wait(start, commands, name, limit_s):
    """Seconds from the submission to the AM's container, or None if that is more than the limit.

    The AMs' calls stay as they were. A node reports the end of what the RM has told it to stop.
    """
    submitted, commands = with_heartbeats(commands, name, limit_s)
    stopped = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder, ResourceManager(Path(folder, "rm.log")) as rm:
        for recorded in (start, *commands):
            command = {key: value for key, value in recorded.items() if key != "note"}
            if command["op"] != "node.heartbeat":
                rm.send(command)
                continue
            ended = [{"container": key} for key in stopped.pop(command["node"], ())]
            reply = rm.send(command | {"completed": command.get("completed", []) + ended})
            stopped[command["node"]] += reply.get("stop", [])
            if command["at"] > submitted and rm.send({"op": "master", "app": name}):
                return round(command["at"] - submitted, 3)
    return None


def tuned_start(start, result, allocation_file):
    """The allocation file is changed by the diff that `tune` printed."""
    others = {name: value for name, value in result["settings"].items() if not name.startswith("allocations.")}
    start = start | {"conf": start["conf"] | others}
    if result["diff"]:
        patch = ["patch", "--silent", "--output=-", allocation_file]
        start["fair_allocations"] = subprocess.check_output(patch, input=result["diff"], text=True)
    return start


def check(stem, wait_s, folder):
    start, *commands = read_lines(Path(f"{stem}.jsonl.gz"))
    questions = json.loads(Path(f"{stem}.why.json").read_text())
    apps = {one["id"]: one["cause"] for one in questions if one["cause"] in WAITS}
    conf = [folder / "fair-scheduler.xml"] * ("fair_allocations" in start)
    for path in conf:
        path.write_text(start["fair_allocations"])
    stores = {source: clew.open(folder / f"{source}.db") for source in ("run", "log")}
    if apps:
        stores["run"].run(f"{stem}.jsonl.gz")
        stores["log"].import_logs(f"{stem}.log.gz")
    for app, cause in apps.items():
        (row,) = stores["run"].sql("SELECT * FROM apps WHERE id = :id", parameters={"id": app})
        name, waits = row["name"], {}
        if row["am_granted"] and utc_ms(row["am_granted"]) - utc_ms(row["submitted"]) <= 1000 * wait_s:
            continue  # It was staged to starve, and had its AM in time.
        if hadoops_wait(start, commands, name, wait_s) is not None:
            print(f"{stem.parent.name}/{stem.name}", cause, "ends in time with no change", sep=" | ", flush=True)
            continue
        for source in ("run", "log") if cause.endswith("am-limit") else ("run",):
            store = stores[source]
            result = store.tune(wait_s, app=app, conf=conf)
            if (key := json.dumps(result["settings"])) not in waits and result["settings"]:
                waits[key] = hadoops_wait(tuned_start(start, result, *conf or [None]), commands, name, wait_s)
            is_met = result["met"] and waits.get(key) is not None and len(result["settings"]) <= MOST_PROPERTIES
            row = f"{stem.parent.name}/{stem.name}", cause, source, result["conclusion"], key, waits.get(key)
            print(*row, "ok" if is_met else "MISSED", sep=" | ", flush=True)
            yield is_met


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--wait", type=float, default=30)
    options, results = parser.parse_args(), []
    for path in (path for folder in options.folders for path in sorted(folder.glob("*.why.json"))):
        with tempfile.TemporaryDirectory() as scratch:
            results += check(path.with_name(path.name.removesuffix(".why.json")), options.wait, Path(scratch))
    print(f"{sum(results)} of {len(results)} met")
    sys.exit(not all(results))
