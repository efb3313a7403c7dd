"""A window gives the figures and the causes of the store that it was cut from."""

import lzma
from datetime import timedelta

import pytest
from folding import part
from incidents import log_text, questions
from stores import RECORDINGS, cli, cli_json, table
from windows import figures, recorded, store_of, times

import clew
from clew.core.projections.tables import TABLES
from clew.replay import worker
from clew.replay.writing import worker_projector

CAPTURE = RECORDINGS.parent / "captures/3.3.6-capacity"
DEBUG_LOG = RECORDINGS.parent / "daemons/capture/rm.log.xz"
FAULTS = "workloads/faults/faults-1.log.gz"


def captured(folder, pattern):
    store = clew.open(folder / "whole.db")
    store.import_logs(*CAPTURE.glob(pattern))
    return store


SOURCES = {
    "rotated": lambda folder: store_of(folder, part(recorded(FAULTS), 0.25, 0.7)),
    "gap": lambda folder: store_of(folder, part(recorded(FAULTS), 0, 0.3), part(recorded(FAULTS), 0.45, 0.65)),
    "node managers": lambda folder: captured(folder, "*.log.xz"),
    "polls": lambda folder: captured(folder, "rest*"),
    "run": lambda folder: store_of(folder, recorded("incidents/preempted.jsonl.gz"), suffix="jsonl"),
    "created queues": lambda folder: store_of(
        folder, recorded("settings/created-queues-restart.jsonl.gz"), suffix="jsonl"
    ),
    "GPUs": lambda folder: store_of(folder, recorded("settings/gpus-vectors.log.gz")),
    "DEBUG": lambda folder: store_of(folder, lzma.decompress(DEBUG_LOG.read_bytes()).decode()),
    "fair run": lambda folder: store_of(folder, recorded("fair/preempted-min-share.jsonl.gz"), suffix="jsonl"),
}


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.slow
def test_the_same_figures(tmp_path, source):
    whole = SOURCES[source](tmp_path)
    start, middle, end = times(whole, 0.4, 0.6, 0.85)
    for redact in (False, True):
        result = whole.extract(tmp_path / f"{redact}.db", start=start, end=end, redact=redact)
        window = clew.open(result["store"])
        for at in (start, middle, end):
            assert figures(window, at, result["stand_ins"]) == figures(whole, at)
        verified = window.verify()
        assert (verified["problems"], verified["decided_again"]) == (
            [],
            source in ("run", "fair run", "created queues") and not redact,
        )


@pytest.mark.slow
@pytest.mark.parametrize("source", ["gap", "run"])
def test_folding_in_a_worker_changes_nothing(tmp_path, monkeypatch, source):
    monkeypatch.setenv("CLEW_SNAPSHOT_EVERY", "50")
    whole = SOURCES[source](tmp_path)
    start, end = times(whole, 0.2, 0.9)
    whole.extract(tmp_path / "alone.db", start=start, end=end)
    monkeypatch.setattr(worker_projector, "WORTH_A_WORKER_EVENTS", 0)
    monkeypatch.setattr(worker_projector, "_BATCHES_AHEAD", 1)
    monkeypatch.setattr(worker, "processors", lambda: 2)
    monkeypatch.setattr(worker_projector.Projector, "fold", None)  # So it cannot be done here.
    whole.extract(tmp_path / "helped.db", start=start, end=end)
    assert len(table(tmp_path / "alone.db", "snapshots")) > 2
    for name in ("commits", "snapshots", *TABLES):
        assert table(tmp_path / "helped.db", name) == table(tmp_path / "alone.db", name)


@pytest.mark.sweep
@pytest.mark.parametrize("name", ["am-failed", "am-limit", "node-lost", "preempted", "rejected", "invalid-ask"])
def test_the_same_causes(tmp_path, name):
    whole = store_of(tmp_path, log_text(name))
    first = min(row["submitted"] for row in whole.apps())
    result = whole.extract(tmp_path / "out.db", start=first, redact=True)
    stand_ins, window = {real: given for given, real in result["stand_ins"].items()}, clew.open(tmp_path / "out.db")
    for one in questions(name):
        host, colon, port = one["id"].partition(":")
        answer = window.why(stand_ins.get(host, host) + colon + port, one["when"])
        assert answer["cause"] == whole.why(one["id"], one["when"])["cause"]
    assert [one["kind"] for one in window.report()["findings"]] == [one["kind"] for one in whole.report()["findings"]]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return store_of(tmp_path_factory.mktemp("whole"), log_text("node-lost"))


def test_a_node_that_was_lost_before_the_window_keeps_its_cause(whole, tmp_path):
    node = next(row for row in whole.nodes() if row["state"] == "LOST")["id"]
    [start] = times(whole, 0.99)
    whole.extract(tmp_path / "out.db", start=start)
    assert clew.open(tmp_path / "out.db").why(node)["cause"] == "node-lost"


