import json

import pytest
from stores import RECORDINGS, busy_cluster, cli, cli_json, record

import clew

AT = "@1500"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path = tmp_path_factory.mktemp("lists") / "a.db"
    cli("run", path, RECORDINGS / "workloads" / "faults" / "faults-1.jsonl.gz")
    return clew.open(path)


def test_the_command_and_the_call_agree(store):
    tables = store.state(at=AT).as_dict()
    assert cli_json("state", store.path, "--at", AT) == json.loads(json.dumps(tables))
    for name in ("queues", "nodes", "apps", "containers", "attributes"):
        assert cli_json(name, store.path, "--at", AT) == getattr(store, name)(AT) == tables[name]


def test_filters(store):
    tables = store.state(AT).as_dict()
    owners = {app["id"]: app for app in tables["apps"]}
    wanted = [
        row
        for row in tables["containers"]
        if row["state"] in ("RUNNING", "COMPLETED")
        and owners[row["app"]]["queue"].startswith("root.ml.")
        and owners[row["app"]]["user"] == "hive"
        and row["node"].startswith("dn5.")
    ]
    flags = ["--state", "running,COMPLETED", "--queue", "ml", "--user", "hive", "--node", "dn5"]
    assert cli_json("containers", store.path, "--at", AT, *flags) == wanted != []
    assert [row["id"] for row in store.queues(AT, queue="ml")] == ["root.ml", "root.ml.ml-day", "root.ml.ml-night"]
    assert [row["id"] for row in store.nodes(AT, state="LOST")] == ["dn4.example.com:8041"]
    assert len(store.nodes(AT, live=True)) == len(tables["nodes"]) - 1
    assert store.containers(AT, app="3") == store.containers(AT, app="job3") != []
    assert {row["user"] for row in store.apps(AT, user="bo")} == {"bo"}


@pytest.mark.parametrize("flag", ["--state", "--queue", "--user", "--node", "--app", "--at"])
def test_a_misspelt_filter_is_refused(store, flag):
    result = cli("containers", store.path, flag, "nonesuch")
    assert (result.exit_code, result.stdout, len(result.stderr.splitlines())) == (1, "", 1)
    assert "nonesuch" in result.stderr.lower()


def test_the_tree_and_the_overview(store):
    lines = cli("queues", store.path, "--at", AT).stdout.splitlines()
    assert [line[:14].rstrip() for line in lines[1:]] == [
        *("root", "├─ adhoc", "├─ etl", "└─ ml", "   ├─ ml-day", "   └─ ml-night")
    ]
    overview = cli("state", store.path, "--at", AT).stdout
    assert "1 LOST" in overview and "Nodes in trouble (1)" in overview and len(overview.splitlines()) <= 40


def test_the_terminal_shows_the_stores_zone_and_json_shows_utc(tmp_path):
    record(tmp_path / "a.db", busy_cluster(), zone="Asia/Tokyo")
    assert "2026-03-02 18:00:01.000" in cli("apps", tmp_path / "a.db", "--at", "18:00:01").stdout
    assert cli_json("apps", tmp_path / "a.db")[0]["submitted"] == "2026-03-02 09:00:01.000"
    assert "   ?" in cli("apps", tmp_path / "a.db").stdout
