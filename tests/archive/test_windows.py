"""All of an archive but Spark: the steps that executors run, and the windows that are cut from their output."""

import gzip
import json
import lzma
import re
import shutil
from datetime import datetime, timedelta
from itertools import groupby
from pathlib import Path
from unittest.mock import Mock

import msgspec
import pyarrow
import pytest
from archives import alive, moments, slowed_log
from folding import part
from pyarrow import parquet
from stores import RECORDINGS, cli
from windows import figures

import clew
from clew.events.text.times import utc_text
from clew.ingest.archive import checkpoints, days, layout, pieces, splits
from clew.ingest.archive.blocks import Block, in_replay_order
from clew.ingest.archive.pieces import Parsed, Piece

pytestmark = pytest.mark.slow

SINCE, UNTIL = "2027-03-02 17:20", "2027-03-03 11:00"
EVENTS = "SELECT time, type, subject, data, line FROM events ORDER BY step"


def split(name, content, size):
    """As Spark's text source does: a split ends with the line that crosses its boundary."""
    starts = sorted({0, *(content.find(b"\n", at) + 1 for at in range(size, len(content), size))} - {len(content)})
    parts = {start: content[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True)}
    cuts = splits.plan(name, [splits.examine(start, part, "utf-8") for start, part in parts.items()])
    return [cut.piece(name, parts[cut.start]) for cut in cuts]


def sequenced(given, zone="UTC", archived=()):
    """Each day's blocks, and what came of each file."""
    found = [item for piece in given for item in pieces.parse(piece, zone, "utf-8")]
    blocks = {}
    for day, batches in groupby(sorted(item for item in found if isinstance(item, Parsed)), lambda item: item.day):
        results = days.sequence(day, zone, [*dict(archived).get(day, ()), *batches])
        if new := sorted(item[1] for item in results if not isinstance(item, days.Day)):
            blocks[day] = new
    return blocks, [item for item in found if not isinstance(item, Parsed)]


def events_of(blocks):
    rows = [row for day in blocks.values() for _, run in in_replay_order(day) for row in run]
    return [(utc_text(ms), kind, subject, data, line) for ms, _, kind, subject, data, _, line in rows]


def plain_events(tmp_path, text, zone=None):
    (tmp_path / "rm.log").write_text(text)
    store = clew.open(tmp_path / "plain.db")
    store.import_logs(tmp_path / "rm.log", tz=zone)
    return [tuple(row.values()) for row in store.sql(EVENTS)]


@pytest.fixture(scope="module")
def text():
    return slowed_log("resizing")


