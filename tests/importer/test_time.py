"""Zones, the hour that comes twice, and clocks that step back."""

from datetime import UTC, datetime
from random import Random
from zoneinfo import ZoneInfo

import pytest
from logs import RM, STAMP, allocation, history, imported, later, printed_in, recorded, records_of, save
from stores import cli

import clew
from clew.ingest.files import chunks

BERLIN = "Europe/Berlin"


def warnings(tmp_path, text, **options):
    return imported(tmp_path).import_logs(save(tmp_path, text), **options)["warnings"]


@pytest.fixture(scope="module")
def night():
    """A container every two minutes, from half an hour before Berlin's repeated hour to half an hour after it."""
    start = allocation("2026-10-24 23:30:00,000", 0)
    return [later(start, minutes=2 * n).replace("_000000", f"_{n + 1:06}") for n in range(90)]


@pytest.mark.parametrize("zone", ["Asia/Kathmandu", "America/Los_Angeles"])
def test_a_log_in_its_zone(tmp_path, zone):
    text = printed_in(zone, recorded("incidents/am-failed"))
    assert history(imported(tmp_path, text, tz=zone)) == history(imported(tmp_path, recorded("incidents/am-failed")))
    assert warnings(tmp_path, text, tz=zone) == []


def test_the_first_import_fixes_the_zone(tmp_path):
    records = records_of(printed_in(BERLIN, recorded()))
    store = imported(tmp_path, "".join(records[:150]), tz=BERLIN)
    store.import_logs(save(tmp_path, "".join(records[150:])))
    assert history(store) == history(imported(tmp_path, recorded()))
    with pytest.raises(clew.ClewError, match="has the time zone Europe/Berlin"):
        store.import_logs(save(tmp_path, recorded()), tz="UTC")


@pytest.mark.parametrize(("zone", "offset"), [("Asia/Kolkata", "UTC+05:30"), ("America/New_York", "UTC-05:00")])
@pytest.mark.parametrize("log", ["incidents/am-failed", "cases/container-killed"], ids=["summaries", "ids"])
def test_the_offset_that_the_log_proves_is_used(tmp_path, zone, offset, log):
    result = cli("import", tmp_path / "s.db", save(tmp_path, printed_in(zone, recorded(log))))
    assert (result.exit_code, result.stderr) == (0, "")
    assert f"Zone    {offset[3:]}, which the log's own epoch times prove" in result.stdout
    store = clew.open(tmp_path / "s.db")
    assert history(store) == history(imported(tmp_path, recorded(log)))
    assert store.import_logs(save(tmp_path, printed_in(zone, recorded(log))), tz=zone)["new_events"] == 0


def test_a_zone_that_was_given_holds_against_the_log(tmp_path):
    [warning] = warnings(tmp_path, printed_in("Asia/Kolkata", recorded()), tz="UTC")
    assert "read as UTC, but the log's epoch times show UTC+05:30" in warning


def ending(stamp, number):
    """An application's summary, which holds the same time in epoch milliseconds."""
    ms = int(datetime.fromisoformat(stamp).replace(tzinfo=UTC).timestamp()) * 1000
    fields = f"appId=application_1772442000000_{number:04},state=FINISHED,finishTime={ms},finalStatus=SUCCEEDED"
    return f"{stamp} INFO {RM}.RMAppManager$ApplicationSummary: {fields}\n"


WINTER, SUMMER = ending("2026-03-28 23:10:00,000", 1), ending("2026-03-29 02:10:00,000", 2)


def test_proof_that_comes_late_in_the_log(tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "READ_BYTES", 2**14)
    text = "".join(allocation(f"2026-03-28 23:00:{n // 10:02},000", n + 1) for n in range(600)) + WINTER
    store = imported(tmp_path, printed_in(BERLIN, text))
    assert (store.zone, history(store)) == ("+01:00", history(imported(tmp_path, text)))


def test_two_offsets_in_one_import_need_a_zone(tmp_path):
    with pytest.raises(clew.ClewError, match=r"more than one offset, UTC\+01:00 and UTC\+02:00; give --tz"):
        imported(tmp_path, printed_in(BERLIN, WINTER + SUMMER))
    assert not list(tmp_path.glob("*.db"))


def test_a_later_log_may_prove_another_offset(tmp_path):
    scrap = allocation("2026-03-29 03:00:00,000", 1)
    store = imported(tmp_path, *(printed_in(BERLIN, text) for text in (WINTER, SUMMER, scrap)))
    assert history(store) == history(imported(tmp_path, WINTER + SUMMER + scrap))


def test_a_store_whose_zone_was_only_assumed_is_not_mixed_with_another(tmp_path):
    with pytest.raises(clew.ClewError, match="showed no zone and were read as UTC"):
        imported(tmp_path, printed_in(BERLIN, allocation("2026-03-28 23:00:00,000", 1)), printed_in(BERLIN, WINTER))


def test_a_summary_that_recovery_prints_again_proves_nothing(tmp_path):
    recovery = f"2026-03-29 00:10:00,000 INFO {RM}.ResourceManager: Transitioning to active state\n"
    assert imported(tmp_path, WINTER + recovery + later(WINTER, hours=1)).zone == "UTC"


