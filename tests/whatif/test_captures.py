"""The baseline of a real RM. In both stories `backfill` starves, and the next waits over a minute."""

import json

import pytest
from captured_rm import CAPTURES, log_between, write_rounds
from folding import imported

import clew

pytestmark = pytest.mark.slow

CAPACITY = {
    "maximum-am-resource-percent": 0.5,
    "root.queues": "etl,adhoc,reports",
    "root.etl.capacity": 50,
    "root.etl.user-limit-factor": 4,
    "root.adhoc.capacity": 30,
    "root.adhoc.user-limit-factor": 4,
    "root.reports.capacity": 20,
    "root.reports.maximum-capacity": 40,
    "root.reports.maximum-am-resource-percent": 0.1,
}
FILES = {
    "3.3.6-capacity": "".join(f"yarn.scheduler.capacity.{name}={value}\n" for name, value in CAPACITY.items()),
    "3.3.6-fair": """<allocations>
      <queue name="etl"><weight>50</weight></queue>
      <queue name="adhoc"><weight>30</weight></queue>
      <queue name="reports">
        <weight>20</weight><maxResources>5376 mb, 96 vcores</maxResources><maxAMShare>0.3</maxAMShare>
      </queue>
      <defaultFairSharePreemptionTimeout>5</defaultFairSharePreemptionTimeout>
    </allocations>""",
}


def from_the_middle(folder, capture, until="9999"):
    middle = json.loads((CAPTURES / capture / "story.json").read_text())["middle"]
    (conf := folder / "held").write_text(FILES[capture])
    return clew.open(imported(folder, "".join(log_between(capture, middle, until)))), conf


def named(result, name):
    return next(app for app in result["apps"] if app["name"] == name)


@pytest.mark.parametrize("capture", FILES)
def test_a_rotated_log_and_the_schedulers_file_give_the_waits_the_starving_and_the_preemption(tmp_path, capture):
    store, conf = from_the_middle(tmp_path, capture)
    result = store.whatif(baseline_conf=conf, repeats=1)
    assert result["baseline_error"]["wait"]["max_s"] < 2
    assert named(result, "backfill")["id"] in result["hungry"]
    assert named(result, "explore")["baseline"]["preempted"] > 0


def test_a_log_that_shows_no_nodes_size_is_refused(tmp_path):
    store, conf = from_the_middle(tmp_path, "3.3.6-fair", until="2026-12-29T09:02:00")
    with pytest.raises(clew.ClewError, match="shows the size of no node"):
        store.whatif(baseline_conf=conf)


def test_polls_give_the_asks_that_were_never_met(tmp_path):
    store = clew.open(tmp_path / "rm.db")
    store.import_logs(write_rounds(tmp_path / "rest.jsonl", "3.3.6-capacity", range(0, 60, 3)))
    result = store.whatif({"root.reports.user-limit-factor": 5, "root.reports.maximum-capacity": 100}, repeats=1)
    backfill = named(result, "backfill")
    assert (result["demand"], result["hungry"]) == ("observed", [])
    assert backfill["actual"]["containers"] == backfill["baseline"]["containers"] < backfill["whatif"]["containers"] / 2
