"""Runs the narrated files beside this one. README.md there gives their form."""

import os
import re
import shlex
from pathlib import Path
from textwrap import indent

import pytest
from click.testing import CliRunner

from clew.cli.main import clew

STEP = re.compile(r"^(    \$ clew (?P<arguments>.*)\n(?P<file>(?:    >.*\n)*))(?:\n*    (?!\$ ).*\n)*", re.MULTILINE)


def with_its_output(step):
    arguments = shlex.split(step["arguments"])
    if step["file"]:
        Path(arguments[-1]).write_text(re.sub(r"(?m)^    > ?", "", step["file"]), "utf-8")
    result = CliRunner().invoke(clew, arguments, prog_name="clew", catch_exceptions=False)
    lines = [line.rstrip() for line in result.output.rstrip().splitlines()]
    if result.exit_code:
        lines.append(f"[exit {result.exit_code}]")
    return step[1] + indent("".join(f"{line}\n" for line in lines), "    ")


@pytest.mark.parametrize("path", sorted(Path(__file__).parent.glob("*.txt")), ids=lambda path: path.stem)
def test_scenario(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "116")
    expected = path.read_text("utf-8")
    actual, steps = STEP.subn(with_its_output, expected)
    assert steps == expected.count("$ clew") > 0, "a step is `$ clew …`, indented by four spaces"
    if os.environ.get("REWRITE"):
        path.write_text(actual, "utf-8")
    else:
        assert actual == expected
