"""What every part of `Store` stands on."""

from contextlib import AbstractContextManager
from os import PathLike
from pathlib import Path

from clew.events.times import utc_ms
from clew.replay.opening import reading
from clew.replay.when import When, local_text
from clew.store.reader import Reader

__all__ = ["StoreBase", "When", "local_time"]


class StoreBase:
    """Each call reads in a transaction of its own, so a store can be shared by threads and needs no closing."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path).expanduser()

    def __repr__(self) -> str:
        return f"clew.open({str(self.path)!r})"

    @property
    def zone(self) -> str:
        """The zone in which a time without one is read."""
        with self._reading() as reader:
            return reader.zone

    def _reading(self) -> AbstractContextManager[Reader]:
        return reading(self.path)


def local_time(utc_text: str, zone: str) -> str:
    return utc_text if zone == "UTC" else local_text(utc_ms(utc_text), zone)
