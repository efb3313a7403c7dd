"""A short cut is taken only where the query's text proves it safe."""

import pytest

from clew.replay.sql.clauses import filter_of, is_monotone, only_id


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT * FROM queues WHERE am_limit_mb > 1 ORDER BY 2 LIMIT 1", True),
        ("SELECT 1 FROM apps JOIN queues ON queue = queues.id WHERE name IN ('left', 'select') -- having", True),
        ("SELECT 1 FROM apps GROUP BY user HAVING count(*) < 2", False),
        ("SELECT 1 FROM apps Left JOIN queues ON queue = queues.id", False),
        ("SELECT 1 FROM apps WHERE (SELECT count(*) FROM nodes) = 0", False),
        ("SELECT 1 FROM apps WHERE ('a', 'b', NULL) NOT IN settings", False),
        ("SELECT 1 FROM apps WHERE name = '--' EXCEPT SELECT 1 FROM nodes", False),
        ("SELECT 1 FROM apps LIMIT 2, 1", False),
    ],
)
def test_monotone(sql, expected):
    assert is_monotone(sql) == expected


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
def test_only_id(rest, expected):
    found = filter_of(f"SELECT 1 FROM {rest}")
    assert (found and only_id(found.where, {"q": "root.q"})) == expected
