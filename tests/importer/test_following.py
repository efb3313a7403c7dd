"""`--follow` gives what an import of the whole log gives, however the live file is written and rotated."""

import gzip
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import closing
from datetime import datetime, timedelta
from itertools import pairwise

import pytest
from freezegun import freeze_time
from logs import RM, allocation, digest, history, imported, later, printed_in, recorded, records_of, save, wait_until

import clew
from clew.ingest.files import tails
from clew.ingest.following import daylight_saving

LOG = recorded("incidents/am-failed")
LINES = LOG.splitlines(keepends=True)
RECORDS = records_of(LOG)
THIRDS = ["".join(RECORDS[:200]), "".join(RECORDS[200:330]), "".join(RECORDS[330:])]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return history(imported(tmp_path_factory.mktemp("whole"), LOG))


@pytest.fixture
def live(tmp_path):
    return save(tmp_path / "logs", b"", "rm.log")


def following(tmp_path, path):
    store = clew.open(tmp_path / "live.db")
    return store, closing(store.follow(path, interval_s=0))


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def test_a_log_written_in_pieces_that_end_anywhere(tmp_path, live, whole):
    store, looks = following(tmp_path, live)
    with looks as looks:
        assert next(looks)["events"] == 0
        for start in range(0, len(LOG), 7001):
            append(live, LOG[start : start + 7001])
            assert next(looks)["events"] == len(history(store))
    assert history(store) == whole


def test_a_record_that_goes_on_after_it_was_stored(tmp_path, live, whole):
    inside = next(at for at, line in enumerate(LINES) if line.startswith("Container killed on request"))
    append(live, THIRDS[0])
    store, looks = following(tmp_path, live)
    with looks as looks:
        for text in ("", "".join(LINES[:inside])[len(THIRDS[0]) :], LINES[inside], "".join(LINES[inside + 1 :])):
            append(live, text)
            next(looks)
    assert history(store) == whole


def rename(live):
    for number in (2, 1):
        if (older := live.with_name(f"rm.log.{number}")).exists():
            older.rename(live.with_name(f"rm.log.{number + 1}"))
    live.rename(live.with_name("rm.log.1"))


def copy_and_truncate(live):
    shutil.copy(live, live.with_name(f"rm.log-{len(list(live.parent.iterdir()))}"))
    os.truncate(live, 0)


def packed(rotate):
    def rotate_and_pack(live):
        rotate(live)
        for file in [file for file in live.parent.glob("rm.log?*") if file.suffix != ".gz"]:
            number = 1 + len(list(live.parent.glob("*.gz")))
            live.with_name(f"rm.log.{10 - number}.gz").write_bytes(gzip.compress(file.read_bytes()))
            file.unlink()

    return rotate_and_pack


def by_date(live):
    live.rename(live.with_name(f"rm-2026-11-{len(list(live.parent.iterdir())):02}.log"))


ROTATIONS = {
    "rename": rename,
    "by date": by_date,
    "copytruncate": copy_and_truncate,
    "rename and gzip": packed(rename),
    "copytruncate and gzip": packed(copy_and_truncate),
}
FIFTHS = ["".join(RECORDS[start:end]) for start, end in pairwise([0, 150, 250, 330, 420, None])]


@pytest.mark.sweep
@pytest.mark.parametrize("rotate", ROTATIONS.values(), ids=ROTATIONS)
@pytest.mark.parametrize("stopped", [False, True], ids=["between two looks", "while stopped"])
def test_two_rotations_that_nobody_saw(tmp_path, live, whole, rotate, stopped):
    save(live.parent, allocation("2026-11-25 12:08:00,000", 1), "rm-2.log")
    append(live, FIFTHS[0])
    store, looks = following(tmp_path, live)
    with looks as looks:
        next(looks)
        for text in FIFTHS[1:3]:
            append(live, text)
            rotate(live)
        append(live, "".join(FIFTHS[3:]))
        if not stopped:
            assert next(looks)["warnings"] == []
    with following(tmp_path, live)[1] as looks:
        assert next(looks)["warnings"] == []
    assert history(store) == whole


def test_copies_that_are_made_while_the_log_looks_empty(tmp_path, live, whole):
    store, looks = following(tmp_path, live)
    with looks as looks:
        for text in THIRDS:
            next(looks)
            append(live, text)
            copy_and_truncate(live)
        next(looks)
    assert history(store) == whole


