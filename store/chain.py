"""The hash chains, and the digest that sums them up.

Events are sealed in blocks of fixed size, so the chain does not depend on where commits fall. A seal's link covers the
last whole block's link and every event since; its marks, half a CRC for each event, only serve to name the one that
changed. The small tables carry a link on every row. No link covers a path or the wall clock.
"""

import sqlite3
import struct
from collections.abc import Iterable, Sequence
from zlib import crc32

import msgspec

from clew.events.shapes import LogRow

BLOCK = 1024
MARK_BYTES = 2
LOG_COLUMNS = "ms, early_ms, type, subject, data, cause, line"
LINKED_COLUMNS = {
    "texts": "first_line, first_ms, last_ms, note, sha256",
    "placements": "first_seq, text, after",
    "withdrawals": "seq",
    "event_versions": "type, version, first_seq",
}

canonical = msgspec.json.Encoder().encode
_lines = msgspec.json.Encoder().encode_lines


def marks_of(encoded: Sequence[bytes]) -> bytes:
    return shortened(struct.pack(f"<{len(encoded)}I", *map(crc32, encoded)))


def shortened(crcs: bytes) -> bytes:
    """The low half of each."""
    return memoryview(crcs).cast("H")[::2].tobytes()


def link_of(previous: bytes, encoded: Iterable[bytes]) -> bytes:
    from hashlib import sha256  # It loads OpenSSL, which most readers can do without.

    return sha256(previous + b"".join(encoded)).digest()


def link_at(connection: sqlite3.Connection, table: str, key: int) -> bytes:
    """The stored link of a seal or a row; empty before the first."""
    row = connection.execute(f"SELECT link FROM {table} WHERE rowid = ?", (key,)).fetchone()
    return bytes(row[0]) if row else b""


def last_key(connection: sqlite3.Connection, table: str) -> int:
    return int(connection.execute(f"SELECT coalesce(max(rowid), 0) FROM {table}").fetchone()[0])


def append_linked(connection: sqlite3.Connection, table: str, content: tuple[object, ...], **unlinked: object) -> int:
    previous = last_key(connection, table)
    link = link_of(link_at(connection, table, previous), [canonical(content)])
    values = (previous + 1, *content, link, *unlinked.values())
    columns = ", ".join(["id", LINKED_COLUMNS[table], "link", *unlinked])
    connection.execute(f"INSERT INTO {table} ({columns}) VALUES ({', '.join('?' * len(values))})", values)
    return previous + 1


def extent(connection: sqlite3.Connection) -> tuple[int, ...]:
    """How many events are sealed, and how many rows each linked table has: the columns of `commits`."""
    return tuple(last_key(connection, table) for table in ("seals", *LINKED_COLUMNS))


def digest_at(connection: sqlite3.Connection, sizes: Sequence[int]) -> str:
    meta = connection.execute("SELECT name, value FROM meta ORDER BY name").fetchall()
    links = [link_at(connection, table, size) for table, size in zip(("seals", *LINKED_COLUMNS), sizes, strict=True)]
    return link_of(b"", [canonical([meta, sizes, links])]).hex()


def seal_all(connection: sqlite3.Connection) -> None:
    """For a log that has no seals."""
    sealer = Sealer(connection)
    rest = connection.execute(f"SELECT {LOG_COLUMNS} FROM log WHERE seq > {BLOCK} ORDER BY seq")
    while rows := rest.fetchmany(BLOCK):
        sealer.add(rows)
    sealer.seal_rest()


class Sealer:
    """Seals events as they are appended."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._sealed = last_key(connection, "seals")
        self._block_start = self._sealed - self._sealed % BLOCK
        self._link = link_at(connection, "seals", self._block_start)
        sql = f"SELECT {LOG_COLUMNS} FROM log WHERE seq > ? ORDER BY seq LIMIT {BLOCK}"
        self._open = list(map(canonical, connection.execute(sql, (self._block_start,))))

    def is_whole(self) -> bool:
        """Whether the unfinished block is as it was sealed. Sealing it again must not bless an edit."""
        link = link_of(self._link, self._open) if self._open else self._link
        return link == link_at(self._connection, "seals", self._sealed)

    def add(self, rows: Sequence[LogRow]) -> None:
        self._open += _lines(rows).split(b"\n")[:-1]
        while len(self._open) >= BLOCK:
            self._link = self._seal(self._open[:BLOCK])
            self._block_start += BLOCK
            del self._open[:BLOCK]

    def seal_rest(self) -> None:
        if self._block_start + len(self._open) > self._sealed:
            self._seal(self._open)

    def _seal(self, block: list[bytes]) -> bytes:
        link, marks = link_of(self._link, block), marks_of(block[self._sealed - self._block_start :])
        self._sealed = self._block_start + len(block)
        self._connection.execute("INSERT INTO seals VALUES (?, ?, ?)", (self._sealed, marks, link))
        return link
