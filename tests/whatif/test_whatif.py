import json

import pytest
from stores import RECORDINGS, cli, cli_json

import clew

CS = "yarn.scheduler.capacity."
WAITER = "application_1767483971000_0005"
ONE_QUEUE = {"root.queues": "default", "root.default.capacity": 100}


def imported(folder, stem):
    store = clew.open(folder / "log.db")
    store.import_logs(RECORDINGS / f"{stem}.log.gz")
    return store


def conf_file(folder, properties):
    entries = "".join(f"<property><name>{CS}{k}</name><value>{v}</value></property>" for k, v in properties.items())
    (folder / "capacity-scheduler.xml").write_text(f"<configuration>{entries}</configuration>")
    return folder / "capacity-scheduler.xml"


def row_of(result, app):
    return next(row for row in result["apps"] if row["id"] == app)


@pytest.fixture(scope="module")
def am_limit(tmp_path_factory):
    return imported(tmp_path_factory.mktemp("am-limit"), "incidents/am-limit")


@pytest.fixture(scope="module")
def starved(tmp_path_factory):
    """One node with room for an AM and one of its four 20-second tasks at a time. Gives the run's store."""
    store = clew.open(tmp_path_factory.mktemp("starved") / "run.db")
    lines = [
        {"op": "start", "time": "2026-03-02T09:00:00Z"},
        {"op": "node.register", "node": "a:1", "memory_mb": 2048, "vcores": 8},
        {"op": "app.submit", "app": "job", "user": "ana"},
        {"op": "node.heartbeat", "node": "a:1"},
        {"op": "am.launch", "app": "job"},
        {"op": "am.register", "app": "job"},
        {"op": "am.allocate", "app": "job", "ask": [{"count": 4}]},
        {"op": "node.heartbeat", "node": "a:1", "started": ["job/1"]},
    ]
    for number in range(2, 6):
        lines += [
            {"op": "am.allocate", "app": "job"},
            {"op": "node.heartbeat", "node": "a:1", "started": [f"job/{number}"]},
            *[{"op": "node.heartbeat", "node": "a:1"}] * 18,
            {"op": "node.heartbeat", "node": "a:1", "completed": [{"container": f"job/{number}"}]},
        ]
    lines += [
        {"op": "am.finish", "app": "job"},
        {"op": "node.heartbeat", "node": "a:1", "completed": [{"container": "job/1"}]},
    ]
    (scenario := store.path.with_name("starved.jsonl")).write_text("".join(json.dumps(line) + "\n" for line in lines))
    store.run(scenario)
    return store


@pytest.mark.parametrize("name", ["root.stream.maximum-am-resource-percent", "maximum-am-resource-percent"])
def test_a_higher_am_limit_removes_the_wait_that_a_log_shows(am_limit, name):
    row = row_of(cli_json("whatif", am_limit.path, "--set", f"{CS}{name}=0.5", "--repeats", 1), WAITER)
    assert row["actual"]["wait_s"] == pytest.approx(249.47)
    assert row["baseline"]["wait_s"] == pytest.approx(249.47, rel=0.01)
    assert row["whatif"]["wait_s"] < 2


@pytest.mark.slow
def test_the_screen_names_who_gains_and_the_baselines_error(am_limit):
    text = cli("whatif", am_limit.path, "--set", f"{CS}root.stream.maximum-am-resource-percent=0.5").stdout
    assert "Better off: 1. Worse off: 0." in text
    assert "misses real waits by" in text
    assert WAITER in text.partition("Better off\n")[2]


def test_the_result_is_a_store_that_verifies_and_explains(am_limit, tmp_path):
    am_limit.whatif({f"{CS}root.stream.maximum-am-resource-percent": 0.1}, out=tmp_path / "out.db", repeats=1)
    out = clew.open(tmp_path / "out.db")
    assert out.verify()["ok"]
    assert cli_json("why", out.path, WAITER)["cause"] == "am-limit"
    with pytest.raises(clew.ClewError, match="exists already"):
        am_limit.whatif(out=out.path)


@pytest.mark.slow
def test_an_application_that_gets_room_sooner_ends_sooner(starved):
    (row,) = starved.whatif(add_nodes="1:4096:8")["apps"]
    assert row["baseline"]["run_s"] == row["actual"]["run_s"] == 90
    assert 20 < row["whatif"]["run_s"] < 32
    assert row["whatif"]["state"] == "FINISHED"


