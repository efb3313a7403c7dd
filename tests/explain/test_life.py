"""Where an application's time went, a queue's waiting, and the report's use of both."""

import json
import lzma
from itertools import pairwise

import pytest
from captured_rm import CAPTURES, log_between
from incidents import imported, log_text, questions
from stores import cli, cli_json

import clew
from clew.explain.grouping import job_of
from clew.explain.moment import Moment
from clew.explain.why.timeline import causes, stages
from clew.replay.moments import cluster_at
from clew.replay.opening import reading
from clew.replay.when import Position

WAITS = "am-limit", "user-am-limit", "user-limit", "queue-max", "cluster-full", "no-nodes", "launch-pending"


def seconds(answer):
    """By phase and cause, to the second."""
    return {(row["phase"], row["cause"]): round(row["seconds"]) for row in answer["life"]["spent"]}


def phase_at(answer, when):
    time = when.replace(tzinfo=None).isoformat(" ", "milliseconds")
    return next((one["phase"], one["cause"]) for one in answer["phases"] if one["start"] <= time < one["end"])


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    """A real RM, in which daily-revenue waits for the AM limit, and after a refresh for the user limit."""
    folder, stores = tmp_path_factory.mktemp("capture"), {}
    for source, name in (("log", "rm.log.xz"), ("polls", "rest.jsonl.xz")):
        stores[source] = clew.open(folder / f"{source}.db")
        stores[source].import_logs(CAPTURES / "3.3.6-capacity" / name)
    return stores


@pytest.mark.sweep
@pytest.mark.parametrize("source", ["run", "log"])
@pytest.mark.parametrize("name", WAITS)
def test_phases_cover_a_life_and_have_the_staged_cause(incident, name, source):
    store, question = incident(name, source), next(one for one in questions(name) if one["cause"] == name)
    answer = store.why(question["id"])
    phases, (app,) = answer["phases"], [row for row in store.apps() if row["id"] == question["id"]]
    assert phase_at(answer, question["when"]) == ("waiting", name)
    assert phases[0]["start"] == app["submitted"]
    assert all(one["end"] == following["start"] for one, following in pairwise(phases))
    assert sum(one["seconds"] for one in phases) == pytest.approx(answer["life"]["seconds"])
    if name != "launch-pending":
        assert (phases[0]["cause"], phases[0]["end"]) == (name, app["am_granted"])
    assert store.why(app["queue"])["cause"] == name


@pytest.mark.parametrize("name", ["user-limit", "queue-max", "cluster-full"])
def test_a_run_shows_starvation_and_an_info_log_admits_that_it_cannot(incident, name):
    question = questions(name)[1]
    assert phase_at(incident(name, "run").why(question["id"]), question["when"]) == ("starved", name)
    from_log = incident(name).why(question["id"])
    assert phase_at(from_log, question["when"]) == ("running", "unknown")
    assert from_log["life"]["unknown_seconds"] > 200
    (finding,) = [one for one in incident(name, "run").report()["findings"] if one["kind"] == "starved"]
    assert (question["id"] in finding["apps"], finding["causes"][0]["cause"]) == (True, name)


def test_a_healthy_queue_has_no_cause(incident):
    answer = incident("healthy").why("root")
    assert (answer["cause"], answer["causes"], answer["waits"]) == ("none", [], [])


def test_all_that_a_failed_attempt_did_is_lost(incident):
    answer = incident("am-failed").why(questions("am-failed")[0]["id"])
    assert [one["phase"] for one in answer["phases"]] == ["waiting", "lost", "waiting", "lost"]
    assert answer["phases"][1]["cause"] == "am-failed"


@pytest.mark.parametrize("source", ["log", "polls"])
def test_a_wait_has_all_its_causes(capture, source):
    """The story refreshed the queues 49 s after the submission, and killed backfill 24 s later."""
    store = capture[source]
    spent = seconds(store.why("daily-revenue"))
    assert spent["waiting", "am-limit"] == pytest.approx(50, abs=2)
    assert spent["waiting", "user-limit"] == pytest.approx(24, abs=2)
    (finding,) = [one for one in store.report()["findings"] if one["kind"] == "long-wait"]
    assert [one["cause"] for one in finding["causes"]] == ["am-limit", "user-limit"]
    for app, time in finding["moments"].items():
        assert store.why(app, time)["cause"] == "am-limit"


def test_polls_show_starvation_that_ended_long_before_the_end(capture):
    findings = [one for one in capture["polls"].report()["findings"] if one["kind"] == "starved"]
    assert {one["subject"][-4:]: one["causes"][0]["cause"] for one in findings} == {
        "0002": "user-limit",
        "0006": "cluster-full",
    }


def test_preemption_costs_its_share_of_the_time(capture):
    """6 of its 23 containers were preempted, after 30 to 48 s."""
    assert seconds(capture["log"].why("explore"))["lost", "preempted"] == pytest.approx(6 / 23 * 39, abs=3)


def test_a_span_of_a_queue_counts_only_what_lies_in_it(capture):
    answer = capture["log"].why("reports", start="08:49:55", end="08:50:20")
    assert [(row["cause"], round(row["seconds"])) for row in answer["causes"]] == [("user-limit", 20), ("am-limit", 5)]
    assert [(row["user"], row["memory_mb"]) for row in answer["holders"]] == [("carlos", 5120)]
    assert "root.reports.maximum-am-resource-percent changed from 0.1 to 0.5." in [
        change["summary"] for change in answer["changes"]
    ]
    assert sum(sum(one["waiting"].values()) for one in answer["timeline"]) == pytest.approx(25, abs=0.01)
    assert cli_json("why", capture["log"].path, "reports", "--from", "08:49:55", "--to", "08:50:20") == answer


