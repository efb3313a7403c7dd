"""Times as the tables hold them: UTC text that SQLite's date functions read."""

from datetime import datetime, timedelta
from functools import lru_cache

_EPOCH = datetime(1970, 1, 1)
_MILLISECOND = timedelta(milliseconds=1)
_FRACTIONS = [f".{ms:03}" for ms in range(1000)]


def utc_text(ms: int | None) -> str | None:
    return None if ms is None else _second_text(ms // 1000) + _FRACTIONS[ms % 1000]


def utc_ms(text: str) -> int:
    return (datetime.fromisoformat(text) - _EPOCH) // _MILLISECOND


@lru_cache(maxsize=65_536)  # Each commit asks again for the times of all that is alive.
def _second_text(second: int) -> str:
    return (_EPOCH + timedelta(seconds=second)).isoformat(" ")
