"""A store holds one cluster."""

import re

import pytest
from logs import RM, imported, save

import clew

NINE_MS = 1772442000000


def log(host, born_s, *times_s, starts=True):
    """An RM that started `born_s` after nine, and at each time takes an application and runs it on its node."""
    cluster_ms, lines = NINE_MS + born_s * 1000, []
    if starts:
        lines.append((times_s[0], "ResourceManager: Transitioning to active state"))
    for at in times_s:
        size = "<memory:1024, vCores:1>"
        lines += [
            (at, f"rmapp.RMAppImpl: application_{cluster_ms}_{at + 1:04} State change from NEW to NEW_SAVING"),
            (
                at,
                f"scheduler.SchedulerNode: Assigned container container_{cluster_ms}_{at + 1:04}_01_000001 of capacity "
                f"{size} on host {host}:8041, which has 1 containers, {size} used and {size} available "
                "after allocation",
            ),
        ]
    return "".join(
        f"2026-03-02 {9 + at // 3600:02}:{at // 60 % 60:02}:{at % 60:02},000 INFO {RM}.{text}\n" for at, text in lines
    )


EAST = log("east", 0, 0, 600, 1200)


@pytest.mark.parametrize("west", [log("west", 300, 300, 310), log("west", -60, 5000, starts=False)])
def test_a_second_cluster_is_refused_and_both_are_named(tmp_path, west):
    with pytest.raises(clew.ClewError, match=r"two clusters.*east\.log.*east:8041.*west\.log.*west:8041"):
        clew.open(tmp_path / "a.db").import_logs(save(tmp_path, EAST, "east.log"), save(tmp_path, west, "west.log"))
    assert not (tmp_path / "a.db").exists()
    for first, second in [(EAST, west), (west, EAST)]:
        store = imported(tmp_path, first)
        digest = store.verify()["digest"]
        with pytest.raises(clew.ClewError, match=f"two clusters.*{re.escape(store.path.name)}"):
            store.import_logs(save(tmp_path, second))
        assert store.verify(digest)["ok"]


def test_so_are_two_in_one_file(tmp_path):
    with pytest.raises(clew.ClewError, match="two clusters"):
        imported(tmp_path, EAST + log("west", 300, 300, 310))


def test_so_is_a_reply_of_another_cluster(tmp_path):
    ms = NINE_MS + 300_000
    app = f'{{"id": "application_{ms}_0001", "state": "RUNNING", "startedTime": {ms}, "elapsedTime": 1000}}'
    reply = f'{{"clusterInfo": {{"id": {ms}, "startedOn": {ms}}}, "apps": {{"app": [{app}]}}}}'
    with pytest.raises(clew.ClewError, match="two clusters"):
        imported(tmp_path, EAST, reply)


def test_so_is_one_with_the_same_names_for_its_nodes(tmp_path):
    older, newer = log("h1", 0, 0, 1200, 1201, 1202), log("h1", 300, 300, 310)
    for calls in [([older, newer],), (older, newer), (newer, older)]:
        with pytest.raises(clew.ClewError, match=r"two clusters.*same names.*by 2026-03-02 09:05:00.*at .* 09:20:02"):
            imported(tmp_path, *calls)


ONE_CLUSTER = {
    "an id that the earlier RM gave out": [EAST, log("east", 1300, 1300) + log("east", 0, 3000, starts=False)],
    "a restart with new nodes": [EAST, log("west", 1260, 1260, 1300)],
    "an HA pair whose clocks differ": [EAST, log("east", 1100, 1100, 1300)],
    "a failover and back": [log("east", 0, 0, 60) + log("east", 900, 900), log("east", 300, 300, 600)],
    "new nodes twice, the middle last": [EAST, log("north", 3000, 3000, 3100), log("west", 1500, 1500, 1600)],
    "grep for two nodes": [EAST, log("west", 0, 300, 900, starts=False)],
}


@pytest.mark.parametrize("logs", ONE_CLUSTER.values(), ids=ONE_CLUSTER)
def test_one_cluster_stays_one(tmp_path, logs):
    apps = "".join(logs).count("NEW_SAVING")
    assert len(imported(tmp_path, logs).apps()) == len(imported(tmp_path, *logs).apps()) == apps