def with_offsets(zone, text):
    def stamp(found):
        return datetime.fromisoformat(found[0] + "Z").astimezone(ZoneInfo(zone)).isoformat(timespec="milliseconds")

    return STAMP.sub(stamp, text)


@pytest.mark.parametrize("tz", [None, BERLIN, "Asia/Tokyo"])
def test_times_that_carry_their_offset_need_no_zone(tmp_path, night, tz):
    store = imported(tmp_path, with_offsets(BERLIN, "".join(night)), tz=tz)
    assert (store.zone, history(store)) == (tz or "+02:00", history(imported(tmp_path, "".join(night))))


def test_a_collectors_copy_in_utc_and_the_local_log_are_the_same_records(tmp_path):
    copies = [with_offsets("UTC", recorded()), printed_in("Asia/Kolkata", recorded())]
    for calls in (copies, copies[::-1], [copies]):
        assert history(imported(tmp_path, *calls)) == history(imported(tmp_path, recorded()))


def test_an_id_from_the_future_shows_a_wrong_zone(tmp_path):
    [warning] = warnings(tmp_path, allocation("2026-03-02 04:10:00,000", 1))
    assert "names ids 290 minutes before the RM made them" in warning


def test_the_repeated_hour_keeps_its_order(tmp_path, night):
    text = printed_in(BERLIN, "".join(night))
    assert history(imported(tmp_path, text, tz=BERLIN)) == history(imported(tmp_path, "".join(night)))
    assert warnings(tmp_path, text, tz=BERLIN) == []


@pytest.mark.sweep
@pytest.mark.parametrize("cuts", [(45,), (20, 30), (30, 50), (25, 45, 65)])
def test_files_that_begin_in_the_repeated_hour(tmp_path, night, cuts):
    pieces = [printed_in(BERLIN, "".join(night[a:b])) for a, b in zip((0, *cuts), (*cuts, None), strict=True)]
    whole = history(imported(tmp_path, "".join(night)))
    assert history(imported(tmp_path, Random(0).sample(pieces, len(pieces)), tz=BERLIN)) == whole
    assert history(imported(tmp_path, *reversed(pieces), *pieces, tz=BERLIN)) == whole


def test_a_scrap_from_the_repeated_hour_is_ambiguous(tmp_path, night):
    [warning] = warnings(tmp_path, printed_in(BERLIN, "".join(night[50:55])), tz=BERLIN)
    assert "line 1: it begins in the hour that daylight saving repeats" in warning


def test_the_whole_log_corrects_a_scrap_that_was_put_in_the_wrong_pass(tmp_path, night):
    scrap, text = (printed_in(BERLIN, "".join(lines)) for lines in (night[50:55], night))
    assert history(imported(tmp_path, scrap, text, tz=BERLIN)) == history(imported(tmp_path, "".join(night)))


def test_the_hour_that_spring_leaves_out(tmp_path):
    text = allocation("2026-03-29 00:59:59,000", 1) + allocation("2026-03-29 01:00:01,000", 2)
    assert history(imported(tmp_path, printed_in(BERLIN, text), tz=BERLIN)) == history(imported(tmp_path, text))


@pytest.mark.parametrize("seconds", [40, 3600])
def test_a_clock_that_steps_back_keeps_the_order_of_the_lines(tmp_path, seconds):
    records = records_of(recorded("workloads/basic/basic-1"))[:900]
    text = "".join(records[:600]) + later("".join(records[600:]), seconds=-seconds)
    store, steady = imported(tmp_path), imported(tmp_path, "".join(records))
    assert any("the clock steps back" in warning for warning in store.import_logs(save(tmp_path, text))["warnings"])
    events = history(store)
    assert [event[1:] for event in events] == [event[1:] for event in history(steady)]
    assert [event[0] for event in events] == sorted(event[0] for event in events)
    overlap = "".join(records_of(text)[500:700])
    assert store.import_logs(save(tmp_path, overlap))["new_events"] == 0
    assert history(store) == events


def test_the_printed_time_is_kept(tmp_path):
    store = imported(tmp_path, allocation("2026-03-02 09:00:01,250", 1) + allocation("2026-03-02 09:00:01,100", 2))
    ms = int(datetime(2026, 3, 2, 9, 0, 1, tzinfo=UTC).timestamp()) * 1000 + 250
    assert store.sql("SELECT ms, early_ms FROM log") == [{"ms": ms, "early_ms": 0}, {"ms": ms, "early_ms": 150}]


def test_a_log_with_its_newest_record_first_is_turned_round(tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "READ_BYTES", 2**14)
    text = recorded("incidents/am-failed")
    assert history(imported(tmp_path, "".join(reversed(records_of(text))))) == history(imported(tmp_path, text))


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        (("audit", "failures"), "(+05:30)"),
        (("sql", "SELECT max(time) AS last FROM events"), "last (UTC)"),
        (("bisect", "SELECT id FROM apps"), "17:38:05.160 +05:30"),
        (("state", "--at", "2020-01-01T00:00"), "17:37:51.000 +05:30"),
    ],
)
def test_a_printed_time_shows_its_zone(tmp_path, command, shown):
    store = imported(tmp_path, printed_in("Asia/Kolkata", recorded("incidents/am-failed")))
    result = cli(command[0], store.path, *command[1:])
    assert shown in result.stdout + result.stderr
    assert command[0] != "audit" or "2026-11-25 17:3" in result.stdout
