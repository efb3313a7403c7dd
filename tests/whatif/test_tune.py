import gzip
import json
from functools import cache

import pytest
from stores import RECORDINGS, cli, cli_json

import clew

pytestmark = pytest.mark.slow

CS = "yarn.scheduler.capacity."
WAITER = "application_1767483971000_0005"
STREAM_AMS = f"{CS}root.stream.maximum-am-resource-percent"


def start_of(stem):
    with gzip.open(RECORDINGS / f"{stem}.jsonl.gz") as lines:
        return json.loads(lines.readline())


def staged_app(stem):
    return json.loads((RECORDINGS / f"{stem}.why.json").read_text())[0]["id"]


@pytest.fixture(scope="module")
def store_of(tmp_path_factory):
    @cache
    def make(stem, source="run"):
        store = clew.open(tmp_path_factory.mktemp("tune") / "rm.db")
        store.run(RECORDINGS / f"{stem}.jsonl.gz") if source == "run" else store.import_logs(
            RECORDINGS / f"{stem}.log.gz"
        )
        return store

    return make


def small_cluster(folder, conf, apps, memory_mb=10240, seconds=40):
    """One node, and applications that each need only an AM, which stays."""
    store, node = clew.open(folder / "run.db"), {"node": "a:1"}
    store.run(
        [
            {"op": "start", "conf": {CS + name: value for name, value in conf.items()}},
            {"op": "node.register", "memory_mb": memory_mb, "vcores": 64, **node},
            *({"op": "app.submit", "app": f"job{n}", "user": "ana"} for n in range(apps)),
            *[{"op": "node.heartbeat", **node}] * seconds,
        ]
    )
    return store


@pytest.mark.parametrize(
    ("stem", "source", "settings", "worse"),
    [
        ("incidents/am-limit", "log", {STREAM_AMS: "0.3"}, 0),
        ("incidents/user-am-limit", "log", {f"{CS}root.audit.maximum-am-resource-percent": "0.3"}, 0),
        ("incidents/user-limit", "run", {f"{CS}root.ingest.user-limit-factor": "1.5"}, 0),
        ("incidents/queue-max", "run", {f"{CS}root.etl.maximum-capacity": "50"}, 0),
        ("incidents/cluster-full", "run", {f"{CS}root.batch.maximum-capacity": "85"}, 1),
        ("fair/max-apps-user", "run", {"allocations.user.ana.maxRunningApps": "2"}, 0),
        ("fair/am-limit", "run", {"allocations.root.finance.maxAMShare": "0.2"}, 0),
    ],
)
def test_it_finds_the_slightest_setting_that_ends_a_staged_wait(store_of, stem, source, settings, worse):
    result = store_of(stem, source).tune(30, app=staged_app(stem), repeats=1)
    assert (result["met"], result["settings"], result["total"]["worse"]) == (True, settings, worse)
    assert result["longest_wait_s"]["whatif"][1] <= 30 < result["longest_wait_s"]["baseline"][0]


def test_the_command_that_it_prints_gives_the_same_result(store_of):
    store = store_of("incidents/am-limit", "log")
    result = cli_json("tune", store.path, "--queue", "stream", "--wait", 30, "--repeats", 2)
    command, *options = result["whatif"]
    assert result["causes"] == ["am-limit"]
    assert cli_json(command, store.path, *options, "--repeats", 2)["queues"] == result["queues"]


def test_a_wait_with_two_causes_gets_a_remedy_for_both(tmp_path):
    store = small_cluster(tmp_path, {"root.default.max-parallel-apps": 1, "maximum-am-resource-percent": 0.1}, apps=2)
    assert store.tune(10, repeats=1)["settings"] == {
        f"{CS}root.default.max-parallel-apps": "2",
        f"{CS}root.default.maximum-am-resource-percent": "0.15",
    }


def test_where_no_setting_is_enough_it_counts_the_nodes(tmp_path):
    result = small_cluster(tmp_path, {"maximum-am-resource-percent": 1}, apps=5, memory_mb=2048).tune(10, repeats=1)
    assert (result["met"], result["settings"], result["nodes"]) == (False, {}, 2)
    assert result["summary"].startswith("No setting is enough. With 2 more nodes")


def test_an_aim_that_nothing_meets_gets_the_nearest_result_and_the_reason(store_of):
    result = store_of("incidents/am-limit").tune(0, app=WAITER, repeats=1)
    assert (result["met"], result["nodes"], result["settings"]) == (False, None, {STREAM_AMS: "0.3"})
    assert "only when a node reports" in result["summary"]


def test_an_aim_that_was_met_needs_no_change(store_of):
    result = store_of("incidents/am-limit").tune(300, repeats=1)
    assert (result["met"], result["settings"], result["tried"]) == (True, {}, 0)


