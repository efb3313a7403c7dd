"""`bisect` equals asking the query after every event."""

import json
import sqlite3
from enum import StrEnum
from itertools import pairwise

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from stores import APP, busy_cluster, cli, cli_json, record

import clew
from clew.core.projections.tables import TABLES
from clew.replay import moments
from clew.replay.sql import bisect, row_history
from clew.replay.when import Position

NAMES = [*TABLES, "events", "transitions"]
STORES = [("cases/increase-token-expires", "run"), ("cases/reservation-fulfilled", "reversed"), ("revived", "log")]

FORMS = [
    "SELECT * FROM {t} WHERE {a}",
    "SELECT * FROM {t} WHERE {a} AND {b};",
    "SELECT {c} FROM {t} WHERE {a} OR {b} ORDER BY {d} LIMIT 1",
    "SELECT count(*) FROM {t} WHERE {a} HAVING count(*) = {n}",
    "SELECT {c} FROM {t} GROUP BY {c} HAVING count(*) > {n} -- a comment",
    "SELECT {c} FROM {t} WHERE {a} GROUP BY {d} HAVING count(*) >= {n}",
    "SELECT DISTINCT {c} FROM {t} LIMIT 1 OFFSET {n}",
    "SELECT {c} FROM {t} LIMIT {n}, 1",
    "SELECT 1 FROM {t} WHERE {one} AND ({a} OR {b})",
    "SELECT 1 FROM {t} WHERE {one} AND {a} OR {b}",
    "SELECT count(*) FROM {t} WHERE {a} AND {one} HAVING count(*) = 0",
    "SELECT 1 FROM {t} WHERE {a} AND NOT EXISTS (SELECT 1 FROM {u} WHERE {e})",
    "SELECT 1 FROM {t}, {u} WHERE {a} AND {e}",
    "SELECT 1 FROM {t} LEFT JOIN {u} ON {e} WHERE {a} AND u.{f} IS NULL",
    "SELECT 1 FROM {t} JOIN {same} AS u USING ({d}) WHERE {a} AND u.{c} IS NOT t.{c}",
    "WITH found AS (SELECT {c} FROM {t} WHERE {a}) SELECT * FROM found EXCEPT SELECT u.{f} FROM {u}",
]


class EveryMoment:
    """Every table as `sql --at` shows it after each event, in a database of its own."""

    def __init__(self, store):
        self.store, self.seqs, self.columns = store, [], {}
        self.db = sqlite3.connect(":memory:")
        self.db.execute("CREATE TABLE now AS SELECT 0 AS at")
        with store._reading() as reader:
            cluster = moments.cluster_at(reader, Position(step=0))
            for step in range(1, reader.last_step() + 1):
                moments.show(reader, moments.cluster_at(reader, Position(step), cluster))
                self.seqs.append(cluster.seq)
                for name in NAMES:
                    self._copy(name, step, reader.connection.execute(f"SELECT * FROM {name}"))
        self.values = {
            (name, column): [
                one for (one,) in self.db.execute(f"SELECT DISTINCT [{column}] FROM all_{name} ORDER BY 1")
            ]
            for name, columns in self.columns.items()
            for column in columns
        }

    def _copy(self, name, step, cursor):
        if name not in self.columns:
            self.columns[name] = [column[0] for column in cursor.description]
            listed = ", ".join(f"[{column}]" for column in self.columns[name])
            self.db.execute(f"CREATE TABLE all_{name} (at, {listed})")
            self.db.execute(f"CREATE INDEX at_{name} ON all_{name} (at)")
            self.db.execute(f"CREATE VIEW {name} AS SELECT {listed} FROM all_{name} WHERE at = (SELECT at FROM now)")
        self.db.executemany(f"INSERT INTO all_{name} VALUES ({step}{', ?' * len(self.columns[name])})", cursor)

    def matches(self, sql, parameters):
        for step, seq in enumerate(self.seqs, 1):
            self.db.execute("UPDATE now SET at = ?", (step,))
            yield seq, self.db.execute(sql, parameters).fetchone() is not None