def test_a_first_follow_leaves_older_files_alone(tmp_path, live):
    save(live.parent, THIRDS[0], "rm.log.1")
    append(live, THIRDS[1])
    for _ in range(2):
        with following(tmp_path, live)[1] as looks:
            assert [file["source"] for file in next(looks)["files"]] == [str(live)]


def test_lines_that_are_gone_are_a_gap_until_their_file_is_imported(tmp_path, live, whole):
    save(live.parent, FIFTHS[0], "rm.log.2")
    for text in (FIFTHS[1], "".join(FIFTHS[3:]), "".join(FIFTHS[3:])):
        live.write_text(text)
        store, looks = following(tmp_path, live)
        with looks as looks:
            warnings = next(looks)["warnings"]
    assert any("when following stopped is gone" in warning for warning in warnings)
    [(at, ms)] = [(at, event[0]) for at, event in enumerate(history(store)) if event[1] == "log.gap"]
    assert history(store)[at - 1][0] <= ms <= history(store)[at + 1][0]
    store.import_logs(save(tmp_path, "".join(FIFTHS[:3])))
    assert history(store) == whole


def test_a_log_that_was_empty_at_first_proves_its_zone(tmp_path, live, whole):
    store, looks = following(tmp_path, live)
    with looks as looks:
        next(looks)
        append(live, later(LOG, hours=-5))
        assert next(looks)["read_as"] == {"zone": "-05:00", "basis": "epoch times"}
    assert history(store) == whole


def set_clock(monkeypatch, stamp):
    """freezegun would lose which pass of the repeated hour a time is in."""
    monkeypatch.setattr(daylight_saving, "time", datetime.fromisoformat(f"{stamp}Z").timestamp)


def proof(stamp):
    ms = int(datetime.fromisoformat(f"{stamp}Z").timestamp()) * 1000
    return f"{stamp},000 INFO {RM}.RMAppManager$ApplicationSummary: appId=application_1_0001,finishTime={ms},a=b\n"


@pytest.mark.parametrize("day", ["2026-03-29", "2026-10-25"])
@pytest.mark.parametrize(
    ("every_min", "a_look", "is_live"), [(4, 1, False), (4, 8, False), (70, 1, True)], ids=["busy", "backlog", "idle"]
)
def test_a_log_that_proved_only_an_offset_is_followed_across_daylight_saving(
    tmp_path, live, monkeypatch, day, every_min, a_look, is_live
):
    times = [datetime.fromisoformat(f"{day} 00:42") + timedelta(minutes=every_min * n) for n in range(8)]
    lines = [allocation(f"{time},000", number) for number, time in enumerate(times, 1)]
    lines[0] = proof(times[0]) + lines[0]
    store, looks = following(tmp_path, live)
    with looks as looks:
        next(looks)
        for at in range(0, len(lines), a_look):
            set_clock(monkeypatch, times[at] if is_live else "2030-01-01 00:00")
            append(live, printed_in("Europe/Berlin", "".join(lines[at : at + a_look])))
            assert not next(looks)["warnings"]
    assert history(store) == history(imported(tmp_path, "".join(lines)))


@pytest.mark.parametrize("zone", ["Asia/Kolkata", "America/Denver"])
def test_a_live_log_has_the_offset_that_the_clock_shows_before_it_proves_one(tmp_path, live, monkeypatch, zone):
    lines = [allocation("2026-03-02 09:00:00,000", 1), proof("2026-03-02 09:00:04")]
    set_clock(monkeypatch, "2026-03-02 09:00:05")
    store, looks = following(tmp_path, live)
    with looks as looks:
        next(looks)
        for line in lines:
            append(live, printed_in(zone, line))
            next(looks)
    assert history(store) == history(imported(tmp_path, "".join(lines)))


@pytest.mark.parametrize(
    ("zone", "now", "containers", "stays_open"),
    [
        ("America/Denver", "09:00:05", 10, True),
        ("Asia/Kolkata", "09:00:05", 10, True),
        ("UTC", "16:00:05", 10, False),
        ("UTC", "16:00:05", 400, True),
    ],
    ids=["tail in the west", "tail in the east", "old and ended", "old and long"],
)
def test_only_a_short_backlog_of_an_open_pipe_is_held_against_the_clock(
    tmp_path, monkeypatch, zone, now, containers, stays_open
):
    backlog = "".join(allocation("2026-03-02 09:00:00,000", number + 1) for number in range(containers))
    set_clock(monkeypatch, f"2026-03-02 {now}")
    reader, writer = socket.socketpair()  # Unlike a pipe, it takes the long backlog at once.
    writer.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2**18)
    store, looks = following(tmp_path, "-")
    with reader, writer, looks as looks:
        monkeypatch.setattr(sys, "stdin", reader)
        if zone == "UTC":
            next(looks)
        writer.sendall(printed_in(zone, backlog).encode())
        if not stays_open:
            writer.close()
        next(looks)
    assert store.sql("SELECT DISTINCT time FROM events") == [{"time": "2026-03-02 09:00:00.000"}]


