import gzip
import json
import lzma
from collections import Counter
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from logs import RM, imported, later, records_of

pytestmark = pytest.mark.slow

FOLDER = Path(__file__).parent
RECORDED = records_of(gzip.decompress((FOLDER / "queues-1.log.gz").read_bytes()).decode())
LIVE = records_of(lzma.decompress((FOLDER / "capture/rm.log.xz").read_bytes()).decode())
APP, OTHER = "application_1772442000000_0001", "application_1772442000000_0002"


def read_lines(name):
    return list(map(json.loads, gzip.decompress((FOLDER / name).read_bytes()).splitlines()))


def truths():
    """After every 20th command, its time and what each live application has pending."""
    commands, apps = read_lines("queues-1.jsonl.gz"), {}
    start = datetime.fromisoformat(commands[0]["time"])
    for index, (command, step) in enumerate(zip(commands[:-1], read_lines("queues-1.truth.jsonl.gz"), strict=False)):
        for key, cells in step["changes"].get("apps", {}).items():
            apps.setdefault(key, {}).update(cells)
        if index % 20 == 0 and commands[index + 1]["at"] != command.get("at", 0):
            live = {key: app["pending_mb"] for key, app in apps.items() if app["state"] in ("ACCEPTED", "RUNNING")}
            yield start + timedelta(seconds=command.get("at", 0)), live


def score(store):
    verdicts = Counter()
    for at, live in truths():
        said = {row["id"]: row["pending_mb"] for row in store.state(at).apps()}
        verdicts.update("unknown" if said[key] is None else said[key] == true for key, true in live.items())
    return verdicts


def without_debug(records, first, last, logger=""):
    """Switches a logger, or all, off between two shares of the log."""
    span = (records[int(share * (len(records) - 1))][:23] for share in (first, last))
    from_time, to_time = span
    return "".join(
        one
        for one in records
        if not (from_time <= one[:23] <= to_time and " DEBUG " in one[:31] and f"{logger}:" in one)
    )


def test_pending_memory_is_hadoops(tmp_path):
    verdicts = score(imported(tmp_path, "".join(RECORDED)))
    assert False not in verdicts
    assert verdicts[True] > 0.94 * verdicts.total() > 150


@pytest.mark.parametrize(
    ("first", "last", "logger"), [(0, 0.4, ""), (0.3, 0.6, ""), (0.5, 1, ""), (0.3, 0.6, ".CapacityScheduler")]
)
def test_switching_on_and_off_makes_asks_unknown_and_never_wrong(tmp_path, first, last, logger):
    verdicts = score(imported(tmp_path, without_debug(RECORDED, first, last, logger)))
    assert verdicts.keys() == {True, "unknown"}


@pytest.mark.parametrize("logger", [".SchedulerApplicationAttempt", ".LocalityAppPlacementAllocator"])
def test_without_the_loggers_that_list_asks_no_listing_passes_for_an_empty_one(tmp_path, logger):
    assert False not in score(imported(tmp_path, without_debug(RECORDED, 0, 1, logger)))


def debug(logger, message):
    return f"2026-03-02 09:00:00,000 DEBUG {RM}.scheduler.{logger}: {message}\n"


def call(app, count):
    """The lines of an AM's call that leaves it with one ask."""
    attempt = f"appattempt{app.removeprefix('application')}_000001"
    ask = f"Priority: 1, Capability: <memory:1024, vCores:1>, # Containers: {count}, Location: *, Relax Locality: true"
    return [
        debug("CapacityScheduler", f"allocate: pre-update {attempt} ask size =1"),
        debug("CapacityScheduler", "allocate: post-update"),
        debug("SchedulerApplicationAttempt", f"showRequests: application={app} headRoom=<memory:0, vCores:0> c=0"),
        debug("LocalityAppPlacementAllocator", f"\tRequest={{AllocationRequestId: 0, {ask}, Node Label Expression: }}"),
        debug("CapacityScheduler", f"Allocation for application {attempt} : Allocation{{}}"),
    ]


def test_the_lines_of_two_threads_never_give_one_application_the_asks_of_another(tmp_path):
    def pending(order):
        calls = {"a": iter(call(APP, 3)), "b": iter(call(OTHER, 5))}
        rows = imported(tmp_path, "".join(next(calls[name]) for name in order)).state().apps()
        return {row["id"]: row["pending_mb"] for row in rows if row["pending_mb"] is not None}

    assert pending("aaaaabbbbb") == pending("aaaabbbbab") == {APP: 3072, OTHER: 5120}
    assert pending("aaabbbbaab") == pending("ababaaabbb") == {}


@pytest.mark.parametrize(("listed_again_s", "pending_mb"), [(None, None), (5, 0), (60, None)])
def test_a_call_that_lists_no_ask_means_none_only_between_two_that_do(tmp_path, listed_again_s, pending_mb):
    """With the two loggers off, a call that asks for more has the same lines."""
    silent = [line for line in call(APP, 3) if "CapacityScheduler:" in line]
    offer = debug("CapacityScheduler", "Trying to schedule on node: h1, available: <memory:0, vCores:0>")
    text = "".join(call(OTHER, 5) + silent) + "".join(later(offer, seconds=at) for at in range(listed_again_s or 5))
    text += later("".join(call(OTHER, 4)), seconds=listed_again_s) if listed_again_s else ""
    assert imported(tmp_path, text).apps()[0]["pending_mb"] == pending_mb


def test_an_earlier_container_whose_node_is_named_after_its_end_is_not_counted_for_ever(tmp_path):
    texts = [lzma.decompress(path.read_bytes()).decode() for path in sorted(FOLDER.glob("capture/*.xz"))]
    logs = ["".join(one for one in records_of(text) if one[11:23] >= "09:04:21,277") for text in texts]
    nodes = imported(tmp_path, logs).state("09:05:29.304").nodes()
    assert next(row["used_mb"] for row in nodes if row["id"] == "nm1:35347") in (1024, None)


def test_starvation_is_explained_from_the_middle_of_a_real_log_without_settings(tmp_path):
    store = imported(tmp_path, "".join(one for one in LIVE if "09:04:35" <= one[11:19] <= "09:04:45"))
    answer = store.why("application_1798535046522_0001")
    assert answer["cause"] == "queue-max"
    assert "waits for 12 more containers of 512 MB" in answer["summary"]
    assert "cannot allocate required resource" in answer["evidence"][-1]["text"]
