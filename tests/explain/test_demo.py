import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from stores import cli

import clew


def suggestions(screen):
    lines = [shlex.split(line) for line in screen.splitlines() if line.lstrip().startswith("clew ")]
    return [words[1:] for words in lines if words[1] != "serve"]


@pytest.mark.parametrize("story", [[], ["resize"]])
@pytest.mark.slow
def test_every_suggested_command_works(tmp_path, monkeypatch, story):
    monkeypatch.chdir(tmp_path)
    commands = suggestions(cli("demo", *story).stdout)
    assert len(commands) >= 3
    assert [words for words in commands if cli(*words).exit_code] == []


def test_a_second_demo_leaves_the_first_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mine = tmp_path / "clew-demo" / "night.db"
    mine.parent.mkdir()
    mine.write_text("mine")
    assert "clew-demo-2/night.db" in cli("demo").stdout
    assert mine.read_text() == "mine"


@pytest.mark.slow
def test_the_night_is_the_same_from_its_log_and_from_its_scenario(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("demo")
    clew.open("run.db").run(Path(__file__).with_name("demo.jsonl.gz"))
    for path in ("clew-demo/night.db", "run.db"):
        findings = clew.open(path).report()["findings"]
        assert [one["kind"] for one in findings] == ["node-unhealthy", "long-wait", "app-failed"]
        assert clew.open(path).why("daily-revenue", "03:12")["cause"] == "am-limit"


@pytest.mark.slow
def test_commands_work_as_printed_where_clew_is_not_on_the_path(tmp_path):
    options = {"cwd": tmp_path, "env": os.environ | {"PATH": str(tmp_path)}, "capture_output": True, "text": True}
    screen = subprocess.run([sys.executable, "-m", "clew", "demo"], check=True, **options).stdout
    typed = next(line for line in screen.splitlines() if "daily-revenue" in line)
    assert ": am-limit" in subprocess.run(shlex.split(typed), check=True, **options).stdout
