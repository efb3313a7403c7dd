"""Rotated logs: what later lines prove of the start, against what the real RM held."""

import json
import random
from functools import cache
from statistics import fmean

import pytest
from captured_rm import API, CAPTURES, log_between, log_lines, rounds
from folding import (
    STATE_TABLES,
    Fold,
    events_of,
    fold_store,
    imported,
    known_cells,
    part,
    read_gzip,
    truths,
    wrong_cells,
)
from stores import RECORDINGS

import clew
from clew.core.state.invariants import violations
from clew.replay.hindsight import review
from clew.replay.verification import verify

# A null is never wrong, so each log also needs this share of the cells of live things to be known.
FLOORS = {
    "admin": 0.8, "basic": 0.8, "dominant": 0.6, "fair": 0.55, "faults": 0.8, "locality": 0.8, "partitions": 0.6,
    "preemption": 0.8, "queues": 0.8, "reservations": 0.75, "resizing": 0.65, "restart": 0.7,
}  # fmt: skip
LIVE = {None, "ALLOCATED", "ACQUIRED", "RUNNING", "ACCEPTED", "SCHEDULED", "LAUNCHED"}
BACKFILL_QUEUE = "root.reports"


def stem(family):
    return RECORDINGS / "workloads" / family / f"{family}-1"


@cache
def text_of(family):
    return read_gzip(f"{stem(family)}.log.gz")


@pytest.mark.sweep
@pytest.mark.parametrize("family", FLOORS)
def test_a_rotated_log_is_never_wrong_and_mostly_known(family, tmp_path):
    folded = fold_store(imported(tmp_path, part(text_of(family), random.Random(family).uniform(0.2, 0.5))))
    known, due = [], 1
    for ms, truth in truths(stem(family)):
        if folded.to(ms).done >= due:
            due = folded.done + len(folded.events) // 15
            assert list(wrong_cells(folded, truth)) == []
            live = {name: {k: r for k, r in truth[name].items() if r.get("state") in LIVE} for name in STATE_TABLES}
            known += known_cells(folded, live)
            assert violations(folded.cluster) == []
    assert fmean(known) >= FLOORS[family]
    assert folded.rows("findings") == []


def from_middle(capture):
    return log_between(capture, json.loads((CAPTURES / capture / "story.json").read_text())["middle"], "2100")


def first_quiet_round(capture, log):
    """The first after which the RM logs nothing but the polls for a second."""
    busy = {line[:19] for line in log.splitlines() if line[:2] == "20" and "OPERATION=Get" not in line}
    for replies in rounds(capture).values():
        seconds = {
            replies[API + page][end][:19].replace("T", " ")
            for page in ("info", "nodes")
            for end in ("asked", "answered")
        }
        if min(seconds) > log[:19] and not seconds & busy:
            return replies
    raise AssertionError("the capture has no quiet round")


@pytest.mark.parametrize("capture", ["3.3.6-capacity", "3.3.6-fair"])
@pytest.mark.parametrize("nodes", [(), ("nm1", "nm2", "nm3")], ids=["alone", "with whole NM logs"])
def test_a_real_rms_log_from_the_middle_agrees_with_its_rest_api_at_once(capture, nodes, tmp_path):
    log, others = from_middle(capture), ["".join(log_lines(capture, node)) for node in nodes]
    replies = first_quiet_round(capture, log)
    tables = clew.open(imported(tmp_path, log, *others)).state(replies[API + "apps"]["asked"]).as_dict()
    running = [app for app in json.loads(replies[API + "apps"]["body"])["apps"]["app"] if app["state"] == "RUNNING"]
    ours = {app["id"]: app for app in tables["apps"]}
    assert "backfill" in [app["name"] for app in running]
    for app in running:
        row = ours[app["id"]]
        assert (row["name"], row["user"], row["state"]) == (app["name"], app["user"], "RUNNING")
        assert (row["queue"], row["allocated_mb"]) == ("root." + app["queue"].removeprefix("root."), app["allocatedMB"])
    queues = {queue["id"]: queue["used_mb"] for queue in tables["queues"]}
    assert queues["root"] == json.loads(replies[API + "metrics"]["body"])["clusterMetrics"]["allocatedMB"]
    assert queues[BACKFILL_QUEUE] == sum(app["allocatedMB"] for app in running if app["queue"].endswith("reports"))


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The demo's store, and one of its log from 03:08."""
    folder = tmp_path_factory.mktemp("demo")
    clew.demo(folder / "demo")
    text = (folder / "demo" / "resourcemanager.log").read_text()
    (folder / "whole").mkdir()
    cut = text[text.index("\n2026-03-02 03:08") + 1 :]
    return clew.open(imported(folder / "whole", text)), clew.open(imported(folder, cut)), cut


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT id, used_mb, am_mb, active_apps, pending_apps FROM queues ORDER BY id",
        "SELECT id, name, state, user, queue, allocated_mb FROM apps WHERE ended IS NULL ORDER BY id",
        "SELECT id, state, memory_mb FROM containers WHERE ended IS NULL ORDER BY id",
    ],
)
def test_the_cut_demo_shows_what_the_whole_one_does(demo, sql):
    whole, cut, _ = demo
    assert cut.sql(sql, at="03:12") == whole.sql(sql, at="03:12")


