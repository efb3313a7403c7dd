"""A store derives its tables again only when FOLD_VERSION changes, so the fold may not change without it."""

import json
import os
from hashlib import sha256
from pathlib import Path

import pytest
from deciding import Driver, read_lines
from folding import Fold, events_of, read_gzip
from stores import RECORDINGS

from clew.core.fold.apply import FOLD_VERSION, to_snapshot
from clew.core.projections.tables import TABLES

DIGESTS = Path(__file__).with_name("digests.json")
RENEW = "RENEW_FOLD_DIGESTS=1 pytest tests/fold/test_fold_version.py"
FAMILIES = ["admin", "faults", "partitions", "preemption", "reservations", "resizing", "restart"]


def logged(stem):
    return events_of(read_gzip(f"{stem}.log.gz"))


def rotated(stem):
    events = logged(stem)
    return events[len(events) // 3 :]


def decided(stem):
    driver = Driver()
    for command in read_lines(f"{stem}.jsonl.gz"):
        driver.send(**command)
    return driver.events


def digest(value):
    return sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def states_and_tables(events):
    folded = Fold(events)
    states = [to_snapshot(folded.to(event[0]).cluster).decode() for event in events[::50]]
    return states, {name: folded.to().rows(name) for name in TABLES}


@pytest.mark.parametrize("source", [logged, rotated, decided])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_same_events_fold_the_same_way_until_the_version_is_raised(family, source):
    """The parser and the scheduler may change the events. That needs new digests, but no new version."""
    events = source(RECORDINGS / "workloads" / family / f"{family}-1")
    name, kept = f"{family} {source.__name__}", json.loads(DIGESTS.read_text()) if DIGESTS.exists() else {}
    now = {"version": FOLD_VERSION, "events": digest(events), "fold": digest(states_and_tables(events))}
    before = kept.get(name, {})
    if (before.get("version"), before.get("events")) == (FOLD_VERSION, now["events"]):
        assert before == now, f"the fold has changed: raise FOLD_VERSION, then run {RENEW}"
    elif os.environ.get("RENEW_FOLD_DIGESTS"):
        DIGESTS.write_text(json.dumps(kept | {name: now}, indent=1, sort_keys=True) + "\n")
    else:
        pytest.fail(f"the version or the events are new: run {RENEW}")
