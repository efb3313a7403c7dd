import _thread
import csv
import io
import sqlite3
import threading

import pytest
from stores import APP, busy_cluster, cli, cli_json, record

import clew
from clew.replay.sql import queries

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "
HOSTILE = "=cmd|' /C calc'!A0\x1b]0;owned\x07\x9b2J"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path = tmp_path_factory.mktemp("sql") / "a.db"
    record(path, [*busy_cluster(), (50, "app.submitted", APP, {"name": HOSTILE})])
    return clew.open(path)


@pytest.mark.parametrize("at", [None, "@9"])
@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM main.containers",
        "INSERT INTO main.log_types SELECT * FROM log_types",
        "WITH x AS (SELECT 1) UPDATE main.apps SET user = 'x' RETURNING id",
        "DROP TRIGGER seals_no_delete",
        "CREATE TEMP TABLE t (a)",
        "ATTACH '{folder}/other.db' AS other",
        "VACUUM INTO '{folder}/copy.db'",
        "PRAGMA user_version = 7",
        "PRAGMA writable_schema = ON",
        "PRAGMA wal_checkpoint",
        "UPDATE sqlite_master SET sql = ''",
        "COMMIT",
        "ANALYZE",
        "SELECT load_extension('x')",
    ],
)
def test_only_reading_is_allowed(store, statement, at):
    before = store.path.read_bytes()
    with pytest.raises(clew.ClewError, match="only reading is allowed"):
        store.sql(statement.format(folder=store.path.parent), at)
    assert store.path.read_bytes() == before
    assert list(store.path.parent.iterdir()) == [store.path]


def test_json_functions_schema_pragmas_and_repeated_names_work(store):
    assert store.sql("SELECT a.value, b.value FROM json_each('[1]') a, json_each('[2]') b") == [
        {"value": 1, "value:2": 2}
    ]
    assert store.sql("PRAGMA table_info(apps)")[0]["name"] == "id"
    assert cli_json("sql", store.path, "SELECT x'00ff' AS b, 1e999 AS f") == [{"b": "00ff", "f": "inf"}]


def test_parameters_stay_values(store):
    sql = "SELECT count(*) AS n FROM apps WHERE user = :user AND length(id) > :least"
    assert cli_json("sql", store.path, sql, "-p", "user", "ana", "-p", "least", "5") == [{"n": 1}]
    assert cli_json("sql", store.path, sql, "-p", "user", "' OR ''='", "-p", "least", "5") == [{"n": 0}]


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        ("SELEC 1", "syntax error"),
        ("SELECT * FROM app", "no such table"),
        ("SELECT :a", ":a"),
        ("-- nothing", "no query"),
    ],
)
def test_wrong_sql_gets_one_line(store, sql, words):
    result = cli("sql", store.path, sql)
    assert (result.exit_code, len(result.stderr.splitlines())) == (1, 1)
    assert words in result.stderr


def test_a_runaway_query_hits_the_limit(store):
    with pytest.raises(clew.ClewError, match=r"time limit of 0\.05 s"):
        store.sql(ENDLESS + "SELECT count(*) FROM n", timeout_s=0.05)


def test_ctrl_c_stops_a_query(store):
    sqlite3.enable_callback_tracebacks(False)  # Importing Datasette turns them on.
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.2, _thread.interrupt_main).start()
        store.sql(ENDLESS + "SELECT count(*) FROM n")


def test_rows_stream(store):
    with store._reading() as reader, queries.query(reader, ENDLESS + "SELECT i FROM n", None, None) as (_, rows):
        assert [next(rows), next(rows)] == [(1,), (2,)]


@pytest.mark.parametrize("command", [["apps"], ["sql", "SELECT name, -5 AS n FROM apps"]])
def test_users_text_stays_text(store, command):
    arguments = [command[0], store.path, *command[1:]]
    for flags in ([], ["--csv"], ["--json"]):
        assert not set("\x1b\x07\x9b") & set(cli(*arguments, *flags).stdout)
    row = next(csv.DictReader(io.StringIO(cli(*arguments, "--csv").stdout)))
    assert row["name"].startswith("'=cmd") and row.get("n", "-5") == "-5"
    assert cli_json(*arguments)[0]["name"] == HOSTILE
