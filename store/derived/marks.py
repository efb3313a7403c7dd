"""Keeps what hindsight found: the marks that the fold follows, and the first folds, to go on from as the log grows."""

from typing import NamedTuple

from clew.store.packing import pack, unpack
from clew.store.reader import Reader


class Lookaheads(NamedTuple):
    """Snapshots at one step. Without a gap the second would equal the first, and is left out."""

    step: int
    plain: bytes
    with_gaps: bytes | None


def load(reader: Reader, after_step: int = 0) -> dict[int, bytes]:
    return dict(reader.connection.execute("SELECT step, mark FROM marks WHERE step > ?", (after_step,)))


def gaps(reader: Reader) -> list[bytes]:
    return [gap for (gap,) in reader.connection.execute("SELECT gap FROM marks WHERE gap IS NOT NULL ORDER BY step")]


def is_filtered(reader: Reader) -> bool:
    return bool(reader.value("SELECT filtered FROM marks ORDER BY step LIMIT 1"))


def write(reader: Reader, rows: list[tuple[int, bool, bytes | None, bytes]]) -> None:
    reader.connection.execute("DELETE FROM marks")
    reader.connection.executemany("INSERT INTO marks VALUES (?, ?, ?, ?)", rows)


def reviewed_step(reader: Reader) -> int | None:
    """How far hindsight has looked. None if it found nothing, and so looks again with each commit."""
    step: int | None = reader.value("SELECT step FROM lookaheads")
    return step


def load_lookaheads(reader: Reader) -> Lookaheads | None:
    row = reader.connection.execute("SELECT step, plain, with_gaps FROM lookaheads").fetchone()
    return row and Lookaheads(row[0], unpack(row[1]), row[2] and unpack(row[2]))


def write_lookaheads(reader: Reader, kept: Lookaheads | None) -> None:
    reader.connection.execute("DELETE FROM lookaheads")
    if kept is not None:
        row = kept.step, pack(kept.plain), kept.with_gaps and pack(kept.with_gaps)
        reader.connection.execute("INSERT INTO lookaheads VALUES (?, ?, ?)", row)


def first_seqs_of_files(reader: Reader) -> list[int]:
    """The first event of each of the RM's files, but for the one that begins the log."""
    sql = """SELECT min(first_seq) FROM placements JOIN texts ON texts.id = text
        WHERE first_line = 1 AND first_ms > (SELECT min(first_ms) FROM texts) AND note != 'poll' GROUP BY text"""
    return [seq for (seq,) in reader.connection.execute(sql)]