@pytest.fixture(scope="module", params=STORES, ids=str)
def every_moment(recorded, request):
    return EveryMoment(recorded(*request.param))


@st.composite
def queries(draw, oracle):
    filled = [name for name in NAMES if oracle.values[name, oracle.columns[name][0]]]
    first, second = draw(st.sampled_from(filled)), draw(st.sampled_from(filled))
    parameters = {}

    def column(table):
        return draw(st.sampled_from(oracle.columns[table]))

    def comparison(alias, table):
        name, key = column(table), f"p{len(parameters)}"
        parameters[key] = draw(st.sampled_from(oracle.values[table, name]))
        return f"{alias}.[{name}] {draw(st.sampled_from(['IS', 'IS', '>', '<', 'IS NOT']))} :{key}"

    key = oracle.columns[first][0]
    parameters["key"] = draw(st.sampled_from(oracle.values[first, key]))
    sql = draw(st.sampled_from(FORMS)).format(
        one=f"t.{key} = :key",
        **{"t": f"{first} AS t", "u": f"{second} AS u", "same": first, "n": draw(st.integers(1, 4))},
        **{"a": comparison("t", first), "b": comparison("t", first), "e": comparison("u", second)},
        **{"c": f"[{column(first)}]", "d": f"[{column(first)}]", "f": f"[{column(second)}]"},
    )
    return sql, parameters


@pytest.mark.slow
@settings(max_examples=50, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_bisect_equals_trying_every_event(every_moment, data):
    sql, parameters = data.draw(queries(every_moment))
    skipped = data.draw(st.just(0) | st.integers(0, len(every_moment.seqs) - 1))
    answers = list(every_moment.matches(sql, parameters))[skipped:]
    found = every_moment.store.bisect(sql, parameters=parameters, start=f"@{answers[0][0]}")
    assert (found and found["seq"]) == next((seq for seq, matches in answers if matches), None)


USAGE_FORMS = [
    "SELECT * FROM queues WHERE id = :id AND {a} IS :a",
    "SELECT * FROM queues WHERE {a} > :a AND {b} <= :b",
    "SELECT * FROM queues WHERE parent NOT NULL AND {a} >= :a AND used_mb * 8 > guaranteed_mb",
    "SELECT 1 FROM queues AS one, queues AS other WHERE one.{a} IS :a AND other.{b} IS :b AND one.id < other.id",
    "SELECT * FROM queue_usage WHERE queue = :id AND {a} IS :a",
    "SELECT * FROM queue_usage AS one JOIN queue_usage AS other USING (queue) WHERE one.{a} IS :a AND other.{b} > :b",
]


@settings(max_examples=60, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck))
@given(data=st.data())
@pytest.mark.slow
def test_bisect_on_the_usage_history_equals_trying_every_event(every_moment, data):
    form = data.draw(st.sampled_from(USAGE_FORMS))
    usage = ["used_mb", "used_vcores", "reserved_mb", "pending_mb"]
    figures = st.sampled_from(usage if "queue_usage" in form else [*usage, "max_mb"])
    columns = {"a": data.draw(figures), "b": data.draw(figures), "id": "id"}
    parameters = {key: data.draw(st.sampled_from(every_moment.values["queues", one])) for key, one in columns.items()}
    sql = form.format(**columns)
    skipped = data.draw(st.just(0) | st.integers(0, len(every_moment.seqs) - 1))
    answers = list(every_moment.matches(sql, parameters))[skipped:]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(row_history, "FEWEST_WORTH_SKIPPING", 1)
        found = every_moment.store.bisect(sql, parameters=parameters, start=f"@{answers[0][0]}")
    assert (found and found["seq"]) == next((seq for seq, matches in answers if matches), None)


