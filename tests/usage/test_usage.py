"""The bill, held against the truth of recordings and against the RM's own figures."""

import csv
import re

import pytest
from folding import imported, part, read_gzip
from stores import APP, RECORDINGS, busy_cluster, cli, cli_json, container, record
from true_usage import true_seconds

import clew
from clew.events.text.times import utc_text

UNITS = ("mb_seconds", "vcore_seconds", "gpu_seconds")
GPUS = RECORDINGS / "workloads/gpus/gpus-2.log.gz"
CAPTURE = RECORDINGS.parent / "captures" / "3.3.6-capacity"


def span_of(store):
    (row,) = store.sql("SELECT min(epoch_ms) AS first, max(epoch_ms) AS last FROM events")
    return row["first"], row["last"]


def by(store, key, *window):
    return {row[key]: row["mb_seconds"] for row in store.usage(key, *window)}


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("name", "how"),
    [*((name, "import") for name in ("admin-1", "fair-1", "gpus-2", "resizing-1", "restart-1")), ("resizing-1", "run")],
)
def test_each_user_and_queue_is_billed_what_it_held(recorded, name, how):
    store = recorded(name, how)
    first, last = span_of(store)
    for from_ms, to_ms in (first, last), (first + 50_000, first + 110_000):
        truth = true_seconds(name, from_ms, to_ms)
        for key in ("user", "queue"):
            rows = store.usage(key, utc_text(from_ms), utc_text(to_ms))
            ours = {(row[key], unit): row[unit] for row in rows for unit in UNITS if row[unit]}
            wanted = {
                what: amount
                for what, amount in truth.items()
                if amount and (what[0][:5] == "root.") == (key == "queue")
            }
            assert ours == pytest.approx(wanted, rel=0.002, abs=0.1)


def summaries(log):
    pattern = r"appId=(\w+),.*memorySeconds=(\d+),vcoreSeconds=(\d+),.*? (\d+) yarn.io/gpu-seconds"
    return {app: tuple(map(int, figures)) for app, *figures in re.findall(pattern, log)}


def test_a_whole_log_gives_the_rms_summaries(recorded, demo):
    said, rows = summaries(read_gzip(GPUS)), recorded("gpus-2").usage("app")
    ours = {row["app"]: (row["mb_seconds"], row["rm_vcore_seconds"], row["rm_gpu_seconds"]) for row in rows}
    assert len(said) > 3 and said.items() <= ours.items()
    assert all(row["vcore_seconds"] > row["rm_vcore_seconds"] for row in rows if row["app"] in said)
    assert {(row["complete"], row["note"]) for row in demo().usage()} == {(True, None)}


def test_a_rotated_log_takes_the_gpus_from_the_summary(tmp_path):
    log = part(read_gzip(GPUS), 0.5)
    rows = [row for row in clew.open(imported(tmp_path, log)).usage("app") if row["app"] in summaries(log)]
    assert {
        row["app"]: (row["mb_seconds"], row["rm_vcore_seconds"], row["rm_gpu_seconds"]) for row in rows
    } == summaries(log)
    assert all(row["complete"] for row in rows) and any(row["gpu_seconds"] and row["note"] for row in rows)


def test_a_rotated_log_takes_the_rms_figure(demo):
    rotated = demo((0.6, 1))
    assert by(rotated, "user") == by(demo(), "user")
    (row,) = (row for row in rotated.usage() if row["user"] == "bi")
    assert row["complete"] and "the RM's own figure is used" in row["note"] and "before the store begins" in row["note"]
    assert by(rotated, "user", "03:20") == pytest.approx(by(demo(), "user", "03:20"), rel=0.001)
    assert {row["user"]: row["memory_gb_hours"] for row in rotated.audit("usage")}["bi"] == 5.301


def test_a_share_of_a_time_that_the_log_lacks_is_an_estimate(demo):
    rows = demo((0.6, 1)).usage("user", "03:00")
    assert [(row["complete"], "estimate" in row["note"]) for row in rows if row["user"] == "bi"] == [(False, True)]


def test_an_application_with_no_summary_yet_is_billed_at_least_what_is_seen(demo):
    rows, whole = demo((0.6, 0.8)).usage("user"), by(demo(), "user")
    (row,) = (row for row in rows if row["user"] == "bi")
    assert 0 < row["mb_seconds"] < whole["bi"] and not row["complete"] and "only partly known" in row["note"]


