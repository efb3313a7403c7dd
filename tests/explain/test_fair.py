"""`why` and `whatif` under the FairScheduler, on staged incidents."""

import json
from functools import cache

import pytest
from comparison import Recording, compare_cause
from stores import RECORDINGS

import clew

INCIDENTS = ["am-limit", "max-apps-user", "queue-max", "cluster-full", "preempted-min-share"]


def staged(name):
    recording = Recording(RECORDINGS / "fair" / name)
    questions = json.loads((RECORDINGS / "fair" / f"{name}.why.json").read_text())
    return recording, [question | {"at": recording.moment(question["at"])} for question in questions]


@pytest.fixture(scope="module")
def store_of(tmp_path_factory):
    @cache
    def made(name, source):
        recording, folder = staged(name)[0], tmp_path_factory.mktemp(source)
        store, start = clew.open(folder / "rm.db"), recording.commands[0]
        (folder / "fair.xml").write_text(start["fair_allocations"])
        (folder / "site").write_text("".join(f"{key}={value!s}\n" for key, value in start["conf"].items()))
        if source == "run":
            store.run(recording.scenario)
        else:
            conf = [folder / "fair.xml", folder / "site"] if source == "log and file" else []
            store.import_logs(f"{recording.stem}.log.gz", conf=conf)
        return store

    return made


@pytest.mark.sweep
@pytest.mark.parametrize("source", ["run", "log", "log and file"])
@pytest.mark.parametrize("name", INCIDENTS)
def test_the_staged_cause_is_named_or_suspected(store_of, name, source):
    questions = staged(name)[1]
    answers = [store_of(name, source).why(question["id"], at=question["at"]) for question in questions]
    for question, answer in zip(questions, answers, strict=True):
        compare_cause(question, answer, imported=source != "run")
        if answer["cause"] == "unknown" and question["cause"] != "none":
            assert question["cause"] in [suspect["cause"] for suspect in answer["suspects"]]
    if source != "log":
        assert answers[0]["cause"] == questions[0]["cause"]


@pytest.mark.parametrize(
    ("name", "figures"),
    [
        ("am-limit", "the AMs in root.finance hold 4096 MB of the 5530 MB allowed, and its own needs 2048 MB"),
        ("max-apps-user", "user ana already runs 1 application, and its maxRunningApps is 1"),
        ("queue-max", "root.etl holds 22528 MB of its maximum of 22528 MB"),
        ("preempted-min-share", "root.batch held 112640 MB against a fair share of 39322 MB"),
    ],
)
def test_the_figures_are_hadoops(store_of, name, figures):
    question = staged(name)[1][0]
    assert figures in store_of(name, "run").why(question["id"], at=question["at"])["summary"]


@pytest.mark.parametrize("name", INCIDENTS[:3])
def test_the_setting_that_why_suggests_ends_the_wait(store_of, name):
    question, store = staged(name)[1][0], store_of(name, "run")
    command = next(words for words in store.why(question["id"], at=question["at"])["next"] if words[0] == "whatif")
    result = store.whatif(dict([command[2].split("=", 1)]), repeats=1)
    app = next(row for row in result["apps"] if row["id"] == question["id"])
    assert app["baseline"]["waited_s"] == pytest.approx(app["actual"]["waited_s"], abs=5)
    assert app["whatif"]["waited_s"] < 10 < app["baseline"]["waited_s"]


def test_a_lone_application_is_served_once_an_update_has_seen_its_ask(tmp_path):
    """The first heartbeat after the submission comes before any update, and nothing else happens for a minute."""
    store, node = clew.open(tmp_path / "rm.db"), {"node": "a:1"}
    store.run(
        [
            {"op": "start", "fair_allocations": "<allocations/>"},
            {"op": "node.register", "memory_mb": 8192, "vcores": 8, **node},
            {"op": "app.submit", "app": "job", "user": "ana", "at": 2.1},
            *({"op": "node.heartbeat", "at": second + 0.2, **node} for second in range(2, 60)),
        ]
    )
    assert store.whatif(repeats=1)["apps"][0]["baseline"]["wait_s"] == 1.1