def test_one_poll_shows_since_when_an_application_has_been_pending(tmp_path):
    with lzma.open(CAPTURES / "3.3.6-capacity" / "rest.jsonl.xz", "rt") as lines:
        requests = [json.loads(line) for line in lines]
    during = next(one["round"] for one in requests if one["asked"] >= "2026-12-29T08:49:44")
    text = "".join(json.dumps(one) + "\n" for one in requests if one["round"] == during)
    (waited,) = [row for row in imported(tmp_path, text).why("reports")["causes"] if row["waiting_seconds"]]
    assert (waited["cause"], waited["seconds"]) == ("am-limit", pytest.approx(36, abs=2))


def test_a_rotated_log_says_what_it_does_not_show(tmp_path):
    """It begins when backfill has run for 4 s, after a start of 12 s."""
    store = imported(tmp_path, log_between("3.3.6-capacity", "2026-12-29T08:49:03.000", "2026-12-29T08:54:00.000"))
    answer = store.why("backfill")
    assert answer["life"]["summary"] == "It took 1 min 37 s: 1 min 21 s running and 16 s that the log does not show."
    assert (answer["life"]["complete"], answer["life"]["unknown_seconds"]) == (False, answer["life"]["seconds"])


def test_grep_output_invents_no_wait(tmp_path):
    lines = log_text("am-limit").splitlines(keepends=True)
    words = "Initialized", "to ALLOCATED_SAVING", "to LAUNCHED", "Container Transitioned"
    store = imported(tmp_path, "".join(line for line in lines if any(word in line for word in words)))
    assert [one for one in store.report()["findings"] if one["kind"] == "long-wait"] == []


def test_what_the_work_did_not_reach_is_unknown(incident):
    with reading(incident("am-limit").path) as reader:
        moment = Moment(reader, cluster_at(reader, Position()))
        waits = [one for one in stages.stretches(moment, stages.apps_between(moment, 0)) if one.stage == "container"]
        longest = max(causes.spans(moment, waits, most_work=0), key=lambda span: span.length_ms)
    assert (longest.cause, longest.is_unexamined) == ("unknown", True)


def test_a_moved_application_counts_in_each_queue_for_its_time_there(tmp_path):
    queues = {"root.queues": "a,b", "root.a.capacity": 50, "root.b.capacity": 50}
    store = clew.open(tmp_path / "rm.db")
    store.run(
        [
            {"op": "start", "conf": {f"yarn.scheduler.capacity.{name}": value for name, value in queues.items()}},
            {"op": "app.submit", "app": "job", "user": "ana", "queue": "a", "at": 10},
            {"op": "app.move", "app": "job", "queue": "b", "at": 110},
            {"op": "wait", "at": 140},
        ]
    )
    waited = {queue: [(row["cause"], row["seconds"]) for row in store.why(queue)["causes"]] for queue in ("a", "b")}
    assert waited == {"a": [("no-nodes", 100)], "b": [("no-nodes", 30)]}
    assert [change["kind"] for change in store.why("b")["changes"]] == ["move"]
    assert [finding["kind"] for finding in store.report(queue="a")["findings"]] == ["long-wait"]
    assert store.why("job", at="start")["phases"] == []


def test_a_report_on_one_queue_or_user_keeps_what_touched_it(capture):
    def found(**scope):
        return {(one["kind"], *one["users"]) for one in capture["log"].report(**scope)["findings"]}

    assert found(queue="reports") == found(user="carlos") == {("long-wait", "carlos"), ("rm-restart",)}
    assert found(queue="adhoc", user="farid") == {("app-failed", "farid"), ("rm-restart",)}
    assert found(queue="root") == found()
    assert capture["log"].report(user="farid")["totals"]["apps"] == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["why", "reports", "--from", "08:51", "--to", "08:50"], "ends before it starts"),
        (["why", "reports", "--from", "08:50", "--to", "08:50"], "is empty; the store has 2026-12-29 08:48:05 to"),
        (["why", "reports", "--from", "2030-01-01"], "after the log; the store has 2026-12-29 08:48:05 to"),
        (["why", "reports", "--at", "08:50", "--to", "08:51"], "give one of them"),
        (["report", "--to", "2001-01-01"], "before the log; the store has"),
        (["report", "--queue", "report"], "no queue 'report'; it has root.reports"),
        (["report", "--user", "carlso"], "no user 'carlso'; it has carlos"),
    ],
)
def test_bad_input_gets_one_line(capture, arguments, message):
    result = cli(arguments[0], capture["log"].path, *arguments[1:])
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert message in result.stderr


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("revenue-2026-03-01", "revenue-20260302T0300Z", True),
        ("Load Mon 2 March", "load Tue 10 Feb", True),
        ("HIVE-5f0c2a1e-9b1d-4c3e-8a7f-0e1d2c3b4a59", "HIVE-aabbccdd-0000-4c3e-8a7f-ffffffffffff", True),
        ("sync_9fe31ab", "sync_00c4d7e1", True),
        ("load-orders-1", "load-clicks-1", False),
        ("market-1", "mayket-1", False),
        ("feed-a1", "feed-b1", False),
    ],
)
def test_runs_of_one_job_differ_only_by_dates_and_numbers(one, other, is_same):
    assert (job_of(one) == job_of(other)) == is_same
