import json

import pytest
from folding import read_gzip
from stores import RECORDINGS, cli

import clew

CS = "yarn.scheduler.capacity."
GPU = "yarn.io/gpu"
FIRST = "application_1772442000000_0001"


def stored(tmp_path, how, name):
    source = RECORDINGS / f"{name}.{'jsonl' if how == 'run' else 'log'}.gz"
    result = cli(how, tmp_path / f"{how}.db", source, *(["--tz", "UTC"] if how == "import" else []))
    assert result.exit_code == 0, result.output
    return clew.open(tmp_path / f"{how}.db")


def test_a_wait_for_a_gpu_names_those_who_hold_them(tmp_path):
    store = stored(tmp_path, "run", "settings/gpus-absolute")
    answer = store.why(FIRST)
    assert answer["cause"] == "cluster-full"
    assert f"the cluster has 0 of its 6 {GPU} free" in answer["summary"]
    assert [holder["resources"] for holder in answer["holders"]] == [{GPU: 3}, {GPU: 3}]
    assert f"5 {GPU} is more than the maximum allocation of 4" in store.why(FIRST, at="09:00:15")["summary"]


def test_a_log_does_not_promise_a_gpu_when_all_are_taken(tmp_path):
    answer = stored(tmp_path, "import", "settings/gpus-absolute").why(FIRST)
    assert answer["cause"] == "unknown"
    assert GPU in answer["summary"]


def test_polls_give_the_same_gpus_as_the_run(tmp_path):
    for reply in json.loads(read_gzip(RECORDINGS / "rest/gpus-absolute.json.gz"))["replies"]:
        if (name := reply["path"].removeprefix("/ws/v1/cluster/")).isalpha():
            (tmp_path / f"{name}.json").write_text(json.dumps(reply["body"]))
    assert cli("import", tmp_path / "polls.db", *sorted(tmp_path.glob("*.json"))).exit_code == 0
    polled, run = clew.open(tmp_path / "polls.db"), stored(tmp_path, "run", "settings/gpus-absolute")
    for table, columns in (("nodes", "resources, used_resources"), ("queues", "used_resources")):
        query = f"SELECT id, {columns} FROM {table} ORDER BY id"
        assert polled.sql(query) == run.sql(query)
    assert f"the cluster has 0 of its 6 {GPU} free" in polled.why(FIRST)["summary"]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "hour"), [("auto-queues-1", 9), ("auto-queues-2", 18)])
def test_a_log_gives_created_queues_the_shares_that_they_had(tmp_path, name, hour):
    run, log = (stored(tmp_path, how, f"workloads/auto-queues/{name}") for how in ("run", "import"))
    for at in (f"{hour:02}:58:20", f"{hour:02}:59:50", *(f"{hour + 1}:{rest}" for rest in ("00:40", "01:20", "01:58"))):
        query = "SELECT id, guaranteed_mb, max_mb FROM queues WHERE id LIKE 'root.%.%' ORDER BY id"
        assert log.sql(query, at=at) == run.sql(query, at=at), at
    assert any(row["guaranteed_mb"] for row in log.sql(query, at=f"{hour:02}:59:50"))


@pytest.mark.parametrize("how", ["run", "import"])
def test_a_leaf_without_capacity_is_explained_by_its_template(tmp_path, how):
    answer = stored(tmp_path, how, "workloads/auto-queues/auto-queues-1").why(
        "application_1788256680000_0014", at="10:00"
    )
    assert "root.users.j_dot_doe has a capacity of 0, and not its template's" in str(answer["reasons"])
    assert f"{CS}root.users.leaf-queue-template.capacity to 20" in str(answer["remedies"])