def test_evidence_keeps_its_file_and_line_and_no_text_is_from_outside(whole, tmp_path):
    start, end = times(whole, 0.3, 0.6)
    whole.extract(tmp_path / "out.db", start=start, end=end)
    with clew.open(tmp_path / "out.db")._reading() as reader:
        [text] = reader.texts(0)
        lines = reader.lines(text.id)[:-1]
    assert lines == log_text("node-lost").split("\n")[text.first_line - 1 :][: len(lines)]
    stamps = [line[:19] for line in lines if line.startswith("20")]
    assert f"{start:%F %T}" <= min(stamps) < max(stamps) <= f"{end:%F %T}"


def test_a_window_can_be_cut_again_and_can_grow(whole, tmp_path):
    start, middle, end = times(whole, 0.2, 0.5, 0.8)
    whole.extract(tmp_path / "first.db", start=start, end=end)
    first = clew.open(tmp_path / "first.db")
    first.extract(tmp_path / "second.db", start=middle)
    assert figures(clew.open(tmp_path / "second.db"), end) == figures(whole, end)
    first.import_logs(whole.path.with_name("0.log"))
    assert figures(first, None) == figures(whole, None)
    assert first.verify()["ok"]


def test_it_never_overwrites(whole, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    (tmp_path / "link").symlink_to(tmp_path / "nothing")
    for out in (tmp_path / "notes.txt", tmp_path / "link", whole.path, tmp_path):
        result = cli("extract", whole.path, out)
        assert (result.exit_code, "never overwrites" in result.stderr) == (1, True)
    assert (tmp_path / "notes.txt").read_text() == "mine"
    assert not (tmp_path / "nothing").exists()


def test_a_bad_window_gets_the_range_and_leaves_no_file(whole, tmp_path):
    start, end = times(whole, 0.2, 0.8)
    for window in ((end, start), (start, start), (end + timedelta(days=1), end + timedelta(days=2))):
        result = cli("extract", whole.path, tmp_path / "out.db", "--from", window[0], "--to", window[1])
        assert (result.exit_code, "the store has" in result.stderr) == (1, True)
    assert not list(tmp_path.iterdir())


def test_a_redacted_store_takes_no_more(whole, tmp_path):
    assert cli_json("extract", whole.path, tmp_path / "out.db", "--redact")["redacted"]
    with pytest.raises(clew.ClewError, match="is redacted"):
        clew.open(tmp_path / "out.db").import_logs(whole.path.with_name("0.log"))


def test_an_ending_that_a_later_poll_repeats_is_known_with_or_without_that_poll(tmp_path):
    whole, app, at = clew.open(tmp_path / "whole.db"), "application_1798534810047_0002", "09:03:02.405"
    whole.import_logs(CAPTURE.with_name("3.3.6-fair") / "rest.jsonl.xz")
    whole.extract(tmp_path / "out.db", end=at)
    assert [store.why(app, at)["cause"] for store in (whole, clew.open(tmp_path / "out.db"))] == ["killed", "killed"]


@pytest.mark.sweep
@pytest.mark.parametrize("source", ["gap", "node managers", "polls", "run"])
def test_usage_that_is_marked_complete_is_that_of_the_whole_store(tmp_path, source):
    whole = SOURCES[source](tmp_path)
    start, end = times(whole, 0.2, 0.8)
    whole.extract(tmp_path / "out.db", start=start, end=end)
    billed = {row["app"]: row["mb_seconds"] for row in whole.usage(by=["app"], start=start, end=end)}
    rows = clew.open(tmp_path / "out.db").usage(by=["app"], start=start, end=end)
    complete = {row["app"]: row["mb_seconds"] for row in rows if row["complete"]}
    assert complete
    assert complete == {app: billed[app] for app in complete}


def test_a_peak_after_the_window_is_not_the_windows(tmp_path):
    """In a log that begins in mid-life, the containers give a floor, and they go on past `end`."""
    whole = store_of(tmp_path, part(recorded("workloads/partitions/partitions-1.log.gz"), 0.25))
    start, end = times(whole, 0.4, 0.8)
    whole.extract(tmp_path / "out.db", start=start, end=end)
    rows, cut = (store.capacity(start=start, end=end) for store in (whole, clew.open(tmp_path / "out.db")))
    peaks = {row["id"]: row["peak_mb"] for row in rows}
    assert peaks["root.ml"] == 15360
    assert peaks == {row["id"]: row["peak_mb"] for row in cut}


@pytest.mark.parametrize("source", ["rm.log*", "rest*"])
def test_what_ended_before_the_window_has_its_cause_if_a_restart_tells_of_it_again(tmp_path, source):
    captured(tmp_path, source).extract(tmp_path / "out.db", start="08:51:08")
    window = clew.open(tmp_path / "out.db")
    causes = [window.why(f"application_1798534112016_000{number}", "08:51:10")["cause"] for number in (1, 2, 3, 4)]
    assert causes == ["reported-failure", "killed", "none", "am-failed"]
