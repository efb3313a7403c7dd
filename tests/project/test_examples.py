"""Every `console` example in the README and the manual runs in the demo's folder, and prints what the page shows.

`…` stands for any text, and an example that shows no output must only succeed.
"""

import json
import re
import shlex
from pathlib import Path
from urllib.request import urlopen

import pytest
from serving import serving
from stores import cli

import clew

ROOT = Path(__file__).parents[2]
PAGES = {page.name: page.read_text("utf-8") for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.S)


def examples(program):
    for page, text in PAGES.items():
        for typed, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks(text, "console")), re.M):
            name, *words = shlex.split(typed, comments=True)
            if name == program:
                is_slow = words[0] == "tune" or (words[0] == "whatif" and "--repeats" not in words)
                marks = [pytest.mark.slow] if is_slow else []
                yield pytest.param(words, shown, id=f"{page}: {' '.join(words)}", marks=marks)


def assert_begins_with(printed, shown):
    pieces = (re.escape(" ".join(piece.split())) for piece in shown.split("…"))
    assert re.match(".*".join(pieces), " ".join(printed.split())), printed


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = clew.demo(tmp_path_factory.mktemp("examples") / "clew-demo").path.parent
    (folder / "job.yaml").write_text(blocks(PAGES["built-in-rm.md"], "yaml")[0], "utf-8")
    return folder


@pytest.fixture(autouse=True)
def in_the_demo(demo, monkeypatch):
    monkeypatch.chdir(demo)


@pytest.mark.parametrize(("words", "shown"), list(examples("clew")))
def test_a_command(words, shown):
    script = re.findall(r"^\(clew\) (.*)", shown, re.M)
    result = cli(*words, input="\n".join(script))
    assert result.exit_code == 0 and result.output, result.output
    assert_begins_with(result.stdout, re.sub(r"(?m)^\(clew\) .*", "", shown))


@pytest.mark.parametrize(("words", "shown"), list(examples("curl")))
def test_a_request(demo, words, shown):
    with serving(demo / "night.db") as url, urlopen(words[-1].replace("http://127.0.0.1:8188/", url)) as reply:
        assert_begins_with(reply.read().decode(), shown)


def test_the_cursor():
    example = {}
    exec(blocks(PAGES["debugging.md"], "python")[0], example)
    assert example["cursor"].stop["type"] == "node.reported"


@pytest.mark.slow
def test_results_have_the_keys_that_the_reference_names():
    store, rotated = clew.open("night.db"), clew.open("rotated.db")
    Path("rotated.log").write_text("".join(Path("resourcemanager.log").read_text().splitlines(True)[1200:]))
    change = {"root.reports.maximum-am-resource-percent": "0.3"}
    results = {
        "import": rotated.import_logs("rotated.log"),
        "why": [store.why("daily-revenue", "03:12"), store.why("root.reports"), rotated.why("1", "03:10")],
        "report": store.report(),
        "whatif": store.whatif(change, scale={"root.reports": 1.5}, repeats=1),
        "usage": store.usage(),
        "capacity": store.capacity(),
    }
    sections = dict(re.findall(r"^## (\w+)\n([^#]*)", (ROOT / "docs/reference/json.md").read_text("utf-8"), re.M))
    for command, result in results.items():
        rows = re.findall(r"^\| (?!`usual`).*", sections[command], re.M)  # No job of the demo has an earlier run.
        named = set(re.findall(r"`(\w+)`", "".join(rows)))
        assert named and not named - set(re.findall(r'"(\w+)":', json.dumps(result))), command