@pytest.mark.sweep
@settings(max_examples=8, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_a_breakpoint_stops_wherever_its_query_begins_to_match(every_moment, data):
    sql, parameters = data.draw(queries(every_moment))
    for name, value in parameters.items():
        sql = sql.replace(f":{name}", every_moment.db.execute("SELECT quote(?)", (value,)).fetchone()[0])
    answers = [(None, bool(every_moment.store.sql(sql, at="start"))), *every_moment.matches(sql, {})]
    onsets = [seq for (_, before), (seq, after) in pairwise(answers) if after and not before]
    cursor = every_moment.store.debug()
    cursor.add_breakpoint(sql)
    expected = onsets[:3]
    assert [cursor.resume()["seq"] for _ in expected] == expected
    cursor.goto("end")
    expected = [seq for seq in reversed(onsets) if seq != cursor.seq][:3]
    assert [cursor.resume(backwards=True)["seq"] for _ in expected] == expected


@pytest.fixture
def busy(tmp_path):
    record(tmp_path / "busy.db", busy_cluster(12))
    return tmp_path / "busy.db"


def test_it_finds_a_condition_that_has_gone_again(busy):
    sql = "SELECT id, used_mb FROM queues WHERE id = 'root.etl' AND used_mb >= 3072"
    assert clew.open(busy).sql(sql) == []
    found = cli_json("bisect", busy, sql)
    assert (found["time"], found["rows"]) == ("2026-03-02 09:00:04.000", [{"id": "root.etl", "used_mb": 3072}])
    assert f"@{found['seq']}  2026-03-02 09:00:04.000 UTC  container_" in cli("bisect", busy, sql).stdout


def test_no_match_exits_with_1(busy):
    result = cli("bisect", busy, "SELECT 1 FROM queues WHERE used_mb > 3000", "--to", "09:00:03", "--json")
    assert (result.exit_code, json.loads(result.stdout)) == (1, {"seq": None, "time": None})


def test_a_span_the_wrong_way_round_is_refused(busy):
    assert "end before it begins" in cli("bisect", busy, "SELECT 1", "--from", "@9", "--to", "@3").stderr


def test_it_says_when_the_search_began_too_late(busy):
    result = cli("bisect", busy, "SELECT 1 FROM apps WHERE id = :app", "-p", "app", APP, "--from", "@20")
    assert result.stdout.startswith("@20 ")
    assert "already returns a row" in result.stderr


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELECT nope FROM queues", "no such column: nope"),
        ("DELETE FROM apps", "not a query"),
        ("PRAGMA table_info(apps)", "not a query"),
        ("WITH x AS (SELECT 1) DELETE FROM apps", "only reading is allowed"),
        ("SELECT 1; SELECT 2", "one statement"),
        ("SELECT 1 FROM apps WHERE id = :missing", "no value was given"),
        ("SELECT 1 FROM apps WHERE rowid > 0", "no rowid"),
        ("SELECT 1 FROM apps WHERE json_extract(name, '$.a')", "malformed JSON"),
        ("", "not a query"),
    ],
)
def test_a_bad_query_gets_one_line(busy, sql, message):
    result = cli("bisect", busy, sql)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert message in result.stderr


@pytest.mark.parametrize("number", [12, 13])
def test_processes_that_share_the_log_find_the_same(busy, monkeypatch, number):
    sql = f"SELECT 1 FROM containers WHERE id LIKE '%{number:06}' AND state = :state"
    parameters = {"state": StrEnum("State", {"wanted": "ACQUIRED"}).wanted, "unused": object()}
    alone = clew.open(busy).bisect(sql, parameters=parameters)
    monkeypatch.setattr(bisect, "STEPS_WORTH_A_PROCESS", 15)
    assert clew.open(busy).bisect(sql, parameters=parameters) == alone
    assert (alone is None) == (number == 13)


def test_a_worker_answers_only_for_the_log_that_its_parent_sees(busy):
    with clew.open(busy)._reading() as reader:
        task = bisect._Task(bytes(busy), reader.digest(), "SELECT 1 FROM apps", {}, (2, 9))
    with bisect._worker(task) as answer:
        assert answer() == 5
    with bisect._worker(task._replace(digest="of a shorter log")) as answer:
        assert answer() is None
