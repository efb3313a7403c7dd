"""A file that has grown is read from near its old end, with the very result of reading all of it."""

import gzip

import pytest
from stores import RECORDINGS, tamper

import clew
from clew.ingest.files import chunks
from clew.ingest.importer import batches, bookmarks

LOG = gzip.decompress((RECORDINGS / "incidents" / "rm-restart.log.gz").read_bytes())
CUT = len(LOG) * 4 // 5


@pytest.fixture(autouse=True)
def parsed(monkeypatch):
    """The first line of each batch that is parsed."""
    lines, rows_of = [], batches.rows_of
    monkeypatch.setattr(chunks, "READ_BYTES", 8192)
    monkeypatch.setattr(batches, "rows_of", lambda *given: lines.append(given[1]) or rows_of(*given))
    return lines


def imported(store, text, name="rm.log", **options):
    (store.path.parent / name).write_bytes(text)
    return store.import_logs(store.path.parent / name, **options)


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
@pytest.mark.parametrize("cuts", [[CUT, None], [CUT + 777, CUT + 778, CUT + 9000, None], [None, None]])
@pytest.mark.slow
def test_it_equals_a_whole_reading(tmp_path, parsed, cuts, newline):
    text = LOG.replace(b"\n", newline)
    quick, slow = clew.open(tmp_path / "quick.db"), clew.open(tmp_path / "slow.db")
    for store in (quick, slow):
        imported(store, text[: cuts[0]])
    for cut in cuts[1:]:
        tamper(slow.path, "DELETE FROM bookmarks")
        expected = imported(slow, text[:cut], "rm.log.1")
        parsed.clear()
        found = imported(quick, text[:cut], "rm.log.1")
        assert min(parsed) > LOG.count(b"\n") // 3
        assert (found["new_events"], found["files"]) == (expected["new_events"], expected["files"])
        assert quick.verify() == slow.verify()


def test_a_file_that_differs_anywhere_is_read_whole(tmp_path, parsed):
    store, at = clew.open(tmp_path / "a.db"), LOG.index(b"Container Transitioned", 20_000)
    imported(store, (LOG[:at] + b"c" + LOG[at + 1 :])[:CUT])
    parsed.clear()
    imported(store, LOG)
    assert min(parsed) == 1


def test_another_parser_reads_it_whole(tmp_path, parsed, monkeypatch):
    imported(clew.open(tmp_path / "a.db"), LOG)
    monkeypatch.setattr(bookmarks, "fingerprint", lambda: 1)
    parsed.clear()
    imported(clew.open(tmp_path / "a.db"), LOG)
    assert min(parsed) == 1


def test_a_file_that_is_replaced_meanwhile_is_refused(tmp_path, monkeypatch):
    store, checked = clew.open(tmp_path / "a.db"), bookmarks.checked
    imported(store, LOG[:CUT])
    monkeypatch.setattr(
        bookmarks, "checked", lambda *given: (tmp_path / "rm.log").write_bytes(LOG[9:]) and checked(*given)
    )
    with pytest.raises(clew.ClewError, match="changed while it was being read"):
        imported(store, LOG)


@pytest.mark.parametrize(
    "text", [LOG + LOG, b"".join(b"h1: " + line for line in LOG.splitlines(True))], ids=["joined", "prefixed"]
)
def test_a_file_that_is_not_simple_leaves_no_bookmark(tmp_path, text):
    store = clew.open(tmp_path / "a.db")
    imported(store, text)
    assert store.sql("SELECT * FROM bookmarks") == []


def test_no_bookmark_is_left_while_a_clock_that_stepped_back_has_not_caught_up(tmp_path):
    at = LOG.index(b"\n2026-10-27 06:44", len(LOG) // 4)
    text = LOG[:at].replace(b"2026-10-27 06:44", b"2026-10-27 07:40") + LOG[at:]
    store = clew.open(tmp_path / "a.db")
    assert "the clock steps back" in imported(store, text)["warnings"][-1]
    assert store.sql("SELECT * FROM bookmarks") == []
