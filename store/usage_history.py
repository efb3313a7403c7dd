"""With each snapshot goes every level that the queues' usage reached since the one before."""

from collections.abc import Iterable

import msgspec

from clew.core.projections.usage_history import BREAK
from clew.core.state.cluster import Row
from clew.store.connection import damaged
from clew.store.packing import pack, unpack
from clew.store.reader import Reader

_decode = msgspec.json.Decoder(list[tuple[str, int | None, int | None, int | None, int | None]]).decode


def packed(levels: Iterable[Row]) -> bytes | None:
    """None if they do not tell the whole story."""
    distinct = dict.fromkeys(levels)
    return None if BREAK in distinct else pack(msgspec.json.encode(list(distinct)))


def levels_before(reader: Reader, snapshot_step: int) -> list[Row]:
    body = reader.value("SELECT levels FROM snapshots WHERE step = ?", snapshot_step)
    try:
        return [BREAK] if body is None else list(_decode(unpack(body)))
    except ValueError:
        raise damaged(reader.path, f"the snapshot at step {snapshot_step} is unreadable") from None