def test_a_wait_is_measured_only_to_the_first_am_and_from_the_true_submission(demo):
    whole, cut, _ = demo
    sql = "SELECT id, substr(submitted, 1, 19) AS submitted, am_granted FROM apps WHERE am_granted > '2026-03-02 03:08'"
    assert cut.sql(sql + " ORDER BY id") == whole.sql(sql + " ORDER BY id") != []


def test_a_node_has_no_time_of_its_state_from_its_first_mention(demo):
    cluster = fold_store(demo[1].path).to().cluster
    assert {node.since for node in cluster.nodes.values() if node.state == "RUNNING" and not node.state_seq} == {None}


def test_the_samples_and_bisect_see_the_same_hindsight(demo):
    _, cut, _ = demo
    first = cut.sql("SELECT used_mb FROM queue_usage WHERE queue = 'root.etl' ORDER BY time LIMIT 1")
    assert first == cut.sql("SELECT used_mb FROM queues WHERE id = 'root.etl'", at="@20")
    assert cut.bisect("SELECT 1 FROM apps WHERE name = 'daily-revenue' AND state = 'ACCEPTED'")["seq"] == 1


@pytest.mark.sweep
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (0, 2, 1)])
def test_the_order_of_importing_changes_nothing(demo, order, tmp_path):
    _, at_once, text = demo
    for number in order:
        (tmp_path / f"{number}.log").write_text(part(text, number / 3, (number + 1) / 3))
        clew.open(tmp_path / "rm.db").import_logs(tmp_path / f"{number}.log")
        assert verify(tmp_path / "rm.db")["problems"] == []
    assert clew.open(tmp_path / "rm.db").state("03:12").as_dict() == at_once.state("03:12").as_dict()


def test_a_store_whose_review_was_put_off_still_verifies(demo, tmp_path, monkeypatch):
    _, _, text = demo
    imported(tmp_path, part(text, 0, 0.95))
    monkeypatch.setattr("clew.replay.writing.projector.review", lambda *arguments: None)
    (tmp_path / "rest.log").write_text(part(text, 0.95))
    clew.open(tmp_path / "rm.db").import_logs(tmp_path / "rest.log")
    monkeypatch.setattr("clew.replay.writing.projector.review", review.review)
    assert verify(tmp_path / "rm.db")["problems"] == []


def test_a_parents_guarantee_comes_from_the_ratios_in_its_totals(tmp_path):
    folded = fold_store(imported(tmp_path, part(text_of("queues"), 0.3)))
    whole = Fold(events_of(text_of("queues"))).to(folded.events[0][0]).by_id("queues")
    rows = folded.to(folded.events[0][0]).by_id("queues")
    ours = {key: row["guaranteed_mb"] for key, row in rows.items() if row["guaranteed_mb"]}
    assert len(ours) > 1
    assert ours == {key: whole[key]["guaranteed_mb"] for key in ours}
