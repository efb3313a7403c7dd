"""Stores from both sources, for the tests that move through a log."""

import gzip

import pytest
from stores import RECORDINGS, busy_cluster, rows_of

import clew
from clew.replay.writing.recorder import recording

SNAPSHOT_EVERY = "37"


def make_store(folder, name, form):
    """`form` is `run`, `log`, `mid-life` (the log's last two thirds) or `reversed` (its halves, newest first)."""
    store = clew.open(folder / f"{name.replace('/', '-')}.{form}.db")
    if store.path.exists():
        return store
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CLEW_SNAPSHOT_EVERY", SNAPSHOT_EVERY)
        if form == "run":
            store.run(RECORDINGS / f"{name}.jsonl.gz")
            return store
        lines = gzip.decompress((RECORDINGS / f"{name}.log.gz").read_bytes()).splitlines(keepends=True)
        cut = _record_near(lines, len(lines) * 2 // 3 if form == "reversed" else len(lines) // 3)
        parts = {"log": [lines], "mid-life": [lines[cut:]], "reversed": [lines[cut:], lines[:cut]]}[form]
        for number, part in enumerate(parts):
            (log := folder / f"rm.log.{number}").write_bytes(b"".join(part))
            store.import_logs(log)
    return store


def revived_store(folder):
    """A restart forgets an application. It settles, and comes back, so its rows inherit from their earlier selves."""
    store = clew.open(folder / "revived.db")
    if not store.path.exists():
        first = busy_cluster(4, restart_at=5.2)[:15]
        later = [(at + 40, *rest) for at, *rest in busy_cluster(3)[5:]]
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("CLEW_SNAPSHOT_EVERY", "7")
            with recording(store.path, "import") as recorder:
                recorder.append(rows_of([*first, (30, "rm.active", None, {}), *later, (90, "rm.active", None, {})]))
    return store


def _record_near(lines, index):
    return next(
        at for at in range(index, len(lines)) if lines[at][:4].isdigit() and lines[at][:23] != lines[at - 1][:23]
    )