@pytest.fixture(scope="module")
def plain(text, tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    plain_events(folder, text)
    return clew.open(folder / "plain.db")


@pytest.fixture(scope="module")
def blocks(text):
    return sequenced(split("rm.log", text.encode(), 30_000))[0]


@pytest.fixture(scope="module")
def archive(blocks, tmp_path_factory):
    return written(blocks, tmp_path_factory.mktemp("archive"))


def written(blocks, out):
    restated = list(checkpoints.of_each_day((day, block) for day in blocks for block in blocks[day]))
    for day in blocks:
        checkpoint = [
            dict(zip(("step", "type", "subject", "data"), row[1:], strict=True)) for row in restated if row[0] == day
        ]
        for name, rows in ((layout.BLOCKS, list(map(Block._asdict, blocks[day]))), (layout.CHECKPOINT, checkpoint)):
            (folder := out / f"cluster=east/day={day}/{name}").mkdir(parents=True)
            parquet.write_table(pyarrow.Table.from_pylist(rows), folder / "part-0.parquet")
    times = [row[0] for day in blocks.values() for _, run in in_replay_order(day) for row in run]
    (out / "cluster=east/_archive.json").write_bytes(
        msgspec.json.encode(layout.Manifest(1, "UTC", times[0], times[-1]))
    )
    return out


def test_splits_give_the_events_and_lines_of_a_plain_import(blocks, plain):
    assert len(blocks) == 4
    assert events_of(blocks) == [tuple(row.values()) for row in plain.sql(EVENTS)]


def test_a_record_longer_than_a_split_stays_whole(tmp_path):
    stack = "".join(f"\tat a.B.{'c' * 3 * n}(B.java:{n})\n" for n in range(60))
    logger = "org.apache.hadoop.yarn.server.resourcemanager.ResourceManager"
    text = "".join(
        f"2027-03-01 06:00:0{n},000 ERROR {logger}: Broken\njava.io.IOException: {n}\n{stack}" for n in range(4)
    )
    assert events_of(sequenced(split("rm.log", text.encode(), 300))[0]) == plain_events(tmp_path, text)


def test_overlapping_files_and_a_second_run_add_nothing(text, blocks):
    lines = text.encode().splitlines(keepends=True)[:2400]
    parts = [Piece("rm.log", b"".join(lines[900:])), Piece("rm.log.1.gz", gzip.compress(b"".join(lines[:1500])))]
    found = [event[:4] for event in events_of(sequenced(parts)[0])]
    assert len(found) > 500
    assert found[:-1] == [event[:4] for event in events_of(blocks)][: len(found) - 1]
    assert sequenced([Piece("copy.log", text.encode())], archived=blocks)[0] == {}


@pytest.mark.parametrize(
    ("zone", "stamps"),
    [
        ("UTC", ["03-01 23:59:59,900", "03-02 00:00:00,100", "03-01 23:59:59,950", "03-02 00:00:01,000"]),
        ("UTC", ["03-01 23:50:00,000", "03-02 00:05:00,000", "03-01 23:56:00,000", "03-02 00:06:00,000"]),
        ("Europe/Berlin", ["10-31 01:50:00,000", "10-31 02:40:00,000", "10-31 02:10:00,000", "10-31 03:10:00,000"]),
    ],
)
def test_a_clock_that_goes_back_around_midnight_loses_and_repeats_nothing(tmp_path, zone, stamps):
    logger = "org.apache.hadoop.yarn.server.resourcemanager.rmnode.RMNodeImpl"
    text = "".join(
        f"2027-{at} INFO {logger}: h{n}:1 Node Transitioned from NEW to RUNNING\n" for n, at in enumerate(stamps)
    )
    found = events_of(sequenced([Piece("rm.log", text.encode())], zone)[0])
    assert len(found) == 4
    assert found == plain_events(tmp_path, text, zone)


def test_a_damaged_file_gives_nothing_and_one_of_another_kind_is_skipped(text):
    packed = gzip.compress(text.encode())
    files = {"bad.gz": packed[:-8] + bytes(8), "noise.log": bytes(range(256)), "gc.log": b"[0.1s] Pause Young\n"}
    blocks, of_pieces = sequenced([Piece(name, content) for name, content in files.items()])
    assert blocks == {}
    assert [(len(result.unreadable), len(result.skipped)) for result in of_pieces] == [(1, 0), (1, 0), (0, 1)]


def test_a_window_equals_the_plain_import_from_its_own_days_alone(archive, plain, tmp_path):
    copy = shutil.copytree(archive, tmp_path / "archive")
    for path in [*copy.glob("*/day=2027-03-01/*/*"), *copy.glob("*/day=2027-03-04/*/*")]:
        path.write_bytes(b"not to be read")
    assert cli("import", tmp_path / "window.db", copy, "--from", SINCE, "--to", UNTIL).exit_code == 0
    window = clew.open(tmp_path / "window.db")
    for at in moments(SINCE, UNTIL):
        assert alive(window, at) == alive(plain, at)
    assert min(row["started"] or SINCE for row in window.containers(at=SINCE, live=True)) < "2027-03-02"
    assert window.sql("SELECT * FROM findings") == []
    assert window.sql("SELECT datetime(max(last_ms) / 1000, 'unixepoch') AS t FROM texts")[0]["t"] <= f"{UNTIL}:00"
    before = window.state().as_dict()
    window.rebuild()
    assert window.state().as_dict() == before
    assert window.verify()["ok"]


def test_a_window_can_grow_but_not_move(archive, plain, tmp_path):
    window = clew.open(tmp_path / "window.db")
    window.import_logs(archive, since=SINCE, until="20:00")
    assert window.state().time == "2027-03-02 20:00:00.000"
    assert window.import_logs(archive, since=SINCE, until="20:00")["new_events"] == 0
    window.import_logs(archive, since=SINCE, until=UNTIL)
    assert alive(window, UNTIL) == alive(plain, UNTIL)
    with pytest.raises(clew.ClewError, match="needs a new store"):
        window.import_logs(archive, since="2027-03-03 12:00")


def test_the_whole_archive_is_a_plain_import(archive, plain, tmp_path):
    whole = clew.open(tmp_path / "whole.db")
    whole.import_logs(archive / "cluster=east")
    assert whole.state().as_dict() == plain.state().as_dict()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--from", "2027-04-01", "--to", "2027-04-02"], "the archive holds 2027-03-01 06:00:00.000 to 2027-03-04"),
        (["--to", "2026-01-01"], "outside the archive"),
        (["--from", UNTIL, "--to", SINCE], "is after --to"),
        (["--from", "soon"], "cannot read the time"),
        (["--from", "12:00"], "fits several moments"),
        (["--from", SINCE, "--tz", "Asia/Tokyo"], "time zone UTC"),
    ],
)
def test_a_bad_window_is_refused_and_makes_no_store(archive, tmp_path, options, message):
    result = cli("import", tmp_path / "window.db", archive, *options)
    assert (result.exit_code, message in result.stderr) == (1, True), result.stderr
    assert not list(tmp_path.iterdir())


