from datetime import UTC, datetime

import pytest
from freezegun import freeze_time
from stores import APP, START_MS, busy_cluster, cli, record

import clew
from clew.replay.when import parse_time

HOUR = 3_600_000
SPAN = (START_MS, START_MS + HOUR)


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-02T09:00:01.250Z",
        "2026-03-02T10:00:01.250+01:00",
        "2026-03-02T10:00:01.250+0100",
        "2026-03-02 09:00:01.250 UTC",
        "2026-03-02 10:00:01,250",
        "  '2026-03-02 10:00:01,250' ",
        "2026-03-02 10:00:01,250 INFO org.apache.hadoop.Anything: at 11:00:00",
        "[2026-03-02 10:00:01,250]",
        "26/03/02 10:00:01.25",
        "2026/03/02 10:00:01.250999",
        "20260302T090001.250Z",
        "10:00:01.250",
        "9:00:01,250Z",
        datetime(2026, 3, 2, 10, 0, 1, 250_000),
        datetime(2026, 3, 2, 9, 0, 1, 250_000, UTC),
    ],
)
def test_spellings_of_one_moment_in_berlin(text):
    assert parse_time(text, "Europe/Berlin", SPAN) == START_MS + 1250


@pytest.mark.parametrize("text", ["", "noon", "25:00", "2026-02-30 09:00", "09:00:01 CEST", "1772442000", "3:12 pm"])
def test_what_is_no_time_is_refused(text):
    with pytest.raises(clew.ClewError, match="cannot read the time"):
        parse_time(text, "UTC", SPAN)


def test_a_time_of_day_finds_its_day_or_names_the_candidates():
    assert parse_time("03:00", "UTC", (START_MS, START_MS + 23 * HOUR)) == START_MS + 18 * HOUR
    with pytest.raises(clew.ClewError, match=r"2026-03-02T09:30.*2026-03-03T09:30"):
        parse_time("09:30", "UTC", (START_MS, START_MS + 25 * HOUR))


def test_the_repeated_hour_is_refused_with_both_offsets():
    midnight = parse_time("2026-10-25T00:00Z", "UTC", None)
    with pytest.raises(clew.ClewError, match=r"02:30:00.000\+02:00, .*02:30:00.000\+01:00"):
        parse_time("2026-10-25 02:30", "Europe/Berlin", (midnight, midnight + 2 * HOUR))


def test_now_is_the_wall_clock():
    with freeze_time("2026-03-02 09:00:05"):
        assert parse_time("now", "Asia/Tokyo", SPAN) == START_MS + 5000


def test_a_time_includes_its_millisecond_and_the_ends_get_a_note(tmp_path):
    store = clew.open(tmp_path / "a.db")
    record(store.path, busy_cluster())
    assert [len(store.apps(at)) for at in ("09:00:00.999", "09:00:01", "@4", "@5", "@0")] == [0, 1, 0, 1, 0]
    early, late = cli("apps", store.path, "--at", "08:00", "--json"), cli("apps", store.path, "--at", "10:00", "--json")
    assert early.stdout == "[]\n" and "before the log starts" in early.stderr
    assert APP in late.stdout and "after the log ends" in late.stderr
    assert "there is no event 999" in cli("apps", store.path, "--at", "@999").stderr
