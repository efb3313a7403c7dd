"""Holds `clew tune` to Hadoop: for each staged wait, the real RM runs the same commands under the settings found.

python tuned.py FOLDER... [--wait SECONDS]    prints a row for each wait, from a run and from the log; needs `patch`
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from hadoop import ResourceManager
from recording import read_lines

import clew

WAITS = {"am-limit", "user-am-limit", "user-limit", "queue-max", "parallel-limit", "cluster-full", "no-fit", "reserved"}
MOST_PROPERTIES = 3


def hadoops_wait(commands, name, limit_s):
    """Seconds from the submission to the AM's container, or None if that is more than the limit.

    The commands stay as they were, except that a node reports the end of what the RM has told it to stop.
    """
    submitted, stopped = None, defaultdict(list)
    with tempfile.TemporaryDirectory() as folder, ResourceManager(Path(folder, "rm.log")) as rm:
        for recorded in commands:
            command = {key: value for key, value in recorded.items() if key != "note"}
            if submitted is not None and command["at"] > submitted + limit_s:
                return None
            if command["op"] == "node.heartbeat" and (ended := stopped.pop(command["node"], None)):
                command["completed"] = command.get("completed", []) + [{"container": key} for key in ended]
            reply = rm.send(command)
            if command["op"] == "app.submit" and command["app"] == name:
                submitted = command["at"]
            elif command["op"] == "node.heartbeat":
                stopped[command["node"]] += reply.get("stop", [])
                if submitted is not None and rm.send({"op": "master", "app": name}):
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
        name, waits = stores["run"].sql("SELECT name FROM apps WHERE id = :id", parameters={"id": app})[0]["name"], {}
        for source, store in stores.items():
            result = store.tune(wait_s, app=app, conf=conf)
            if result["conclusion"] == "already-met":  # It was staged to starve, and had its AM in time.
                break
            if (key := json.dumps(result["settings"])) not in waits and result["settings"]:
                waits[key] = hadoops_wait([tuned_start(start, result, *conf or [None]), *commands], name, wait_s)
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
