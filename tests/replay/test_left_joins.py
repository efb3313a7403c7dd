"""`LEFT JOIN events` is rewritten to use the indexes, and must give what SQLite gives for the query as typed."""

import pytest
from stores import busy_cluster, record

from clew import ClewError
from clew.replay.as_of import rows_as_of, tables_as_of
from clew.replay.sql.left_joins import by_index

REWRITTEN = [
    "SELECT * FROM apps a LEFT JOIN events e ON e.subject = a.id",
    "SELECT id, seq, data FROM containers left outer join events on (id = subject AND type = :type);",
    'SELECT id, e.* FROM nodes LEFT JOIN "events" AS e ON e.subject = id AND e.type = "e".type AND 0 -- none',
    "SELECT a.seq, b.type FROM events a LEFT JOIN events b ON b.seq = a.seq + 9 /* ) */ WHERE a.type IN ('x', :type)",
    """SELECT c.id, x.time, y.step, n.host FROM containers c LEFT JOIN events x ON x.subject = c.id AND x.type <> ','
    LEFT JOIN events y ON y.subject = c.app AND y.seq IN (SELECT max(seq) FROM log WHERE subject = c.app), nodes n""",
    "SELECT * FROM (SELECT id, count(seq) FROM apps LEFT JOIN events ON subject = id) UNION SELECT 'é', 0",
    "SELECT id FROM apps LEFT JOIN events e ON e.subject = id AND e.type = 'none' WHERE e.seq IS NULL",
]
KEPT = [
    "SELECT id, seq FROM apps LEFT JOIN events ON time = submitted",
    "SELECT id, seq FROM apps LEFT JOIN events ON subject = id OR seq = 1",
    "WITH events AS (SELECT 1 AS seq) SELECT id, seq FROM apps LEFT JOIN events ON seq = 1",
    "SELECT (SELECT count(*) FROM apps LEFT JOIN events ON subject = id)",
]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path = tmp_path_factory.mktemp("joins") / "a.db"
    record(path, busy_cluster())
    return path


@pytest.mark.parametrize("at", [None, "@20"])
@pytest.mark.parametrize("sql", REWRITTEN + KEPT)
def test_the_rows_and_columns_are_those_of_the_query_as_typed(store, sql, at):
    with tables_as_of(store, at) as (reader, _):
        cursor = reader.connection.execute(sql, {"type": "app.state"})
        names, expected = [column[0] for column in cursor.description], cursor.fetchall()
    rows = rows_as_of(store, sql, at, {"type": "app.state"})
    assert expected
    assert sorted((tuple(row.values()) for row in rows), key=repr) == sorted(expected, key=repr)
    assert [name.partition(":")[0] for name in rows[0]] == names


@pytest.mark.parametrize("sql", REWRITTEN)
def test_the_log_is_not_copied(store, sql):
    with tables_as_of(store, None) as (reader, _):
        quick = by_index(sql, list(reader.rows("SELECT * FROM events LIMIT 1")[0]))
        plan = reader.connection.execute(f"EXPLAIN QUERY PLAN {quick}", {"type": ""}).fetchall()
    assert quick != sql
    assert not [step for *_, step in plan if step.startswith("MATERIALIZE")]


def test_a_fault_is_reported_as_typed(store):
    with pytest.raises(ClewError, match="ambiguous column name: type"):
        rows_as_of(store, "SELECT 1 FROM apps LEFT JOIN events ON subject = id AND type = 'x'", None, None)
