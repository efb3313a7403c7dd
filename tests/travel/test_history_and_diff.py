"""`clew history` and `clew diff`."""

from itertools import pairwise

import pytest
from stores import APP, busy_cluster, cli, cli_json, container, record

import clew


@pytest.fixture
def db(tmp_path):
    record(tmp_path / "busy.db", busy_cluster(30))
    return tmp_path / "busy.db"


def states(history, subject=None):
    rows = [row for row in history["events"] if row["new_state"] and row["subject"] == (subject or history["id"])]
    return [(row["new_state"], row["lasted_ms"], row["ongoing"]) for row in rows]


def test_each_state_has_its_duration(db):
    history = cli_json("history", db, container(3))
    assert states(history) == [("ALLOCATED", 500, False), ("ACQUIRED", 4500, False), ("COMPLETED", None, False)]
    assert states(cli_json("history", db, "h1")) == [("RUNNING", 36_000, True)]


@pytest.mark.parametrize("spelling", [APP, "job_1772442000000_0001", "1772442000000_1", "1", "load"])
def test_any_spelling_gives_the_same_history(db, spelling):
    assert cli_json("history", db, spelling) == clew.open(db).history(APP)


def test_an_application_has_its_attempts_and_masters_and_on_request_all_containers(recorded):
    store = recorded("incidents/am-failed")
    (app,) = store.sql("SELECT app FROM attempts GROUP BY app ORDER BY count(*) DESC LIMIT 1")
    attempts = store.sql("SELECT id, am_container FROM attempts WHERE app = :app", parameters=app)
    expected = {app["app"], *(name for row in attempts for name in row.values())}
    assert len(attempts) > 1
    assert {row["subject"] for row in store.history(app["app"])["events"]} == expected
    whole = {row["subject"] for row in store.history("1", containers=True)["events"]}
    assert whole > {row["id"] for row in store.containers(app=store.history("1")["id"])}


@pytest.mark.parametrize("form", ["log", "reversed", "run"])
def test_a_history_crosses_restarts_and_files(recorded, form):
    store = recorded("incidents/rm-restart", form)
    history = store.history(store.nodes(at="end")[0]["id"])
    assert [state for state, *_ in states(history)] == ["RUNNING", "FORGOTTEN", "RUNNING"]
    times = [row["time"] for row in history["events"]]
    assert times == sorted(times)
    assert all(row["source"] and row["text"] for row in history["events"])


def test_idle_heartbeats_are_counted(recorded):
    store = recorded("incidents/rm-restart", "run")
    (node,) = store.sql("SELECT subject, count(*) AS n FROM events WHERE type = 'node.heartbeat' GROUP BY 1 LIMIT 1")
    (events,) = store.sql("SELECT count(*) AS n FROM events WHERE subject = :subject", parameters=node)
    rows = [row for row in store.history(node["subject"])["events"] if row["type"] != "rm.started"]
    assert sum(row["count"] for row in rows) == events["n"]
    assert sum(row["type"] == "node.heartbeat" for row in rows) < node["n"] / 2


@pytest.mark.parametrize("form", ["log", "run"])
def test_a_queue_has_its_settings_and_its_applications(recorded, form):
    store = recorded("incidents/rm-restart", form)
    queue = store.apps()[0]["queue"]
    rows = store.history(queue)["events"]
    assert {row["subject"] for row in rows if row["type"] == "app.placed"} == {a["id"] for a in store.apps(queue=queue)}
    assert "capacity" in next(row["data"] for row in rows if row["type"] == "settings.changed")


def test_verbose_shows_the_records(recorded):
    assert (
        "State change from NEW to NEW_SAVING" in cli("history", recorded("incidents/am-failed").path, "1", "-v").stdout
    )


@pytest.mark.parametrize("arguments", [("history", "nobody"), ("diff", "noon"), ("diff", "--against", "missing.db")])
def test_bad_input_gets_one_line(db, arguments):
    result = cli(arguments[0], db, *arguments[1:])
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (1, "", 1)


@pytest.mark.parametrize(
    "source", [("incidents/rm-restart", "log"), ("incidents/rm-restart", "run"), ("revived", "log")]
)
def test_diff_equals_comparing_whole_tables(recorded, source):
    store = recorded(*source)
    last = store.state().seq
    moments = [f"@{last * part // 5}" for part in range(6)]
    for start, end in [*pairwise(moments), ("start", "end"), (moments[4], moments[1])]:
        changes = store.diff(start, end)["changes"]
        assert changes == store.diff(start, end, against=store)["changes"]
        sizes = [change["size_mb"] for change in changes]
        assert sizes == sorted(sizes, reverse=True)


def test_diff_names_old_and_new(db):
    changes = cli_json("diff", db, "09:00:02", "09:00:04")["changes"]
    (queue,) = [change for change in changes if change["id"] == "root.etl"]
    assert (queue["fields"]["used_mb"], queue["size_mb"]) == ({"old": 1024, "new": 3072}, 2048)
    assert [change["id"] for change in changes if change["change"] == "added"] == [container(2), container(3)]
    assert "root.etl  used_mb 1024 → 3072 (+2048)" in cli("diff", db, "09:00:02", "09:00:04").stdout


def test_diff_shows_the_largest_and_counts_the_rest(db):
    shown = cli("diff", db, "start", "09:00:20").stdout
    assert "containers: 19 added" in shown
    assert (shown.count("+ container_"), shown.count("state COMPLETED"), "and 9 more" in shown) == (10, 5, True)
    assert cli("diff", db, "start", "09:00:20", "--all").stdout.count("+ container_") == 19


def test_against_finds_the_first_event_that_differs(db, tmp_path):
    facts = busy_cluster(30)
    record(tmp_path / "short.db", facts[:20])
    facts[9][3]["memory_mb"] = 4096
    record(tmp_path / "other.db", facts)
    found = cli_json("diff", db, "--against", tmp_path / "other.db")
    assert (found["shared_events"], found["event"]["data"]["memory_mb"]) == (9, 1024)
    assert found["other"]["data"]["memory_mb"] == 4096
    assert "ends here" in cli("diff", db, "--against", tmp_path / "short.db").stdout


def test_the_order_of_importing_is_no_difference(recorded):
    ours, theirs = (recorded("incidents/rm-restart", form) for form in ("log", "reversed"))
    assert ours.diff(against=theirs)["same"]
    assert ours.diff("end", against=theirs)["changes"] == []
