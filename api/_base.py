"""What every part of `Store` stands on."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from clew.events.times import utc_ms
from clew.replay.opening import reading
from clew.replay.when import When, local_text
from clew.store.connection import connect, plain_errors
from clew.store.reader import Reader

__all__ = ["AnyPath", "Paths", "StoreBase", "When", "expanded", "listed", "local_time"]

AnyPath = str | os.PathLike[str]
Paths = AnyPath | Sequence[AnyPath]


class StoreBase:
    def __init__(self, path: AnyPath) -> None:
        self.path = expanded(path)

    def __repr__(self) -> str:
        return f"clew.open({str(self.path)!r})"

    @property
    def zone(self) -> str:
        """The zone in which a time without one is read."""
        with self._reading() as reader:
            return reader.zone

    def _reading(self) -> AbstractContextManager[Reader]:
        return reading(self.path)

    def _refuse_other_files(self) -> None:
        """Writers call this before they read their input, so that swapped arguments are named as the fault."""
        if self.path.exists():
            with plain_errors(self.path):
                connect(self.path).close()


def expanded(path: AnyPath) -> Path:
    """As in a shell, a `~name` that is no user's stays as it is, where `Path.expanduser` would raise."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def listed(paths: Paths) -> Sequence[AnyPath]:
    return [paths] if isinstance(paths, str | os.PathLike) else paths


def local_time(utc_text: str, zone: str) -> str:
    return utc_text if zone == "UTC" else local_text(utc_ms(utc_text), zone)
