"""`import --from --to` on log files."""

import gzip

import pytest
from folding import part
from stores import cli
from windows import figures, recorded, store_of, times

import clew
from clew.ingest.files import seeking
from clew.ingest.windows import log_files

LOG = recorded("workloads/basic/basic-1.log.gz")


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return store_of(tmp_path_factory.mktemp("whole"), LOG)


@pytest.fixture
def as_if_large(monkeypatch):
    monkeypatch.setattr(log_files, "READ_WHOLE_BYTES", 0)
    monkeypatch.setattr(seeking, "PROBE_EVERY_BYTES", 8000)


def window_of(folder, texts, start, end):
    for name, text in texts.items():
        (folder / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    store = clew.open(folder / "window.db")
    return store, store.import_logs(*(folder / name for name in texts), since=start, until=end)


def test_a_small_log_is_known_whole(whole, tmp_path):
    start, end = times(whole, 0.4, 0.6)
    window, summary = window_of(tmp_path, {"rm.log": LOG}, start, end)
    assert (summary["first"], summary["last"], summary["warnings"]) == (
        f"{start:%F %T.%f}"[:23],
        f"{end:%F %T.%f}"[:23],
        [],
    )
    assert [figures(window, at) for at in (start, end)] == [figures(whole, at) for at in (start, end)]
    assert window.import_logs(tmp_path / "rm.log", since=start, until=end)["new_events"] == 0


@pytest.mark.usefixtures("as_if_large")
def test_of_large_logs_only_a_part_is_read_and_nothing_is_wrong(whole, tmp_path):
    start, middle, end = times(whole, 0.45, 0.55, 0.65)
    texts = {"rm.log.2": part(LOG, 0, 0.1), "rm.log.1": part(LOG, 0.1, 0.55), "rm.log": part(LOG, 0.55)}
    window, summary = window_of(tmp_path, texts, start, end)
    assert "the log was read only from" in summary["warnings"][0]
    events = "SELECT time, type, subject, data FROM events WHERE line AND time BETWEEN :first AND :last ORDER BY step"
    span = {"first": summary["first"], "last": summary["last"]}
    assert window.sql(events, parameters=span) == whole.sql(events, parameters=span)
    for row in window.sql("SELECT source, line, subject FROM events WHERE type = 'container.state'"):
        assert row["subject"] in texts[row["source"].rpartition("/")[2]].split("\n")[row["line"] - 1]
    known = 0
    for at in (start, middle, end):
        got, wanted = window.state(at).as_dict(), whole.state(at).as_dict()
        for table in ("queues", "nodes", "containers"):
            rows = {row["id"]: row for row in wanted[table]}
            for row in got[table]:
                cells = {key: row[key] for key in ("state", "used_mb", "memory_mb") if row.get(key) is not None}
                assert cells == {key: rows[row["id"]][key] for key in cells}
                known += len(cells)
    assert known > 100
    assert window.verify()["ok"]


@pytest.mark.usefixtures("as_if_large")
@pytest.mark.parametrize(
    "texts",
    [{"rm.log": part(LOG, 0.5) + part(LOG, 0, 0.5)}, {"rm.log.1.gz": part(LOG, 0, 0.2), "rm.log": part(LOG, 0.2)}],
    ids=["out of order", "packed"],
)
def test_what_cannot_be_skipped_through_is_read_whole(whole, tmp_path, texts):
    start, end = times(whole, 0.45, 0.65)
    assert figures(window_of(tmp_path, texts, start, end)[0], end) == figures(whole, end)


@pytest.mark.usefixtures("as_if_large")
def test_a_window_outside_the_log_gets_its_range(whole, tmp_path):
    result = cli(
        "import", tmp_path / "window.db", whole.path.with_name("0.log"), "--from", "2001-01-01", "--to", "2001-01-02"
    )
    assert (result.exit_code, "the log holds" in result.stderr) == (1, True)
    assert not list(tmp_path.iterdir())
