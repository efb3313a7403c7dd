"""Events on their way into the log, held by column. Each step of the writer needs only a few of their fields."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count
from typing import Any, overload

import msgspec

from clew.events.shapes import LogRow
from clew.store.bulk import columns_of

_NAMES = ("ms", "early_ms", "types", "subjects", "data", "causes", "lines")


class Rows(Sequence[LogRow]):
    def __init__(self, *columns: list[Any]) -> None:
        self.columns = columns
        self.ms, self.early_ms, self.types, self.subjects, self.data, self.causes, self.lines = columns

    @classmethod
    def of(cls, rows: Iterable[LogRow]) -> "Rows":
        return rows if isinstance(rows, Rows) else cls(*columns_of(rows, len(_NAMES)))

    def replace(self, **columns: list[Any]) -> "Rows":
        return Rows(*(columns.get(name, old) for name, old in zip(_NAMES, self.columns, strict=True)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rows) and self.columns == other.columns

    def __len__(self) -> int:
        return len(self.ms)

    def __iter__(self) -> Iterator[LogRow]:
        return zip(*self.columns, strict=True)

    @overload
    def __getitem__(self, at: int) -> LogRow: ...
    @overload
    def __getitem__(self, at: slice) -> "Rows": ...
    def __getitem__(self, at: Any) -> Any:
        fields = tuple(column[at] for column in self.columns)
        return Rows(*fields) if isinstance(at, slice) else fields


Packed = list[tuple[list[Any], list[int] | None]]
"""For each column its values, or its distinct values and the index of each row's."""


def packed(columns: Iterable[list[Any]]) -> Packed:
    """For another process. A text that repeats arrives as one object, so that it is made and hashed once."""
    return [(column, None) if not column or isinstance(column[0], int) else _distinct(column) for column in columns]


def _distinct(column: list[Any]) -> tuple[list[Any], list[int]]:
    numbers = defaultdict[object, int](count().__next__)
    indexes = list(map(numbers.__getitem__, column))
    return list(numbers), indexes


def unpacked(columns: Packed) -> list[list[Any]]:
    return [values if indexes is None else list(map(values.__getitem__, indexes)) for values, indexes in columns]


encode_message = msgspec.msgpack.Encoder(enc_hook=lambda rows: packed(rows.columns)).encode
"""The message may have `Rows` in it."""


def message_decoder(shape: Any) -> Callable[[bytes], Any]:
    return msgspec.msgpack.Decoder(shape, dec_hook=lambda _, columns: Rows(*unpacked(columns))).decode
