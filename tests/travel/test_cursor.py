"""The debugger's cursor, in Python."""

import random

import pytest
from stores import APP, busy_cluster, container, record

import clew
from clew.core.fold.apply import to_snapshot
from clew.replay import moments
from clew.replay.debugger import checkpoints
from clew.replay.when import Position


@pytest.fixture
def store(tmp_path):
    record(tmp_path / "busy.db", busy_cluster(12, restart_at=12.2))
    return clew.open(tmp_path / "busy.db")


@pytest.mark.parametrize("source", [("incidents/rm-restart", "run"), ("cases/increase-token-expires", "reversed")])
def test_any_walk_restores_the_state_exactly(recorded, monkeypatch, source):
    for name, value in {"SPACING": 5, "MOST_KEPT": 4, "LOOK_BEHIND": 3}.items():
        monkeypatch.setattr(checkpoints, name, value)
    store, chance = recorded(*source), random.Random(5)
    cursor = store.debug()
    for _ in range(12):
        here = cursor.step(chance.randint(1, 40))
        count = chance.choice([1, 2, 9])
        if cursor.step(count)["note"]:
            break
        assert cursor.step(-count) == here
        with store._reading() as reader:
            replayed = moments.cluster_at(reader, Position(step=cursor._session.here))
            assert to_snapshot(cursor._session.checkpoints.state(reader, cursor._session.here)) == to_snapshot(replayed)
            assert to_snapshot(cursor._session.checkpoints.around(reader, cursor._session.here)[1]) == to_snapshot(
                replayed
            )
    assert cursor._session.here > 40


@pytest.mark.parametrize("source", [("cases/increase-token-expires", "run"), ("revived", "log")])
def test_the_changes_of_each_stop_add_up_to_the_tables(recorded, source):
    store = recorded(*source)
    cursor, rows, changing = store.debug(), {}, []
    while not (stop := cursor.step())["note"]:
        changing += [stop["seq"]] * bool(stop["changes"])
        for change in stop["changes"]:
            row = rows.setdefault((change["table"], change["id"]), {})
            for column, field in change["fields"].items():
                assert row.get(column) == field["old"]
                row[column] = field["new"]
    tables = store.state().as_dict()
    for name in ("containers", "attempts", "apps", "nodes", "queues"):
        for row in tables[name]:
            assert {column: rows[name, row["id"]].get(column) for column in row} | {"id": row["id"]} == row
    assert [cursor.next_change(-1)["seq"] for _ in range(8)] == [seq for seq in changing[::-1] if seq != stop["seq"]][
        :8
    ]


def test_it_stays_at_either_end_and_says_so(store):
    cursor = store.debug()
    assert (cursor.step(-1)["note"], cursor.seq) == ("this is the start of the log", None)
    assert (cursor.step(10**6)["note"], cursor.seq) == ("this is the end of the log", store.state().seq)
    assert (cursor.resume()["note"], cursor.seq) == ("this is the end of the log", store.state().seq)


@pytest.mark.parametrize("when", ["09:00:04", "2026-03-02T09:00:07.5Z", "@9", "08:00", "10:00", "start", "end", None])
def test_goto_agrees_with_at(store, when):
    cursor = store.debug("@3")
    assert cursor.goto(when)["seq"] == store.state(when).seq
    assert cursor.state().as_dict() == store.state(when).as_dict()


def test_goto_by_an_offset(store):
    cursor = store.debug("09:00:05")
    assert [cursor.goto(offset)["time"][-6:] for offset in ("+2s", "-1500ms")] == ["07.000", "05.500"]


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("rm.started", "type = 'rm.started'"),
        ("node.*", "type LIKE 'node.%'"),
        ("1/3", f"subject = '{container(3)}'"),
        ("ALLOCATED -> ACQUIRED", "data ->> 'new' = 'ACQUIRED'"),
        ("COMPLETED", "data ->> 'new' = 'COMPLETED'"),
        ("->FORGOTTEN", "type = 'rm.started' AND seq > 1"),
        ("h1 NEW->", "type = 'node.state'"),
        ("h1 container.state NEW->", "data ->> 'new' = 'ALLOCATED'"),
    ],
)
def test_a_breakpoint_stops_at_the_same_events_both_ways(store, condition, expected):
    seqs = [row["seq"] for row in store.sql(f"SELECT seq FROM events WHERE {expected}")]
    cursor = store.debug()
    number = cursor.add_breakpoint(condition)
    forwards = [cursor.resume() for _ in seqs]
    assert [(stop["seq"], stop["hit"][0]["number"]) for stop in forwards] == [(seq, number) for seq in seqs]
    assert [cursor.resume(backwards=True)["seq"] for _ in seqs] == [*seqs[-2::-1], None]


@pytest.mark.parametrize(
    "value", ["root.etl.used_mb", "etl used_mb", "SELECT used_mb FROM queues WHERE parent = 'root'"]
)
def test_a_watch_stops_where_its_value_changes(store, value):
    cursor = store.debug("09:00:02.600")
    cursor.watch(value)
    (watch,) = cursor.resume()["watches"]
    assert (cursor.time[-6:], watch["old"], watch["new"], cursor.value(value)) == ("03.000", 1024, 2048, 2048)
    cursor.delete()
    assert cursor.resume()["hit"] == cursor.breakpoints() == []


def test_last_change_walks_back_through_a_value(store):
    cursor, value = store.debug("end"), f"{container(2)}.state"
    assert [cursor.last_change(value)["watches"][0]["new"] for _ in range(3)] == ["COMPLETED", "ACQUIRED", "ALLOCATED"]
    here = cursor.seq
    assert [cursor.last_change(value)["note"] for _ in range(2)] == [f"no earlier event changed {value}"] * 2
    assert cursor.seq == here


def test_last_change_includes_the_current_event(store):
    cursor = store.debug("09:00:03")
    here = cursor.seq
    assert cursor.last_change("h1.used_mb")["seq"] == here


def test_stepping_through_one_thing_follows_its_history(recorded):
    store = recorded("cases/increase-token-expires", "run")
    seqs = [row["seq"] for row in store.history("1/2")["events"]]
    cursor = store.debug()
    assert [cursor.step(of="1/2")["seq"] for _ in seqs] == seqs
    assert cursor.step(of="1/2")["note"].startswith("there is no later event of container_")
    assert cursor.step(-2, of="1/2")["seq"] == seqs[-3]


def test_cause_leads_from_a_fact_to_its_command(recorded, store):
    cursor = recorded("cases/increase-token-expires", "run").debug()
    cursor.add_breakpoint("token.expired")
    assert cursor.resume()["command"]["type"] == cursor.cause()["type"] == "timer.tokens"
    with pytest.raises(clew.ClewError, match="itself a command"):
        cursor.cause()
    with pytest.raises(clew.ClewError, match="not the commands"):
        store.debug("end").cause()


def test_it_keeps_its_event_when_an_older_file_is_imported(tmp_path):
    facts = busy_cluster(12)
    record(tmp_path / "s.db", facts[20:])
    cursor = clew.open(tmp_path / "s.db").debug("@1")
    record(tmp_path / "s.db", facts[:20], after=0)
    assert cursor.step(-1)["seq"] == len(facts)
    assert cursor.value(f"{APP}.user") == "ana"
