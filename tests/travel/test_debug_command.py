"""`clew debug`, scripted and at its prompt."""

import json
from pathlib import Path

import pytest
from prompt_toolkit.application import create_app_session
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document
from prompt_toolkit.input import create_pipe_input
from prompt_toolkit.output import DummyOutput
from stores import APP, busy_cluster, cli, record

import clew
from clew.cli.debugger.commands import COMMANDS, NAMES, Debugger
from clew.cli.debugger.prompt import DebuggerCompleter, typed_lines

PAGE = Path(__file__).parents[2] / "docs" / "debugging.md"


@pytest.fixture
def db(tmp_path):
    record(tmp_path / "busy.db", busy_cluster(6))
    return tmp_path / "busy.db"


def replies(db, script, *options):
    return [json.loads(line) for line in cli("debug", db, "--json", "-c", script, *options).stdout.splitlines()]


def test_a_script_on_stdin_equals_one_in_options(db):
    piped = cli("debug", db, input="\ufeff# a comment\r\nstep 8\r\n\r\nwatch root.used_mb; c\r\nq\r\nstep\r\n")
    given = cli("debug", db, "-c", "s 8", "-c", "w root.used_mb; continue")
    assert (piped.exit_code, piped.stdout) == (0, given.stdout)
    assert "Watch 1: root.used_mb = 1024 → 2048" in piped.stdout


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("stpe", "did you mean step?"),
        ("step nobody", "the log has no 'nobody'"),
        ("goto 25:99", "cannot read the time"),
        ("goto @99999", "there is no event 99999"),
        ("goto", "needs a time"),
        ("break container.stat", "did you mean container.state?"),
        ("break ->KILED", "did you mean KILLED?"),
        ("break", "needs an event type"),
        ("break SELECT nope FROM apps", "no such column"),
        ("watch root.used", "did you mean used_mb?"),
        ("watch used_mb", "as in root.used_mb"),
        ("watch yarn.nope", "never shows the property"),
        ("break killed", "did you mean KILLED?"),
        ("break app", "did you mean app.*?"),
        ("SELEC 1", "no command"),
        ("sql DELETE FROM apps", "only reading"),
        ("delete 7", "no breakpoint or watch 7"),
        ("apps --sate RUNNING", "--state"),
        ("next many", "not a number"),
        ("undo", "no move to undo"),
    ],
)
def test_a_mistake_gets_a_message_and_keeps_the_position(db, mistake, message):
    result = cli("debug", db, "--at", "@9", "--json", "-c", mistake, "-c", "where")
    error, stop = map(json.loads, result.stdout.splitlines())
    assert message in error["error"] in result.stderr
    assert (stop["seq"], result.exit_code) == (9, 1)


def test_tables_and_queries_show_the_current_position(db):
    script = (
        "containers --live; SELECT count(*) AS n, ';' AS t\n  FROM containers; print h1.used_mb; diff @9; p attempts"
    )
    containers, counted, used, diff, attempts = replies(db, script, "--at", "09:00:03")
    assert (len(containers), counted, used) == (2, [{"n": 2, "t": ";"}], {"value": 2048})
    assert (diff["events"], attempts[0]["app"]) == (1, APP)


def test_diff_takes_a_pasted_time_or_two_moments(db):
    pasted, two = replies(db, "diff 2026-03-02 09:00:02,000; diff @8 @10", "--at", "@10")
    assert pasted == two


def test_a_property_is_a_value(recorded):
    name = "yarn.scheduler.capacity.root.batch.capacity"
    stop, shown = replies(recorded("incidents/node-unhealthy").path, f"last {name}; print {name}", "--at", "end")
    assert (stop["watches"][0]["old"], float(shown["value"])) == (None, 25)


def test_focus_and_undo(db):
    stops = replies(db, "focus 1/2; step; step 2; focus; back; undo; undo")
    assert [stop.get("seq") for stop in stops] == [None, 10, 21, None, 20, 21, 10]


def test_text_from_users_stays_text(tmp_path):
    record(tmp_path / "s.db", [(0, "app.submitted", APP, {"name": "\x1b[2Jx", "user": "\x1b]0;y\x07"})])
    script = "watch 1.name; watch 1; step; list; print 1; print 1.user; history; diff start"
    result = cli("debug", tmp_path / "s.db", "-c", script)
    assert result.exit_code == 0
    assert not {"\x1b", "\x07"} & set(result.stdout)
    assert "[2Jx" in result.stdout


def test_every_command_has_help_and_is_in_the_manual(db):
    page, listed = PAGE.read_text(), cli("debug", db, "-c", "help").stdout
    for name in NAMES:
        assert name in listed
        assert f"`{name}" in page
        assert name in cli("debug", db, "-c", f"help {name}").stdout
    assert all(entry.run.__doc__ for entry in COMMANDS.values())


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("rev", ["reverse-continue"]),
        ("watch root.etl.used_", ["root.etl.used_mb", "root.etl.used_vcores", "root.etl.used_resources"]),
        ("b token.", ["token.expired"]),
        ("b RUNNING->LO", ["RUNNING->LOST"]),
        ("step; focus appl", [APP]),
        ("SELECT * FROM queue_user", ["queue_users"]),
        ("nonsense x", []),
    ],
)
def test_completion(db, typed, expected):
    completer = DebuggerCompleter(Debugger(clew.open(db), "start", False))
    assert [one.text for one in completer.get_completions(Document(typed), CompleteEvent())] == expected


def test_enter_repeats_only_a_move_and_the_history_is_kept(db, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    with create_pipe_input() as keys, create_app_session(keys, DummyOutput()):
        keys.send_text("step 2\r\rinfo\r\rhalf a line\x03\x04")
        assert list(typed_lines(Debugger(clew.open(db), "start", False))) == ["step 2", "step 2", "info"]
    assert "+step 2" in (tmp_path / "clew" / "debug_history").read_text()