@pytest.mark.parametrize(("day", "now"), [("2026-03-28", "2030-01-01 00:00"), ("2026-03-29", "2026-03-29 02:00")])
def test_an_idle_hour_is_no_change_of_the_clock(tmp_path, live, monkeypatch, day, now):
    set_clock(monkeypatch, now)
    lines = [proof(f"{day} 00:59:00"), allocation(f"{day} 02:00:00,000", 1)]
    store, looks = following(tmp_path, live)
    with looks as looks:
        next(looks)
        for line in lines:
            append(live, line)
            next(looks)
    assert history(store) == history(imported(tmp_path, "".join(lines)))


@pytest.mark.parametrize("rotate", [rename, copy_and_truncate, os.remove])
@pytest.mark.parametrize("folder", [False, True], ids=["file", "folder"])
def test_rotation_loses_nothing_that_was_written_just_before_it(tmp_path, live, whole, rotate, folder):
    append(live, THIRDS[0][:30_000])
    store, looks = following(tmp_path, live.parent if folder else live)
    with looks as looks:
        next(looks)
        for rest, following_file in ((THIRDS[0][30_000:], THIRDS[1]), (THIRDS[1][500:], THIRDS[2])):
            append(live, rest)
            rotate(live)
            append(live, following_file[:500])
            next(looks)
        append(live, THIRDS[2][500:])
        next(looks)
    assert history(store) == whole


def test_a_file_that_is_emptied_and_grows_past_its_old_size_between_two_looks(tmp_path, live, whole):
    append(live, THIRDS[0])
    store, looks = following(tmp_path, live)
    with looks as looks:
        next(looks), next(looks)
        live.write_text(THIRDS[1] + THIRDS[2])
        next(looks)
    assert history(store) == whole


def test_following_starts_near_the_end_of_a_long_file_and_cites_the_right_lines(tmp_path, live, monkeypatch):
    monkeypatch.setattr(tails, "_OVERLAP_BYTES", 3000)
    append(live, THIRDS[0] + THIRDS[1])
    store, looks = following(tmp_path, live)
    with looks as looks:
        next(looks)
        append(live, THIRDS[2])
        next(looks)
    lines = "SELECT type, subject, line FROM events ORDER BY seq"
    assert store.sql(lines) == imported(tmp_path, LOG).sql(lines)


def test_new_logs_in_a_folder_are_followed_and_other_daemons_are_not(tmp_path, whole):
    (tmp_path / "logs").mkdir()
    store, looks = following(tmp_path, tmp_path / "logs")
    with looks as looks:
        next(looks)
        save(tmp_path / "logs", "2026-11-25 12:08:00,000 ERROR datanode.DataNode: not ours\n", "dn.log")
        save(tmp_path / "logs", LOG, "rm.log")
        next(looks)
    assert history(store) == whole


def test_the_wall_clock_does_not_reach_the_store(tmp_path):
    digests = set()
    for now in ("2001-01-01", "2091-06-30 23:59:59"):
        live = save(tmp_path / now, THIRDS[0], "rm.log")
        store, looks = following(tmp_path / now, live)
        with freeze_time(now) as clock, looks as looks:
            for text in ("", *THIRDS[1:]):
                append(live, text)
                clock.tick(86_400)
                next(looks)
        digests.add(digest(store))
    assert len(digests) == 1


@pytest.mark.sweep
@pytest.mark.parametrize("stop", [signal.SIGINT, None], ids=["ctrl-c", "end of input"])
def test_the_command_follows_a_pipe_while_others_read(tmp_path, whole, stop):
    store = clew.open(tmp_path / "live.db")
    command = [sys.executable, "-m", "clew", "import", store.path, "-", "--follow"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as process:
        assert process.stderr.readline().startswith("Following")
        process.stdin.write(LOG)
        process.stdin.flush()
        if stop:
            wait_until(lambda: history(store) == whole)
            process.send_signal(stop)
        printed, _ = process.communicate(timeout=60)
    assert (process.returncode, history(store)) == (0, whole)
    assert printed.startswith(f"Added {len(whole):,} events")
