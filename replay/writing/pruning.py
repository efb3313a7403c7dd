"""Drops the history before a moment, and puts a checkpoint in its place.

The hash chains start at its first event, so what remains is written anew, in the same file and in one transaction.
Its first event names the digest that the store had until then.
"""

from pathlib import Path

import msgspec

from clew.events import observations
from clew.events.shapes import LogRow, draft
from clew.replay.moments import cluster_at
from clew.replay.when import Position
from clew.replay.writing.cutting import CHECKPOINT, Stretch, checkpoint_of, stretches
from clew.replay.writing.recorder import derive_again, writing
from clew.store.chain import LOG_COLUMNS
from clew.store.log import LogWriter, encode
from clew.store.packing import PackedText, pack_text
from clew.store.reader import END, POLL_NOTE, Reader
from clew.store.rewriting import empty_log, without_triggers
from clew.store.search import AMONG, as_json

_ROWS_AT_ONCE = 8192


def prune(path: Path, before_ms: int) -> int:
    """Keeps what came after that time. Returns how many events were dropped."""
    with writing(path) as reader:
        step = reader.step_at(ms=before_ms)
        if not step or before_ms <= reader.pruned_ms:
            return 0
        cluster = cluster_at(reader, Position(step=step))
        note = observations.HistoryPruned(events=step, digest=reader.digest())
        events = [draft(observations.HISTORY_PRUNED, None, note), *checkpoint_of(cluster)]
        kept = list(stretches(reader, step, END))
        _set_aside(reader, kept, before_ms)
        log = LogWriter(reader)
        text = log.add_text(CHECKPOINT, pack_text(""), 1, before_ms, before_ms, POLL_NOTE)  # Logs follow it too.
        log.append(encode([(before_ms, 0, *event, None, None) for event in events]), text, 0)
        _put_back(reader, log, kept)
        log.finish()
        log.index_subjects()
        derive_again(reader)
        reader.connection.execute("COMMIT")
    return step


def _set_aside(reader: Reader, kept: list[Stretch], before_ms: int) -> None:
    """Moves what is kept to temporary tables, and empties those that are truth."""
    execute = reader.connection.execute
    execute("CREATE TEMP TABLE kept_texts AS SELECT * FROM main.texts WHERE 0")
    texts = as_json({text for _, _, text in kept if text})
    execute(f"INSERT INTO kept_texts SELECT * FROM main.texts WHERE last_ms > ? OR id {AMONG}", (before_ms, texts))
    execute(f"CREATE TEMP TABLE kept_log (seq INTEGER PRIMARY KEY, {LOG_COLUMNS})")
    copy = f"INSERT INTO kept_log SELECT seq, {LOG_COLUMNS} FROM main.log WHERE seq BETWEEN ? AND ?"
    reader.connection.executemany(copy, (stretch[:2] for stretch in kept))
    with without_triggers(reader):
        empty_log(reader)
        execute("REPLACE INTO meta VALUES ('pruned_ms', ?)", (str(before_ms),))


def _put_back(reader: Reader, log: LogWriter, kept: list[Stretch]) -> None:
    execute, ids = reader.connection.execute, dict[int | None, int]()
    texts = "SELECT id, source, body, sha256, first_line, first_ms, last_ms, note FROM kept_texts ORDER BY id"
    for key, source, body, sha256, first_line, first_ms, last_ms, note in execute(texts):
        ids[key] = log.add_text(source, PackedText(body, sha256), first_line, first_ms, last_ms, _renumbered(note, ids))
    for first, last, text in kept:
        for start in range(first, last + 1, _ROWS_AT_ONCE):
            bounds = start, min(last, start + _ROWS_AT_ONCE - 1)
            rows: list[LogRow] = execute(
                f"SELECT {LOG_COLUMNS} FROM kept_log WHERE seq BETWEEN ? AND ?", bounds
            ).fetchall()
            log.append(rows, ids.get(text), log.tail)
    execute("DROP TABLE kept_texts")
    execute("DROP TABLE kept_log")


def _renumbered(note: str | None, ids: dict[int | None, int]) -> str | None:
    """A record that was cut between two files names the texts that hold its parts."""
    if not note or '"seam"' not in note:
        return note
    fields = msgspec.json.decode(note)
    fields["seam"] = [ids.get(key, 0) for key in fields["seam"]]
    return msgspec.json.encode(fields).decode()
