"""Makes stores for tests, and reads them back."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from click.testing import CliRunner

from clew.cli.main import clew as clew_command
from clew.replay.writing.recorder import recording
from clew.store.log import encode

RECORDINGS = Path(__file__).parent.parent / "recordings"
START_MS = 1772442000000  # 2026-03-02 09:00:00 UTC
APP = "application_1772442000000_0001"


def cli(*arguments, input=None):
    """Runs the command in this process. A traceback fails the test."""
    return CliRunner().invoke(clew_command, [str(part) for part in arguments], input=input, catch_exceptions=False)


def cli_json(*arguments):
    result = cli(*arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def rows_of(facts):
    """From (seconds, type, subject, data) to the stored form."""
    return encode(
        [(START_MS + round(at * 1000), 0, kind, subject, data, None, None) for at, kind, subject, data in facts]
    )


def record(path, facts, after=None, zone=None):
    with recording(path, "import", zone) as recorder:
        recorder.append(rows_of(facts), after=after)


def container(number):
    return f"container_1772442000000_0001_01_{number:06}"


def table(path, name):
    with closing(sqlite3.connect(path)) as connection:
        return sorted(connection.execute(f"SELECT * FROM {name}"), key=repr)


def event_types(store):
    return [row["type"] for row in store.sql("SELECT type FROM events ORDER BY step")]


def tamper(path, *statements):
    """Runs SQL as someone with write access could, triggers or not."""
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        triggers = connection.execute("SELECT name, tbl_name, sql FROM sqlite_master WHERE type = 'trigger'").fetchall()
        connection.execute("BEGIN")
        for statement in [*(f"DROP TRIGGER {name}" for name, _, _ in triggers), *statements]:
            connection.execute(statement)
        for _, target, sql in triggers:
            if connection.execute(f"PRAGMA table_info({target})").fetchall():
                connection.execute(sql)
        connection.execute("COMMIT")


def busy_cluster(containers=40, restart_at=None):
    """One application whose containers start a second apart and run for five."""
    facts = [
        (0, "rm.started", None, {}),
        (0, "node.registered", "h1:8041", {"memory_mb": 8192, "vcores": 8}),
        (0, "node.state", "h1:8041", {"old": "NEW", "new": "RUNNING"}),
        (0, "node.added", "h1:8041", {}),
        (1, "app.submitted", APP, {"user": "ana", "queue": "etl", "name": "load"}),
        (1, "app.state", APP, {"old": "NEW", "new": "NEW_SAVING"}),
        (1, "app.placed", APP, {"queue": "root.etl"}),
    ]
    size = {"node": "h1:8041", "memory_mb": 1024, "vcores": 1}
    for number in range(1, containers + 1):
        facts += [
            (number + 1, "container.state", container(number), {"old": "NEW", "new": "ALLOCATED", **size}),
            (number + 1.5, "container.state", container(number), {"old": "ALLOCATED", "new": "ACQUIRED"}),
            (number + 6, "container.state", container(number), {"old": "ACQUIRED", "new": "COMPLETED"}),
        ]
    if restart_at:
        facts.append((restart_at, "rm.started", None, {}))
    return sorted(facts, key=lambda fact: fact[0])
