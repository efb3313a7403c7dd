"""Every example in the runbooks, and of `why` and `report`, runs on the demo, and prints what the page shows."""

import re
import shlex
from pathlib import Path

import pytest
from stores import cli

import clew

DOCS = Path(__file__).parents[2] / "docs"
PAGES = "".join((DOCS / f"{name}.md").read_text("utf-8") for name in ("runbooks", "explaining", "report"))
EXAMPLES = [
    example.partition("\n")[::2]
    for block in re.findall(r"```console\n(.*?)```", PAGES, re.S)
    for example in block.split("$ clew ")[1:]
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return clew.demo(tmp_path_factory.mktemp("runbooks") / "clew-demo").path.parent


@pytest.mark.parametrize(("command", "shown"), EXAMPLES, ids=[command.split("#")[0].strip() for command, _ in EXAMPLES])
def test_example(folder, monkeypatch, command, shown):
    monkeypatch.chdir(folder.parent if "clew-demo/" in command else folder)
    result = cli(*shlex.split(command, comments=True))
    assert result.exit_code == 0 and result.stdout, result.stderr
    pieces = (re.escape(" ".join(piece.split())) for piece in shown.split("…"))
    assert re.match(".*".join(pieces), " ".join(result.stdout.split())), result.stdout
