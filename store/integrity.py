"""Holds the tables that are truth against their hash chains. Each check yields its problems, the earliest first."""

from collections.abc import Iterator
from hashlib import sha256
from zlib import crc32

from clew.store.chain import (
    BLOCK,
    LINKED_COLUMNS,
    LOG_COLUMNS,
    MARK_BYTES,
    canonical,
    digest_at,
    extent,
    link_of,
    marks_of,
)
from clew.store.log_view import VALUES
from clew.store.packing import unpack
from clew.store.reader import Reader

_WITH_SPARE_VALUES = f"""SELECT min(log_data.id) FROM log_data CROSS JOIN log_shapes ON log_shapes.id = shape
    WHERE {" + ".join(f"({one} NOT NULL)" for one in VALUES)} != length(format) - length(replace(format, '%', ''))"""


def file_problems(reader: Reader) -> Iterator[str]:
    for (message,) in reader.connection.execute("PRAGMA integrity_check(1)").fetchall():
        if message != "ok":
            yield f"SQLite finds the file damaged: {message}"


def event_problems(reader: Reader) -> Iterator[str]:
    sealed, block_link, block = 0, b"", list[bytes]()
    for last_seq, marks, link in reader.connection.execute("SELECT * FROM seals ORDER BY last_seq"):
        rows = reader.connection.execute(
            f"SELECT seq, {LOG_COLUMNS} FROM log WHERE seq > ? AND seq <= ? ORDER BY seq", (sealed, last_seq)
        ).fetchall()
        encoded = [canonical(row[1:]) for row in rows]
        block += encoded
        if len(rows) != last_seq - sealed or marks_of(encoded) != marks or link_of(block_link, block) != link:
            yield _culprit(sealed, last_seq, dict(zip((row[0] for row in rows), encoded, strict=True)), marks)
            return
        sealed = last_seq
        if sealed % BLOCK == 0:
            block_link, block = link, []
    if (extra := reader.value("SELECT min(seq) FROM log_entries WHERE seq < 1 OR seq > ?", sealed)) is not None:
        yield f"event {extra} was added without a seal"
    if (padded := reader.value(_WITH_SPARE_VALUES)) is not None:
        yield f"row {padded} of log_data has a value that no event shows"


def _culprit(sealed: int, last_seq: int, encoded: dict[int, bytes], marks: object) -> str:
    if isinstance(marks, bytes) and len(marks) == MARK_BYTES * (last_seq - sealed):
        for index, seq in enumerate(range(sealed + 1, last_seq + 1)):
            if seq not in encoded:
                return f"event {seq} is missing"
            if marks_of([encoded[seq]]) != marks[MARK_BYTES * index : MARK_BYTES * (index + 1)]:
                return f"event {seq} is not as it was sealed"
    return f"events {sealed + 1} to {last_seq} do not match their seal"


def link_problems(reader: Reader) -> Iterator[str]:
    for table, columns in LINKED_COLUMNS.items():
        previous = b""
        rows = reader.connection.execute(f"SELECT id, link, {columns} FROM {table} ORDER BY id")
        for expected, (key, link, *content) in enumerate(rows, 1):
            if key != expected or link != link_of(previous, [canonical(content)]):
                yield f"row {expected} of {table} {'is not as it was sealed' if key == expected else 'is missing'}"
                break
            previous = link


def text_problems(reader: Reader) -> Iterator[str]:
    for key, source, mark, digest, body in reader.connection.execute(
        "SELECT id, source, source_mark, sha256, body FROM texts ORDER BY id"
    ):
        if not isinstance(source, str) or crc32(source.encode()) != mark:
            yield f"the file name of text {key} was changed"
        try:
            whole = sha256(unpack(body)).hexdigest() == digest
        except ValueError:
            whole = False
        if not whole:
            yield f"text {key}, from {source}, is not as it was stored"


def commit_problems(reader: Reader) -> Iterator[str]:
    sizes = [0] * (1 + len(LINKED_COLUMNS))
    commits = reader.connection.execute("SELECT * FROM commits ORDER BY id").fetchall()
    for expected, (key, *sizes, digest) in enumerate(commits, 1):
        if key != expected or digest != digest_at(reader.connection, sizes):
            yield f"the log no longer gives the digest of commit {expected}, when it had {sizes[0]} events"
            return
    if tuple(sizes) != extent(reader.connection):
        yield "the log holds more than its last commit recorded"
