"""Staged incidents as stores, and logs made of a few lines."""

import gzip
import json
from datetime import datetime, timedelta
from pathlib import Path

from stores import RECORDINGS

import clew

VARIANTS = RECORDINGS.parent / "explain" / "variants"
STEMS = {
    path.name.removesuffix(".why.json"): Path(str(path).removesuffix(".why.json"))
    for folder in (RECORDINGS / "incidents", VARIANTS)
    for path in sorted(folder.glob("*.why.json"))
}
PACKAGE = "org.apache.hadoop.yarn.server.resourcemanager"


def log_text(name):
    return gzip.decompress(Path(f"{STEMS[name]}.log.gz").read_bytes()).decode()


def commands(name):
    return [json.loads(line) for line in gzip.decompress(Path(f"{STEMS[name]}.jsonl.gz").read_bytes()).splitlines()]


def questions(name):
    """Each with `when`, its moment as a time."""
    start = datetime.fromisoformat(commands(name)[0]["time"])
    asked = json.loads(Path(f"{STEMS[name]}.why.json").read_text())
    return [one | {"when": start + timedelta(milliseconds=round(one["at"] * 1000))} for one in asked]


def imported(folder, text, **options):
    (folder / "rm.log").write_text(text)
    store = clew.open(folder / "rm.db")
    store.import_logs(folder / "rm.log", **options)
    return store


def records(*lines):
    """From "09:00:01 INFO Logger: message" to the stock layout."""
    parts = [line.split(" ", 2) for line in lines]
    return "".join(f"2026-03-02 {clock},000 {level} {PACKAGE}.{rest}\n" for clock, level, rest in parts)
