"""Short ways to type a moment, an order, a property and a condition."""

import pytest
from freezegun import freeze_time
from stores import RECORDINGS, cli, cli_json

import clew
from clew.core.config.catalogue import full_name
from clew.events.text.times import utc_ms
from clew.replay.when import parse_time

SPAN = utc_ms("2026-03-01 20:00:00"), utc_ms("2026-03-02 12:00:00")


@pytest.mark.parametrize(
    ("now", "text", "expected"),
    [
        ("2026-03-02 15:00", "-1h", "2026-03-02 11:00"),
        ("2026-03-02 15:00", "-1h30m", "2026-03-02 10:30"),
        ("2026-03-02 15:00", "+90s", "2026-03-01 20:01:30"),
        ("2026-03-02 15:00", "4 hours ago", "2026-03-02 11:00"),
        ("2026-03-02 15:00", "today", "2026-03-01 23:00"),
        ("2026-03-02 23:30", "yesterday 03:00", "2026-03-02 02:00"),
        ("2027-01-01 00:00", "Yesterday at 22:00", "2026-03-01 21:00"),
    ],
)
def test_moments(now, text, expected):
    with freeze_time(now):
        assert parse_time(text, "Europe/Berlin", SPAN) == utc_ms(expected)


@pytest.mark.parametrize("text", ["-1", "-h", "-1x", "today noon", "-999999999999w", "ago"])
def test_what_is_no_moment(text):
    with pytest.raises(clew.ClewError, match="cannot read the time"):
        parse_time(text, "UTC", SPAN)


def test_moments_need_no_quotes(demo):
    path = demo().path
    result = cli("queues", path, "--at", "today", "03:10")
    assert result.stdout == cli("queues", path, "--at", "03:10").stdout and "the log's last" in result.stderr
    assert cli_json("diff", path, "-1m") == cli_json("diff", path, "03:32:01.633")


def test_sort(demo):
    rows = cli_json("apps", demo().path, "--at", "03:10", "--sort", "queue,-allocated")
    keys = [(row["queue"], -row["allocated_mb"]) for row in rows]
    assert keys == sorted(keys) != [(row["queue"], -row["allocated_mb"]) for row in demo().apps("03:10")]
    ends = [row["ended"] for row in demo().apps("03:25", sort="-ended")]
    assert ends[0] == max(filter(None, ends)) and ends[-1] is None
    assert "there are id, host" in cli("nodes", demo().path, "--sort", "size").stderr


def test_failed_includes_a_reported_failure(tmp_path):
    store = clew.open(tmp_path / "a.db")
    store.import_logs(RECORDINGS / "incidents/reported-failure.log.gz")
    assert [(row["state"], row["final_status"]) for row in store.apps(state="FAILED")] == [("FINISHED", "FAILED")]
    assert store.report()["totals"]["apps_failed"] == 1


def test_property_names_without_their_prefix(demo):
    assert full_name("root.etl.capacity") == "yarn.scheduler.capacity.root.etl.capacity"
    assert full_name("minimum-allocation-mb") == "yarn.scheduler.minimum-allocation-mb"
    assert full_name("nonsense") == "nonsense"
    assert cli("debug", demo().path, "--at", "end", "-c", "print etl.capacity").stdout.split()[-1] == "50"
    assert "fits several properties" in cli("debug", demo().path, "-c", "print capacity").stderr


@pytest.mark.parametrize(
    ("condition", "sql"),
    [
        ("root.etl.used_mb > 100GB", "queues WHERE id = 'root.etl' AND used_mb > 102400"),
        ("reports.pending_apps>=2", "queues WHERE id = 'root.reports' AND pending_apps >= 2"),
        ("train-model.state = failed", "apps WHERE id LIKE '%_0009' AND state = 'FAILED'"),
        ("etl.capacity < 60", "settings WHERE name LIKE '%etl.capacity'"),
    ],
)
def test_a_comparison_is_a_breakpoint(demo, condition, sql):
    stop = cli("debug", demo().path, "-c", f"break {condition}; continue").stdout
    assert f"@{demo().bisect(f'SELECT 1 FROM {sql}')['seq']} " in stop


@pytest.mark.parametrize(
    ("condition", "refusal"),
    [("etl.used_mb > lots", "is a number"), ("etl.pending_apps > 1GB", "no amount of memory"), ("etl > 3", "a column")],
)
def test_a_comparison_that_makes_no_sense(demo, condition, refusal):
    assert refusal in cli("debug", demo().path, "-c", f"break {condition}").stderr
