"""`clew record` with the RM's log, fetched from it or followed on disk."""

from contextlib import closing

import pytest
from captured_rm import log_between, play, time_of

from clew.ingest.live import remote_log

CAPTURE = "3.3.6-capacity"
BACKFILL, REVENUE = "application_1798534112016_0002", "application_1798534112016_0003"


def test_the_log_is_fetched_by_ranges_across_a_rotation(rm, store):
    times = [time_of(CAPTURE, number) for number in (0, 21, 24, 27, 30)]
    with closing(store.record(rm.url)) as rounds:
        rm.logs = {"rm.log": log_between(CAPTURE, *times[:2]), "nm1.log": "2026-12-29 08:49:00,000 INFO a.B: c\n"}
        play(rounds, rm, [21])
        rm.logs = {
            "rm.log.2": log_between(CAPTURE, times[0], times[2]),
            "rm.log.1": log_between(CAPTURE, *times[2:4]),
            "rm.log": log_between(CAPTURE, *times[3:]),
        }
        play(rounds, rm, [30, 30, 30])
    whole = store.path.with_name("rm.log")
    whole.write_text(log_between(CAPTURE, times[0], times[4]))
    assert store.import_logs(whole)["new_events"] == 0
    assert store.sql("SELECT * FROM findings") == []
    assert store.verify()["ok"]


@pytest.mark.slow
def test_a_fetched_log_goes_on_after_a_stop_with_its_line_numbers(rm, store, monkeypatch):
    monkeypatch.setattr(remote_log, "PIECE_BYTES", 20_000)
    # The first piece ends just nine hours before this, which must not pass for the offset of a zone.
    monkeypatch.setattr("clew.ingest.following.daylight_saving.time", lambda: 1_798_526_918 + 9 * 3600)
    log = log_between(CAPTURE, time_of(CAPTURE, 0), time_of(CAPTURE, 54))
    older = log_between(CAPTURE, "0", time_of(CAPTURE, 0)).replace("2026-12-29 08:", "2026-12-29 06:")
    whole = "".join(line for line in older.splitlines(keepends=True) if " ipc." in line or ".ipc." in line) * 20 + log
    for rm.round, end in ((21, whole.index("\n2026-12-29 08:49:2") + 1), (54, len(whole))):
        rm.logs = {"hadoop-yarn-resourcemanager-rm.log": whole[:end]}
        next(store.record(rm.url, once=True))
    cited = [one for one in store.why(BACKFILL)["evidence"] if one["line"]]
    assert cited
    assert all(whole.split("\n")[one["line"] - 1] == one["text"].partition("\n")[0] for one in cited)
    assert store.sql("SELECT count(*) AS n FROM events WHERE type = 'app.submitted'") == [{"n": 5}]


def test_lines_that_were_rotated_away_unread_are_a_gap(rm, store):
    with closing(store.record(rm.url)) as rounds:
        for first, last in ((0, 21), (30, 45)):
            rm.logs = {"rm.log": log_between(CAPTURE, time_of(CAPTURE, first), time_of(CAPTURE, last))}
            summary = play(rounds, rm, [last])
    assert "rotated away before it was read" in " ".join(summary["warnings"])


def test_a_followed_file_gives_exact_times_and_another_import_is_taken_in(rm, store, tmp_path):
    times = [time_of(CAPTURE, number) for number in (0, 21, 27, 54)]
    live, older = tmp_path / "rm.log", tmp_path / "older.txt"
    live.write_text(log_between(CAPTURE, *times[1:3]))
    older.write_text(log_between(CAPTURE, *times[:2]))
    with closing(store.record(rm.url, logs=[live])) as rounds:
        play(rounds, rm, [27])
        assert store.import_logs(older)["new_events"] > 0
        with live.open("a") as file:
            file.write(log_between(CAPTURE, *times[2:]))
        play(rounds, rm, [54])
    assert not any("/logs" in request.path for request in rm.requests)
    assert [row["killed_by"] for row in store.apps() if row["id"] == BACKFILL] == ["carlos"]
    assert store.why(REVENUE, at="08:49:26")["cause"] == "am-limit"
    assert store.verify()["ok"]
