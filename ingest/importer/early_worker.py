"""Starts the process that parses before the importer is loaded, so that both load at once."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from os import PathLike
from pathlib import Path

from clew.replay import worker

WORTH_A_WORKER_BYTES = 12 * 2**20


@contextmanager
def for_files(paths: Sequence[str | PathLike[str]]) -> Iterator[Iterator[worker.Work]]:
    """Gives one worker if the paths are plainly large, and otherwise none. It serves one reading."""
    if worker.processors() < 2 or sum(map(_size, paths)) < WORTH_A_WORKER_BYTES:
        yield iter(())
        return
    with worker.in_worker(read_for_parent) as work:
        loading = work(b"")
        yield iter([lambda request: chain(loading, work(request))])


def _size(path: str | PathLike[str]) -> int:
    try:
        return Path(path).stat().st_size
    except (OSError, ValueError):  # The importer says what is wrong with it.
        return 0


def read_for_parent(request: bytes) -> Iterator[bytes]:
    """An empty request only loads what reading needs."""
    from clew.events.catalogue import validate
    from clew.ingest.importer.reading import encoded_messages

    validate(())
    return encoded_messages(request) if request else iter(())