def test_a_damaged_archive_is_named(archive, tmp_path):
    copy = shutil.copytree(archive, tmp_path / "archive")
    next(copy.glob("*/day=2027-03-03/_blocks/*")).write_bytes(b"rubbish")
    with pytest.raises(clew.ClewError, match="cannot read the archive"):
        clew.open(tmp_path / "window.db").import_logs(copy, since=SINCE, until=UNTIL)
    shutil.rmtree(copy / "cluster=east/day=2027-03-02/_checkpoint")
    with pytest.raises(clew.ClewError, match="cannot read the archive"):
        clew.open(tmp_path / "window.db").import_logs(copy, since=SINCE, until=SINCE)
    assert not (tmp_path / "window.db").exists()


@pytest.mark.parametrize("library", ["libjvm", "libhdfs"])
def test_hdfs_without_its_client_gets_one_line_that_says_what_to_set(tmp_path, monkeypatch, library):
    failure = OSError(f"Unable to load {library}" + f"\ndlopen(/opt/{library}.so) failed" * 70)
    monkeypatch.setattr("pyarrow.fs.FileSystem", Mock(**{"from_uri.side_effect": failure}))
    result = cli("import", tmp_path / "window.db", "hdfs:///archive", "--from", SINCE)
    [line] = result.stderr.splitlines()
    assert result.exit_code == 1
    assert f"hdfs:///archive: Unable to load {library}; HDFS needs a Hadoop client, with JAVA_HOME" in line
    assert "dlopen" not in line


def test_without_java_or_spark_it_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("JAVA_HOME", raising=False)
    result = cli("archive", tmp_path, tmp_path / "out")
    assert result.exit_code == 1
    assert "install" in result.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("shares", [[(0.3, 1)], [(0, 0.15), (0.25, 1)]], ids=["rotated", "with a gap"])
def test_a_window_of_a_broken_log_equals_the_plain_import(text, tmp_path, shares):
    files = {f"rm.log.{number}": part(text, *share) for number, share in enumerate(shares)}
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    plain, window = clew.open(tmp_path / "plain.db"), clew.open(tmp_path / "window.db")
    plain.import_logs(*(tmp_path / name for name in files), tz="UTC")
    blocks = sequenced([Piece(name, content.encode()) for name, content in files.items()])[0]
    window.import_logs(written(blocks, tmp_path / "archive"), since=SINCE, until=UNTIL)
    for at in moments(SINCE, UNTIL):
        assert figures(window, at) == figures(plain, at)


def test_node_managers_are_archived_among_the_rms_events(tmp_path):
    files = sorted((RECORDINGS.parent / "captures/3.3.6-capacity").glob("*.xz"))
    blocks, results = sequenced([Piece(str(path), path.read_bytes()) for path in files])
    assert [one.reason for result in results for one in result.skipped] == ["saved replies, which only a store takes"]
    plain, whole = clew.open(tmp_path / "plain.db"), clew.open(tmp_path / "whole.db")
    plain.import_logs(*(path for path in files if ".log" in path.name))
    whole.import_logs(written(blocks, tmp_path / "archive"))
    assert any(row["type"].startswith("nm.") for row in whole.sql(EVENTS))
    assert whole.sql(EVENTS) == plain.sql(EVENTS)
    assert sequenced([Piece("nm1.log", lzma.decompress(files[0].read_bytes()))], archived=blocks)[0] == {}


def test_a_file_that_needs_its_beginning_is_not_split(text):
    lines = text.splitlines()[:300]
    forms = {
        "stock": "\n".join(lines),
        "JSON": "\n".join(json.dumps({"log": line}) for line in lines),
        "reversed": "\n".join(line for line in reversed(text.splitlines()[:900]) if line.startswith("20")),
        "NM": lzma.decompress((RECORDINGS.parent / "captures/3.3.6-fair/nm1.log.xz").read_bytes()).decode(),
    }
    whole = {name for name, form in forms.items() if splits.needs_its_beginning(form.encode()[:300_000], "utf-8")}
    assert whole == {"JSON", "reversed", "NM"}


def test_the_logs_prove_their_zone():
    log = gzip.decompress((RECORDINGS / "incidents/killed.log.gz").read_bytes()).decode()

    def ahead(hours):
        shifted = re.sub(
            r"(?m)^(20\S+ \S{8})", lambda at: str(datetime.fromisoformat(at[1]) + timedelta(hours=hours)), log
        )
        return Piece(f"{hours}.log", shifted.encode())

    assert pieces.proven_zone(sequenced([ahead(2)])[1]) == "+02:00"
    with pytest.raises(clew.ClewError, match="more than one offset"):
        pieces.proven_zone([*sequenced([ahead(1)])[1], *sequenced([ahead(2)])[1]])


def test_an_archive_of_the_first_release_still_reads(plain, tmp_path):
    window = clew.open(tmp_path / "window.db")
    window.import_logs(Path(__file__).parent / "released", since=SINCE, until="23:00")
    for at in moments(SINCE, "2027-03-02 23:00"):
        got, wanted = alive(window, at), alive(plain, at)
        wanted["queues"] = [row | {"am_limit_mb": None} for row in wanted["queues"]]  # That release could not tell it.
        assert got == wanted
