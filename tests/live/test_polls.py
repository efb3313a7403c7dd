"""`clew record` against replies that a real RM gave."""

import json
from contextlib import closing

import pytest
from captured_rm import API, play, serving_rm, time_of
from stores import cli, cli_json, event_types

from clew.ingest.live import recording

CAPTURE = "3.3.6-capacity"
BACKFILL, REVENUE = "application_1798534112016_0002", "application_1798534112016_0003"


def test_once_explains_a_wait_that_began_before_it(rm, store):
    result = cli("record", store.path, rm.url, "--once")
    assert result.exit_code == 0
    assert f"{BACKFILL} is starved at the end (user-limit)" in " ".join(result.stdout.split())
    answer = store.why(REVENUE)
    assert answer["cause"] == "am-limit"
    assert "hold 1024 MB of the 1024 MB allowed" in answer["summary"]
    assert "Queue's AM resource limit exceeded." in answer["reasons"][0]["text"]
    assert "waits for 6 more containers of 1024 MB" in store.why(BACKFILL)["summary"]
    assert {row["id"]: row["used_mb"] for row in store.queues()}["root.reports"] == 5120
    assert len(store.containers(state="RUNNING")) == 6


@pytest.mark.parametrize(("number", "app", "cause"), [(21, 3, "am-limit"), (48, 2, "queue-max"), (60, 6, "no-fit")])
def test_the_fair_scheduler_is_explained_from_the_url_alone(store, number, app, cause):
    with serving_rm("3.3.6-fair", number) as rm:
        next(store.record(rm.url, once=True))
    assert store.why(f"application_1798534810047_{app:04}")["cause"] == cause


def test_it_asks_little_and_stores_only_changes(rm, store):
    with closing(store.record(rm.url)) as rounds:
        first = play(rounds, rm, [45])
        paths = [request.path for request in rm.requests]
        rm.requests.clear()
        second = play(rounds, rm, [45])
    assert all("states=" in path and "deSelects=resourceRequests" in path for path in paths if "/apps?" in path)
    assert sorted(path[-4:] for path in paths if path[:-4].endswith("apps/application_1798534112016_")) == [
        "0002",
        "0003",
    ]
    pages = [request.path.removeprefix(API).partition("?")[0] for request in rm.requests]
    assert pages == ["info", "scheduler", "apps", "apps", "nodes"]
    assert event_types(store)[first["events"] :] == ["poll.began", "poll.ended"]
    assert second["polls"] == 2


def test_a_snapshot_waits_for_the_end_of_a_poll(rm, store, monkeypatch):
    monkeypatch.setenv("CLEW_SNAPSHOT_EVERY", "3")
    with closing(store.record(rm.url)) as rounds:
        play(rounds, rm, [9, 21, 45])
    for _ in ("recorded", "rebuilt"):
        kept = store.sql("SELECT type FROM snapshots JOIN events USING (step)")
        assert [row["type"] for row in kept] == ["poll.ended"] * 3
        store.rebuild()


@pytest.mark.slow
def test_polls_alone_serve_the_report_and_what_if(rm, store):
    with closing(store.record(rm.url)) as rounds:
        play(rounds, rm, range(9, 121, 3))
    kinds = {finding["kind"] for finding in store.report()["findings"]}
    assert kinds == {"node-lost", "node-unhealthy", "app-failed", "long-wait", "starved"}
    outages = cli_json("audit", store.path, "outages")
    assert [(row["state"], row["containers_lost"]) for row in outages] == [("LOST", 8), ("UNHEALTHY", 8)]
    assert store.why("nm2")["cause"] == "node-lost"
    assert store.why("nm2", at="08:52:20")["cause"] == "unknown"
    result = cli_json(
        "whatif", store.path, "--repeats", 1, "--set", "yarn.scheduler.capacity.root.reports.user-limit-factor=2"
    )
    assert REVENUE in json.dumps(result)
    assert store.verify()["ok"]
    assert cli("report", store.path, "--fail-on", "major").exit_code == 3
    assert cli("report", store.path, "--fail-on", "major", "--to", "08:49:05").exit_code == 0


