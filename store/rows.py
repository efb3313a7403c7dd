"""Events on their way into the log, held by column. Each step of the writer needs only a few of their fields."""

import marshal
from collections.abc import Callable, Iterable, Iterator, Sequence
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


def _packed(rows: Rows) -> bytes:
    """Equal values arrive as one object, so the writer makes and hashes it once. Both ends are one interpreter."""
    first: dict[object, object] = {}
    ms, subjects, data = (list(map(first.setdefault, one, one)) for one in (rows.ms, rows.subjects, rows.data))
    return marshal.dumps((ms, rows.early_ms, rows.types, subjects, data, rows.causes, rows.lines))


encode_message = msgspec.msgpack.Encoder(enc_hook=_packed).encode
"""For another process. The message may have `Rows` in it."""


def message_decoder(shape: Any) -> Callable[[bytes], Any]:
    return msgspec.msgpack.Decoder(shape, dec_hook=lambda _, packed: Rows(*marshal.loads(packed))).decode