def test_a_poor_baseline_is_said_first_and_nothing_is_recommended(store_of, tmp_path):
    (wrong := tmp_path / "fair-scheduler.xml").write_text("<allocations/>")
    store = store_of("fair/max-apps-user", "log")
    assert cli("tune", store.path, "--wait", 30, "--conf", wrong, "--repeats", 1).stdout.startswith(
        "The baseline does not"
    )
    result = store.tune(30, conf=wrong, repeats=1)
    assert (result["met"], result["settings"], result["diff"]) == (False, {}, "")
    with pytest.raises(clew.ClewError, match=r"give the fair-scheduler\.xml that held then with --conf"):
        store.tune(30)


def test_it_prints_a_diff_and_leaves_the_file_alone(store_of, tmp_path):
    text = start_of("fair/max-apps-user")["fair_allocations"]
    (path := tmp_path / "fair-scheduler.xml").write_text(text)
    screen = cli(
        "tune", store_of("fair/max-apps-user", "log").path, "--wait", 30, "--conf", path, "--repeats", 1
    ).stdout
    assert "\n-    <maxRunningApps>1</maxRunningApps>\n+    <maxRunningApps>2</maxRunningApps>\n" in screen
    assert path.read_text() == text


def test_an_interrupt_gives_the_best_so_far(store_of):
    store = store_of("incidents/am-limit")
    everything = store.tune(30, repeats=1)["tried"]

    def interrupt(share, text):
        if text.startswith(f"Changes tried: {everything - 1}."):
            raise KeyboardInterrupt

    result = store.tune(30, repeats=1, progress=interrupt)
    assert (result["stopped"], result["met"], list(result["settings"])) == ("interrupt", True, [STREAM_AMS])
    assert result["summary"].startswith("The search was interrupted")


def test_why_words_its_remedy_as_untried_and_gives_the_command(store_of):
    answer = store_of("incidents/queue-max", "log").why(staged_app("incidents/queue-max"), at="10:58:00")
    assert answer["remedies"][0].startswith("Untried")
    assert ["tune", "--app", answer["id"], "--wait", "60"] in answer["next"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--wait", "-1"], "from 0 up"),
        (["--wait", "nan"], "from 0 up"),
        (["--wait", "5", "--budget", "0"], "above 0"),
        (["--wait", "5", "--budget", "1e-9"], "before the baseline had run once"),
        (["--wait", "5", "--queue", "streem"], "root.stream"),
        (["--wait", "5", "--queue", "audit"], "no application in root.audit waited"),
        (["--wait", "5", "--queue", WAITER], "that is the app"),
        (["--wait", "5", "--queue", "stream", "--app", WAITER], "not both"),
        (["--wait", "5", "--conf", "missing.xml"], "missing.xml"),
    ],
)
def test_a_bad_aim_is_refused_in_one_line(store_of, options, message):
    result = cli("tune", store_of("incidents/am-limit").path, *options)
    assert (result.exit_code, message in result.stderr, result.stderr.count("\n")) == (1, True, 1), result.stderr


def busy_cluster(folder, waves, tasks=30):
    """In each wave two applications compete for the room of one AM, and the first holds it for its 20 s of work."""
    node, commands = {"node": "a:1"}, []
    for wave in range(waves):
        at, first, second = 100 * wave + 10, f"first{wave}", f"second{wave}"
        commands += [
            {"op": "app.submit", "at": at, "app": first, "user": "ana"},
            {"op": "node.heartbeat", **node},
            {"op": "am.launch", "app": first},
            {"op": "am.register", "app": first},
            {"op": "am.allocate", "app": first, "ask": [{"count": tasks}]},
            {"op": "app.submit", "app": second, "user": "ana"},
            {"op": "node.heartbeat", **node},
            {"op": "am.allocate", "app": first},
            {"op": "app.kill", "at": at + 25 + wave, "app": first},
            {"op": "node.heartbeat", **node},
            {"op": "app.kill", "app": second},
            {"op": "node.heartbeat", **node},
        ]
    conf = {"maximum-am-resource-percent": 0.02, "per-node-heartbeat.maximum-offswitch-assignments": 100}
    store = clew.open(folder / "busy.db")
    start = {"op": "start", "conf": {CS + name: value for name, value in conf.items()}}
    store.run([start, {"op": "node.register", "memory_mb": 51200, "vcores": 64, **node}, *commands])
    return store


@pytest.mark.parametrize(("readings", "conclusion", "apps"), [(0, "settings", 8), (1e9, "unconfirmed", 4)])
def test_a_busy_cluster_is_searched_around_the_longest_wait_and_then_as_a_whole_if_there_is_time(
    tmp_path, monkeypatch, readings, conclusion, apps
):
    monkeypatch.setattr("clew.explain.tune.stretch._CONTAINERS_A_SECOND", 0)
    monkeypatch.setattr("clew.explain.tune.stretch._FEWEST_CONTAINERS", 40)
    monkeypatch.setattr("clew.explain.tune._READINGS", readings)
    result = busy_cluster(tmp_path, waves=4).tune(5, repeats=1)
    assert (result["conclusion"], result["total"]["apps"]) == (conclusion, apps)
    assert result["settings"] == {f"{CS}root.default.maximum-am-resource-percent": "0.05"}
    assert ("which has 1 of the 4 waits beyond the aim" in result["summary"]) == (conclusion == "unconfirmed")
