"""What a tired operator types."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from stores import busy_cluster, cli, cli_json, record

import clew


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("slips")
    record(path / "a.db", busy_cluster())
    (path / "rm.log").write_text("2026-03-02 09:00:00,000 INFO org.apache.hadoop.conf.Configuration: found\n")
    return path


@pytest.fixture(autouse=True)
def inside(folder, monkeypatch):
    monkeypatch.chdir(folder)


def contents():
    return {path.name: path.read_bytes() for path in Path.cwd().iterdir()}


@pytest.mark.parametrize(
    ("typed", "named"),
    [
        ("import rm.log a.db", "the store comes first"),
        ("import rm.log new.db", "the store comes first"),
        ("import rm.log new.db --follow", "the store comes first"),
        ("run rm.log new.db", "the store comes first"),
        ("audit kills", "kills"),
        ("state ~nobody-at-all/a.db", "~nobody-at-all/a.db"),
        ("report a.db --html ~nobody-at-all/a.html", "~nobody-at-all/a.html"),
        ("report a.db --html .", "directory"),
        ("export a.db rm.log", "rm.log"),
        ("verify a.db --digest f34959", "not a digest"),
        ("verify a.db --grown", "needs the --digest"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(typed, named):
    before = contents()
    result = cli(*shlex.split(typed))
    assert (result.exit_code, result.stdout, len(result.stderr.splitlines())) == (1, "", 1)
    assert named in result.stderr
    assert contents() == before


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("reprot a.db", "Did you mean 'report'?"),
        ("a.db report", "`clew report DB`"),
        ("help", "Use --help"),
        ("diff a.db b.db", "--against b.db"),
    ],
)
def test_wrong_usage_gets_advice(typed, advice):
    result = cli(*shlex.split(typed))
    assert result.exit_code == 2 and advice in result.stderr


@pytest.mark.parametrize(
    ("pasted", "meant"),
    [
        ("containers a.db --at 2026-03-02 09:00:05,250", "containers a.db --at 09:00:05.250"),
        ("containers a.db --at=26/03/02 09:00:05", "containers a.db --at 09:00:05"),
        ("diff a.db 2026-03-02 09:00:05", "diff a.db 09:00:05"),
        ("diff a.db 2026-03-02 09:00:05 2026-03-02 09:00:09", "diff a.db 09:00:05 09:00:09"),
    ],
)
def test_a_timestamp_needs_no_quotes(pasted, meant):
    assert cli_json(*pasted.split()) == cli_json(*meant.split())


def test_a_moment_outside_the_log_is_noted_when_writing_files(tmp_path):
    assert "before the log starts" in cli("export", "a.db", "--at", "08:00").stderr
    assert "after the log ends" in cli("report", "a.db", "--to", "10:00", "--html", tmp_path / "a.html").stderr


def test_an_audits_sql_comes_as_json_too():
    (audit,) = cli_json("audit", "a.db", "kills", "--sql")
    assert audit["sql"] == cli("audit", "a.db", "kills", "--sql").stdout


def complaints_on_writing_to(stdout):
    buffered = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    words = [sys.executable, "-m", "clew", "nodes", "a.db", "--csv"]
    return subprocess.run(words, stdout=stdout, stderr=subprocess.PIPE, env=buffered, text=True, check=False).stderr


def test_a_closed_pipe_is_met_in_silence():
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w") as pipe:
        assert complaints_on_writing_to(pipe) == ""


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_gets_one_line():
    with Path("/dev/full").open("w") as full:
        assert complaints_on_writing_to(full) == "Error: No space left on device\n"


def test_the_demos_call_overwrites_nothing(tmp_path):
    store = clew.demo(tmp_path / "new")
    assert store.why("daily-revenue", at="03:12")["cause"] == "am-limit"
    with pytest.raises(clew.ClewError, match="exists already"):
        clew.demo(tmp_path / "new")
    with pytest.raises(clew.ClewError, match=r"the nearest are dn0\d:8041, dn0"):
        store.whatif(drop_nodes="model")