@pytest.mark.slow
def test_without_its_only_node_an_application_waits_to_the_end(starved):
    (row,) = starved.whatif(drop_nodes="a")["apps"]
    assert (row["whatif"]["state"], row["whatif"]["wait_s"], row["whatif"]["waited_s"]) == ("ACCEPTED", None, 91)


def test_demand_that_a_log_hides_is_inferred(tmp_path):
    """Its queues are full for much of the time, and its run knows the asks, so that says what more nodes bring."""
    run = clew.open(tmp_path / "run.db")
    run.run(RECORDINGS / "workloads/queues/queues-1.jsonl.gz")
    truth = run.whatif(add_nodes=20, repeats=1)["total"]["whatif"]["mean_run_s"]
    total = imported(tmp_path, "workloads/queues/queues-1").whatif(add_nodes=20, repeats=1)["total"]
    assert total["baseline"]["mean_run_s"] == pytest.approx(total["actual"]["mean_run_s"], rel=0.1)
    assert truth < 0.85 * total["actual"]["mean_run_s"]
    assert total["whatif"]["mean_run_s"] == pytest.approx(truth, rel=0.05)


@pytest.mark.parametrize("family", ["admin", "dominant", "locality"])
def test_the_baseline_of_a_run_repeats_it(tmp_path, family):
    store = clew.open(tmp_path / "run.db")
    store.run(RECORDINGS / f"workloads/{family}/{family}-1.jsonl.gz")
    for row in store.whatif(repeats=1)["apps"]:
        assert [row["baseline"][k] for k in ("state", "wait_s", "run_s")] == [
            row["actual"][k] for k in ("state", "wait_s", "run_s")
        ]


def test_preemptions_are_counted_and_can_be_switched_off(tmp_path):
    store = clew.open(tmp_path / "run.db")
    store.run(RECORDINGS / "incidents/preempted.jsonl.gz")
    total = store.whatif({"yarn.resourcemanager.scheduler.monitor.enable": False}, repeats=1)["total"]
    assert total["baseline"]["preempted"] == total["actual"]["preempted"] > 0
    assert total["whatif"]["preempted"] == 0


def test_a_fair_schedulers_log_moves_to_the_capacity_scheduler(tmp_path):
    store = imported(tmp_path, "workloads/fair/fair-1")
    result = store.whatif(conf=conf_file(tmp_path, ONE_QUEUE), repeats=1)
    assert result["total"]["whatif"]["ended"] == result["total"]["baseline"]["ended"] > 0
    notes = "\n".join(result["notes"])
    assert "the store has no allocation file" in notes
    assert "the what-if runs the CapacityScheduler instead" in notes
    assert "the new settings lack root.adhoc, root.etl, root.ml" in notes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            ["--set", f"{CS}root.stream.maximum-am-resource-precent=0.5"],
            f"did you mean {CS}root.stream.maximum-am-resource-percent",
        ),
        (["--set", f"{CS}root.streem.capacity=30"], "there is no queue root.streem"),
        (["--set", f"{CS}root.stream.capacity=90"], "Hadoop would refuse"),
        (["--set", f"{CS}root.stream.user-limit-factor=lots"], "root.stream.user-limit-factor"),
        (["--set", "yarn.nm.liveness-monitor.expiry-interval-ms=1"], "as they happened"),
        (["--set", "capacity"], "KEY=VALUE"),
        (["--add-nodes", "many"], "COUNT:MEMORY_MB:VCORES"),
        (["--add-nodes", "999999"], "limit of 20,000"),
        (["--add-nodes", "1:512:1"], "minimum allocation"),
        (["--add-nodes", "1:::gpu"], "no partition gpu"),
        (["--drop-node", "ip-10-4-7-99.ec2.internal"], "ip-10-4-7-"),
        (["--drop-node", WAITER], "no node"),
        (["--scale", "stream"], "QUEUE=1.5"),
        (["--scale", "stream=nan"], "a factor from 0 to 20"),
        (["--scale", "streem=2"], "the nearest are root.stream"),
        (["--repeats", "0"], "from 1 to 1,000"),
        (["--from", "23:50", "--to", "23:48"], "ends before it starts"),
        (["--conf", "missing.xml"], "missing.xml"),
    ],
)
def test_a_bad_change_is_refused_in_one_line(am_limit, tmp_path, options, message):
    result = cli("whatif", am_limit.path, *options, "--out", tmp_path / "out.db")
    assert (result.exit_code, message in result.stderr, result.stderr.count("\n")) == (1, True, 1), result.stderr
    assert not list(tmp_path.iterdir())
