"""What-if on a part of a log: from the state at a moment, under the settings that held then."""

import gzip
import json

import pytest
from folding import imported, part
from stores import RECORDINGS, cli

import clew

CS = "yarn.scheduler.capacity."
STREAM_AMS = f"{CS}root.stream.maximum-am-resource-percent"
WAITER = "application_1767483971000_0005"
TIMES = "state", "wait_s", "run_s"


def start_of(stem):
    with gzip.open(RECORDINGS / f"{stem}.jsonl.gz") as lines:
        return json.loads(lines.readline())


def written(path, conf):
    path.write_text("".join(f"{name}={value}\n" for name, value in conf.items() if value is not None))
    return path


def row_of(result, app):
    return next(row for row in result["apps"] if row["id"] == app)


def ran(folder, scenario):
    store = clew.open(folder / "run.db")
    store.run(scenario)
    return store


@pytest.fixture(scope="module")
def rotated(tmp_path_factory):
    """It lacks the RM's start, and the grants of the AMs that fill the limit."""
    text = gzip.decompress((RECORDINGS / "incidents/am-limit.log.gz").read_bytes()).decode()
    cut = text.rindex("\n", 0, text.index("Allocated new applicationId: 3")) + 1
    return clew.open(imported(tmp_path_factory.mktemp("rotated"), text[cut:]))


@pytest.mark.slow
@pytest.mark.parametrize(("stem", "share"), [("workloads/queues/queues-1", 0.4), ("fair/fair-queues-1", 0.4)])
def test_from_a_moment_the_baseline_of_a_run_goes_on_as_the_run_did(tmp_path, stem, share):
    store = ran(tmp_path, RECORDINGS / f"{stem}.jsonl.gz")
    moment = f"@{int(share * store.sql('SELECT count(*) AS n FROM events')[0]['n'])}"
    result = store.whatif(start=moment, repeats=1, out=tmp_path / "out.db")
    running = [row for row in result["apps"] if row["actual"]["waited_s"] is None and row["actual"]["memory_gb_s"]]
    assert len(running) >= 2
    for row in result["apps"]:
        assert [row["baseline"][k] for k in TIMES] == pytest.approx([row["actual"][k] for k in TIMES], abs=3)
    assert result["baseline_error"]["memory"]["share"] < 0.02
    assert clew.open(tmp_path / "out.db").verify()["ok"]


def test_a_wait_that_began_before_the_period_counts_from_its_submission(tmp_path):
    store = ran(tmp_path, RECORDINGS / "incidents/am-limit.jsonl.gz")
    row = row_of(store.whatif({STREAM_AMS: 0.5}, start="23:48:11", repeats=1), WAITER)
    assert row["baseline"]["wait_s"] == pytest.approx(249.47, abs=1)
    assert 120 - 68.384 < row["whatif"]["wait_s"] < 65


def test_what_runs_goes_on_under_a_limit_that_would_not_have_let_it_start(tmp_path):
    store = ran(tmp_path, RECORDINGS / "incidents/queue-max.jsonl.gz")
    result = store.whatif({f"{CS}root.etl.maximum-capacity": 30}, start="10:56:00", end="10:58:00", repeats=1)
    hog = row_of(result, "application_1788519253000_0004")
    assert hog["whatif"]["memory_gb_s"] == hog["actual"]["memory_gb_s"] == 115 * 120


def test_a_rotated_log_compares_the_new_file_with_the_one_that_held(rotated, tmp_path):
    held = start_of("incidents/am-limit")["conf"]
    old, new = written(tmp_path / "old", held), written(tmp_path / "new", held | {STREAM_AMS: 0.5})
    refusal = cli("whatif", rotated.path, "--conf", new)
    assert (refusal.exit_code, "--baseline-conf" in refusal.stderr) == (1, True)
    result = rotated.whatif(conf=new, baseline_conf=old, repeats=2)
    assert result["differences"] == [{"name": STREAM_AMS, "baseline": "0.25", "whatif": "0.5"}]
    row = row_of(result, WAITER)
    assert row["baseline"]["wait_s"] == pytest.approx(249.47, abs=3)
    assert (row["whatif"]["wait_s"] < 3, row["verdict"]) == (True, "better")


def test_beside_another_change_the_file_is_the_one_that_held(rotated, tmp_path):
    old = written(tmp_path / "old", start_of("incidents/am-limit")["conf"])
    assert rotated.whatif({STREAM_AMS: 0.5}, conf=old, repeats=1)["total"]["better"] == 1


def test_the_file_that_held_differs_in_nothing_from_what_the_log_printed(tmp_path):
    text = gzip.decompress((RECORDINGS / "incidents/am-limit.log.gz").read_bytes()).decode()
    old = written(tmp_path / "old", start_of("incidents/am-limit")["conf"])
    assert clew.open(imported(tmp_path, text)).whatif(conf=old, repeats=1)["differences"] == []


def test_with_a_gap_it_takes_the_longest_part(tmp_path):
    text = gzip.decompress((RECORDINGS / "workloads/basic/basic-1.log.gz").read_bytes()).decode()
    store = clew.open(imported(tmp_path, part(text, 0, 0.2), part(text, 0.35)))
    result = store.whatif(repeats=1)
    assert "its longest part without one" in result["notes"][0]
    assert result["from"][:19] == store.sql("SELECT min(time) AS t FROM events WHERE source LIKE '%.1'")[0]["t"][:19]
    assert result["baseline_error"]["memory"]["share"] < 0.2


def test_a_real_refresh_takes_over_from_a_set_and_says_so(tmp_path):
    name, node = f"{CS}maximum-am-resource-percent", {"node": "a:1"}
    beats = [{"op": "node.heartbeat", **node}] * 10
    scenario = [
        {"op": "start"},
        {"op": "node.register", "memory_mb": 10240, "vcores": 10, **node},
        *({"op": "app.submit", "app": app, "user": "ana"} for app in "abc"),
        *beats,
        {"op": "queues.refresh", "conf": {name: 0.5}},
        *beats,
    ]
    result = ran(tmp_path, scenario).whatif({name: 0.2}, repeats=1)
    assert [row["verdict"] for row in result["apps"]] == [None, "better", None]
    assert result["apps"][2]["whatif"]["wait_s"] is not None
    assert any("takes over from --set" in note for note in result["notes"])