def test_the_part_within_a_rotated_log_is_whole_where_every_size_is_known(demo):
    rows = demo((0.45, 0.8)).usage("app", "03:15", "03:17")
    whole = {row["app"]: row["mb_seconds"] for row in rows if row["complete"]}
    assert {row["user"] for row in rows if not row["complete"]} == {"bi", "finance"}
    assert "etl" in {row["user"] for row in rows if row["complete"] and row["note"] is None}
    truth = by(demo(), "app", "03:15", "03:17")
    assert whole == pytest.approx({app: truth[app] for app in whole}, rel=0.001)


def test_a_gap_may_hide_whole_applications(demo):
    store = demo((0, 0.4), (0.6, 1))
    assert by(store, "user") == by(demo(), "user")
    assert not any(row["complete"] for row in store.usage("user"))
    assert all(row["complete"] for row in store.usage("user", "02:55", "03:03"))
    assert "the log has a gap from 2026-03-02 03:06:16" in cli("usage", store.path).stderr


def test_a_restart_makes_the_rm_count_less_and_the_bill_says_so(recorded):
    result = cli("usage", recorded("restart-1").path)
    assert "GB-hours less in all for application_1791467880000_0006, as its count does not last" in result.stderr


def test_polls_give_the_rms_figures(tmp_path):
    polls, log = clew.open(tmp_path / "polls.db"), clew.open(tmp_path / "log.db")
    polls.import_logs(*CAPTURE.glob("rest.jsonl*"))
    log.import_logs(*CAPTURE.glob("rm.log*"))
    whole = {row["app"]: row["mb_seconds"] for row in polls.usage("app") if row["complete"]}
    assert len(whole) >= 5 and whole.items() <= by(log, "app").items()
    assert by(polls, "user") == pytest.approx(by(log, "user"), rel=0.07)  # Polls do not show when a restart lost what.


def held(*facts):
    size = {"node": "h1:8041", "memory_mb": 1024, "vcores": 1}
    start = (3600, "container.state", container(1), {"old": "NEW", "new": "ALLOCATED", **size})
    return [*busy_cluster(containers=0), start, *facts]


def test_days_are_the_stores_and_a_move_splits_the_bill(tmp_path):
    end = (3600 * 30, "container.state", container(1), {"old": "ALLOCATED", "new": "KILLED"})
    record(tmp_path / "a.db", held((3600 * 20, "app.moved", APP, {"queue": "root.ml"}), end), zone="Asia/Tokyo")
    rows = clew.open(tmp_path / "a.db").usage(["day", "queue"])
    assert [(row["day"], row["queue"], row["vcore_seconds"] / 3600) for row in rows] == [
        ("2026-03-02", "root.etl", 5),
        ("2026-03-03", "root.etl", 14),
        ("2026-03-03", "root.ml", 10),
    ]


def test_a_container_is_not_billed_for_the_days_that_the_rm_was_down(tmp_path):
    record(tmp_path / "a.db", held((7200, "app.prioritized", APP, {"priority": 1}), (500_000, "rm.started", None, {})))
    store = clew.open(tmp_path / "a.db")
    assert [(row["vcore_seconds"], row["complete"]) for row in store.usage()] == [(3600, False)]
    assert [row["covered_s"] for row in store.capacity()] == [7200, 7200]


def test_formats_order_and_totals(demo):
    path = demo().path
    assert cli_json("usage", path, "--by", "queue", "--by", "user") == demo().usage(["queue", "user"])
    rows = list(csv.DictReader(cli("usage", path, "--csv", "--sort", "user").stdout.splitlines()))
    assert [row["user"] for row in rows] == sorted(by(demo(), "user"))
    assert cli("usage", path).stdout.splitlines()[-1].split() == ["Total", "9", "91.26", "100%", "24.27"]
    assert "use user, queue, app, day" in cli("usage", path, "--by", "team").stderr


@pytest.mark.parametrize("command", [["usage"], ["capacity"], ["audit", "kills"]])
@pytest.mark.parametrize(
    ("window", "refusal"),
    [
        ("--from 03:10 --to 03:00", "ends before it starts"),
        ("--from 03:10 --to 03:10", "is empty"),
        ("--from 2026-04-01", "is after the log"),
        ("--to 2026-03-01", "is before the log"),
    ],
)
def test_a_bad_window_gets_the_stores_range(demo, command, window, refusal):
    result = cli(command[0], demo().path, *command[1:], *window.split())
    assert result.exit_code == 1 and refusal in result.stderr
    assert "the store has 2026-03-02 02:50:00 to 2026-03-02 03:33:01 UTC" in result.stderr
