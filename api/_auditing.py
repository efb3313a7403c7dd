"""SQL, audits, verification and export."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import BinaryIO

from clew._base import AnyPath, StoreBase, When, expanded
from clew.events.errors import ClewError
from clew.events.shapes import Data
from clew.replay import moments
from clew.replay.sql import queries
from clew.replay.when import resolve
from clew.store.reader import Reader

Result = tuple[list[str], Iterator[tuple[object, ...]], str | None]
"""Columns, streaming rows, and a note on the moment."""


class Auditing(StoreBase):
    def sql(
        self,
        sql: str,
        at: When = None,
        parameters: Mapping[str, object] | None = None,
        timeout_s: float | None = queries.DEFAULT_TIMEOUT_S,
    ) -> list[Data]:
        """Runs a read-only query, with every table as it was at that moment. `parameters` fill its `:names`.

        Returns a dict for each row. A `timeout_s` of None is no limit.
        """
        with self._query(sql, at, parameters, timeout_s) as (columns, rows, _):
            return [dict(zip(columns, row, strict=True)) for row in rows]

    def audits(self) -> list[Data]:
        """The ready-made queries: `name`, `about` and `sql`."""
        from clew.explain.audits import audits

        return [audit._asdict() for audit in audits().values()]

    def audit(self, name: str, at: When = None) -> list[Data]:
        """The rows of one of those."""
        return self.sql(self._audit(name)["sql"], at)

    def verify(self, digest: str | None = None, grown: bool = False) -> Data:
        """Returns `ok`, `digest`, `events`, `decided_again`, `problems` and `notes`.

        With `digest`, the store must have that digest, or with `grown`, must have had it after an earlier commit.
        """
        from clew.replay.verification import verify

        if digest is None and grown:
            raise ClewError("--grown needs the --digest that the store has grown from")
        if digest is not None and not re.fullmatch(r"[0-9a-fA-F]{64}", digest.strip()):
            raise ClewError(f"{digest!r:.100} is not a digest, which has 64 hexadecimal digits")
        return verify(self.path, digest, grown)

    def export(
        self,
        folder: AnyPath,
        tables: Sequence[str] = (),
        format: str = "jsonl",
        at: When = None,
        overwrite: bool = False,
    ) -> dict[str, int]:
        """Writes the tables, or all of them, as `jsonl` or `parquet`. Returns the number of rows in each file."""
        from clew.replay.exporting import export

        with self._as_of(at) as (reader, _):
            return export(reader, expanded(folder), [tables] if isinstance(tables, str) else tables, format, overwrite)

    def _export_lines(self, file: BinaryIO, table: str, at: When) -> None:
        from clew.replay.exporting import chosen_tables, write_json_lines

        with self._as_of(at) as (reader, _):
            write_json_lines(reader, chosen_tables([table])[0], file)

    def _audit(self, name: str) -> Data:
        from clew.explain.audits import audit_named

        return audit_named(name)._asdict()

    @contextmanager
    def _query(
        self, sql: str, at: When, parameters: Mapping[str, object] | None, timeout_s: float | None
    ) -> Iterator[Result]:
        with self._as_of(at) as (reader, note), queries.query(reader, sql, parameters, timeout_s) as (columns, rows):
            yield columns, rows, note

    @contextmanager
    def _as_of(self, at: When) -> Iterator[tuple[Reader, str | None]]:
        with self._reading() as reader:
            position = resolve(reader, at)
            if at is not None:
                moments.show(reader, moments.cluster_at(reader, position))
            yield reader, position.note
