"""A short cut is taken only where the query's text proves it safe."""

import pytest

from clew.replay.sql.dependencies import condition, value


@pytest.fixture
def reader(recorded):
    with recorded("revived", "log")._reading() as reader:
        yield reader


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT * FROM queues WHERE am_limit_mb > 1 ORDER BY 2 LIMIT 1", True),
        ("SELECT 1 FROM apps JOIN queues ON queue = queues.id WHERE name IN ('a', 'select') -- with", True),
        ("SELECT 1 FROM events WHERE type = 'rm.started'", True),
        ("WITH events AS (SELECT count(*) AS n FROM apps) SELECT 1 FROM events WHERE n = 0", False),
        ("SELECT 1 FROM apps GROUP BY user HAVING count(*) < 2", False),
        ("SELECT 1 FROM apps Left JOIN queues ON queue = queues.id", False),
        ("SELECT 1 FROM apps WHERE (SELECT count(*) FROM nodes) = 0", False),
        ("SELECT 1 FROM apps WHERE ('a', 'b', NULL) NOT IN settings", False),
        ("SELECT 1 FROM apps WHERE name = '--' EXCEPT SELECT 1 FROM nodes", False),
        ("SELECT 1 FROM apps LIMIT 2, 1", False),
    ],
)
def test_monotone(reader, sql, expected):
    assert condition(reader, sql).monotone == expected


@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        ("queues WHERE id = 'root.A'", "root.A"),
        ("queues q where (used_mb > 1 OR max_mb > 1) AND q.id=:q ORDER BY 1", "root.q"),
        ("queues WHERE id = 'a' OR used_mb > 1", None),
        ("queues WHERE NOT id = 'a'", None),
        ("queues WHERE NOT (1 AND id = 'a' AND 1)", None),
        ("queues WHERE id = 'a' COLLATE NOCASE", None),
        ("queues WHERE id = 'a' || 'b'", None),
        ("queues WHERE 0 BETWEEN 0 AND id = 'a'", None),
        ("queues WHERE parent = ' and id = ''a'' and '", None),
        ("queues a, queues b WHERE a.id = 'a'", None),
        ("queues WHERE id = 'a' UNION SELECT 1 FROM queues", None),
    ],
)
def test_only_id(reader, rest, expected):
    assert value(reader, f"SELECT 1 FROM {rest}", {"q": "root.q"}).only_id == expected


@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        (
            "events e WHERE data ->> 'new' IN ('A', ') limit') GROUP BY type",
            "events e WHERE data ->> 'new' IN ('A', ') limit')",
        ),
        ("log WHERE type = :q -- why not", "log WHERE type = :q -- why not"),
        ("events a, events b WHERE a.seq = b.cause", None),
        ("events WHERE seq = (SELECT max(seq) FROM log)", None),
        ("transitions WHERE new_state = 'LOST'", None),
    ],
)
def test_log_filter(reader, rest, expected):
    assert value(reader, f"SELECT 1 IS DISTINCT FROM count(*) FROM {rest}", {"q": "x"}).log_filter == expected
