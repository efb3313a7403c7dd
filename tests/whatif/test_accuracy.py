"""Ceilings on the baseline's error, and what the repeats and the unmet demand add."""

import gzip
import json
from pathlib import Path

import pytest
from folding import imported
from stores import RECORDINGS

import clew
from clew.simulate.whatif.ranges import verdict

pytestmark = pytest.mark.slow

CS = "yarn.scheduler.capacity."
DEBUG_LOG = Path(__file__).parent.parent / "daemons" / "queues-1.log.gz"


def log_store(folder, path):
    return clew.open(imported(folder, gzip.decompress(path.read_bytes()).decode()))


def test_a_debug_log_gives_the_asks_and_the_ordering_policy(tmp_path):
    result = log_store(tmp_path, DEBUG_LOG).whatif(repeats=1)
    assert (result["demand"], result["hungry"]) == ("observed", [])
    assert max(error["share"] for error in result["baseline_error"].values()) < 0.01
    assert any(note.endswith("ordering-policy fair in root.ml.ml-night") for note in result["notes"])


@pytest.mark.parametrize(
    ("family", "wait", "run", "memory", "width_s"),
    [("reservations", 0.05, 0.03, 0.01, 30), ("preemption", 0.1, 0.01, 0.05, 70)],
)
def test_from_an_info_log_the_errors_are_under_a_ceiling_and_the_ranges_near_the_truth(
    tmp_path, family, wait, run, memory, width_s
):
    result = log_store(tmp_path, RECORDINGS / f"workloads/{family}/{family}-1.log.gz").whatif(repeats=10)
    errors = result["baseline_error"]
    assert (errors["wait"]["share"] < wait, errors["run"]["share"] < run, errors["memory"]["share"] < memory) == (
        True,
    ) * 3
    for queue in result["queues"]:
        low, high = queue["ranges"]["baseline"]["mean_wait_s"]
        assert low - result["heartbeat_s"] <= queue["actual"]["mean_wait_s"] <= high + result["heartbeat_s"]
        assert high + result["heartbeat_s"] < low + width_s


def test_the_ranges_are_narrower_once_the_ordering_policies_are_given(tmp_path):
    """A log does not show them, so without the file the ranges have to cover both policies."""
    stem, conf = RECORDINGS / "workloads/preemption/preemption-1", tmp_path / "site.properties"
    with gzip.open(f"{stem}.jsonl.gz") as commands:
        conf.write_text("".join(f"{name}={value}\n" for name, value in json.loads(next(commands))["conf"].items()))
    result = log_store(tmp_path, Path(f"{stem}.log.gz")).whatif(baseline_conf=conf, repeats=10)
    for queue in result["queues"]:
        low, high = queue["ranges"]["baseline"]["mean_wait_s"]
        assert low - result["heartbeat_s"] <= queue["actual"]["mean_wait_s"] <= high + result["heartbeat_s"] < low + 80


def test_an_application_that_had_no_room_may_take_all_that_a_change_makes(tmp_path):
    store = log_store(tmp_path, RECORDINGS / "incidents/cluster-full.log.gz")
    result, hog = store.whatif(add_nodes=4, repeats=2), "application_1795456749000_0006"
    assert hog in result["hungry"]
    row = next(row for row in result["apps"] if row["id"] == hog)
    content, hungry = row["ranges"]["whatif"]["memory_gb_s"]
    assert content == row["whatif"]["memory_gb_s"] < hungry / 1.3


def test_a_change_counts_only_beyond_the_ranges():
    def runs(*waits_s, state="FINISHED", run_s=100):
        return [
            {"state": state, "wait_s": wait_s, "run_s": run_s, "preempted": 0, "containers": 1} for wait_s in waits_s
        ]

    assert verdict(runs(60, 120), runs(1, 40), 1) == "better"
    assert verdict(runs(60, 120), runs(1, 70), 1) is None
    assert verdict(runs(60, 120), runs(119, 300), 1) is None
    assert verdict(runs(60, 120), runs(200, 300), 1) == "worse"
    assert verdict(runs(1, 2), runs(1, 2, state="KILLED", run_s=10), 1) == "worse"


@pytest.mark.parametrize("factor", [0.5, 1.5, 3])
def test_scale_gives_a_queue_so_many_times_its_work(tmp_path, factor):
    store = clew.open(tmp_path / "run.db")
    store.run(RECORDINGS / "workloads/basic/basic-1.jsonl.gz")
    roomy = store.whatif(add_nodes=40, repeats=1)["total"]["whatif"]["memory_gb_s"]
    result = store.whatif(add_nodes=40, scale={"default": factor}, repeats=1)
    used = result["total"]["whatif"]["memory_gb_s"] + sum(copy["whatif"]["memory_gb_s"] for copy in result["copies"])
    assert used / roomy == pytest.approx(factor, rel=0.15)


def test_what_a_mapping_rejected_takes_no_room_in_the_baseline(tmp_path):
    result = log_store(tmp_path, RECORDINGS / "workloads/auto-queues/auto-queues-1.log.gz").whatif(repeats=1)
    assert "root.users.shared" not in [queue["id"] for queue in result["queues"]]
    assert result["baseline_error"]["wait"]["share"] < 0.2


def test_what_had_not_ended_is_counted_up_to_the_end_while_others_get_more_time(tmp_path):
    store = clew.open(tmp_path / "run.db")
    store.run(RECORDINGS / "workloads/reservations/reservations-1.jsonl.gz")
    result = store.whatif({"maximum-am-resource-percent": 0.01}, repeats=1)
    assert max((app["whatif"]["wait_s"] or 0) + (app["whatif"]["run_s"] or 0) for app in result["apps"]) > 240
    assert max(app["whatif"]["waited_s"] for app in result["apps"] if app["actual"]["run_s"] is None) < 180
