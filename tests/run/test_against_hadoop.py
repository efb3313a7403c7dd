"""Whole runs, through the store, against what Hadoop 3.5.0 did."""

import pytest
from comparison import DifferenceError, Recording, compare_run, recordings
from deciding import first_difference
from stores import RECORDINGS

import clew

SETTINGS = recordings(RECORDINGS / "settings")
STORED = [
    "cases/increase-token-expires",
    "incidents/preempted",
    "incidents/rm-restart",
    "settings/queues-added-and-removed",
]


@pytest.mark.sweep
@pytest.mark.parametrize("recording", SETTINGS, ids=lambda recording: recording.stem.name)
def test_settings_have_the_effects_that_they_have_in_hadoop(recording):
    assert first_difference(recording.stem) is None


@pytest.mark.sweep
@pytest.mark.parametrize("name", STORED)
def test_the_store_shows_what_hadoop_held(tmp_path, name):
    recording, store = Recording(RECORDINGS / name), clew.open(tmp_path / "run.db")
    assert compare_run(recording, store.run(recording.scenario), store, samples=30) == f"{len(recording.truth)} steps"


def test_the_comparison_notices_a_wrong_state_and_a_wrong_reply(tmp_path):
    recording, store = Recording(RECORDINGS / STORED[0]), clew.open(tmp_path / "run.db")
    commands = [*recording.commands]
    commands[1] = commands[1] | {"vcores": 99}
    replies = store.run(commands)
    with pytest.raises(DifferenceError, match=r"line 2 of .*vcores is 99"):
        compare_run(recording, replies, store, samples=99)
    with pytest.raises(DifferenceError, match=r"line 1 of .*reply\.action is RESYNC"):
        compare_run(recording, [{"action": "RESYNC"}, *replies[1:]], store, samples=99)