def test_asks_do_not_wait_behind_lists_of_containers(rm, store, monkeypatch):
    monkeypatch.setattr(recording, "DETAILS_A_POLL", 1)
    with closing(store.record(rm.url)) as rounds:
        play(rounds, rm, [9, 12, 15, 21])
    assert "waits for 6 more containers of 1024 MB" in store.why(BACKFILL)["summary"]


def test_containers_that_a_lost_node_takes_along_are_subtracted_once(rm, store):
    with closing(store.record(rm.url)) as rounds:
        play(rounds, rm, [108, 112])
    used = {row["id"]: row["used_mb"] for row in store.queues()}
    assert used["root"] == used["root.adhoc"] == store.apps(state="RUNNING")[0]["allocated_mb"] == 16384


def test_settings_given_during_a_recording_are_taken_in(rm, store, tmp_path):
    name = "yarn.scheduler.capacity.node-locality-delay"
    (tmp_path / "more.properties").write_text(f"{name}=7\n")
    with closing(store.record(rm.url)) as rounds:
        play(rounds, rm, [21])
        store.import_logs(conf=[tmp_path / "more.properties"])
        assert play(rounds, rm, [24, 27])["polls"] == 3
    assert store.sql(f"SELECT value FROM settings WHERE name = '{name}'") == [{"value": "7"}]
    assert store.why(REVENUE)["cause"] == "am-limit"
    assert store.verify()["ok"]


@pytest.mark.parametrize(
    "answer",
    [(503, {}, ""), (200, {}, '{"nodes":{"node":[{"id":'), (200, {"Content-Length": 999}, "{"), (200, {}, "{}")],
)
def test_a_failed_poll_leaves_its_time_unknown(rm, store, answer):
    with closing(store.record(rm.url)) as rounds:
        play(rounds, rm, [21])
        rm.intercept = lambda request: answer if request.path.endswith("nodes") else None
        assert play(rounds, rm, [24, 27])["problem"]
        rm.intercept = lambda request: None
        assert play(rounds, rm, [30])["problem"] is None
    assert event_types(store).count("poll.failed") == 1
    for at, used_mb in ((time_of(CAPTURE, 27), None), (None, 5120)):
        assert {row["id"]: row["used_mb"] for row in store.queues(at=at)}["root.reports"] == used_mb
    assert "rm-unreachable" in [finding["kind"] for finding in store.report()["findings"]]


def test_applications_that_the_rm_leaves_out_still_count_in_their_queue(rm, store):
    rm.intercept = lambda request: (200, {}, '{"apps":null}') if "/apps?" in request.path else None
    next(store.record(rm.url, once=True))
    reports = next(row for row in store.queues() if row["id"] == "root.reports")
    assert (reports["used_mb"], reports["pending_mb"], reports["pending_apps"]) == (5120, 7168, 1)


def test_it_backs_off_from_a_struggling_rm(rm, store, pauses):
    with closing(store.record(rm.url)) as rounds:
        play(rounds, rm, [21])
        rm.intercept = lambda request: (503, {}, "")
        play(rounds, rm, [24] * 5)
    assert [round(pause / 10) * 10 for pause in pauses] == [10, 20, 40, 80, 80]


def test_a_stop_of_the_recorder_is_unknown_time(rm, store):
    for rm.round in (21, 90):
        with closing(store.record(rm.url)) as rounds:
            next(rounds)
    assert {row["used_mb"] for row in store.queues(at=time_of(CAPTURE, 60))} == {None}
    assert [row["state"] for row in store.apps() if row["id"] == BACKFILL] == ["KILLED"]


def test_nodes_that_fill_up_during_a_poll_are_a_full_cluster(store):
    with serving_rm("3.3.6-fair", 67) as rm:
        next(store.record(rm.url, once=True))
    assert store.why("application_1798534810047_0007")["cause"] == "cluster-full"
