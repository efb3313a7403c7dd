"""Turns paths, folders, globs and `-` into files that can be read more than once."""

import glob
import gzip
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, NamedTuple

from clew.events.errors import ClewError
from clew.ingest.files.decompression import decompressor_for
from clew.ingest.files.limits import UnreadableFileError

STDIN = "-"


class Input(NamedTuple):
    """A file on disk. What came through a pipe is held in a temporary file that has a descriptor and no path."""

    name: str
    location: bytes | int
    size: int
    named: bool
    """Whether the user named this very file, and not a folder or a pattern that holds it."""

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            file = open(self.location, "rb", buffering=0, closefd=isinstance(self.location, bytes))  # noqa: SIM115
        except OSError as error:
            raise UnreadableFileError(self.name, error.strerror or str(error)) from None
        with file:
            file.seek(0)
            yield file


def printable(name: str) -> str:
    """A file's name as valid text, whatever bytes the file system or an archive holds."""
    return name.encode(errors="surrogateescape").decode(errors="replace")


def expand(paths: Iterable[str | os.PathLike[str]]) -> Iterator[tuple[str, bool]]:
    """Every file that the paths stand for, and whether it was named itself."""
    for path in (os.fspath(path) for path in paths):
        if path == STDIN or os.path.exists(path):  # noqa: PTH110
            yield from _files_at(path, named=True)
        elif matches := sorted(glob.glob(os.path.expanduser(path), recursive=True)):  # noqa: PTH111, PTH207
            for match in matches:
                yield from _files_at(match, named=False)
        else:
            raise ClewError(f"{printable(path)}: no such file or folder")


def _files_at(path: str, named: bool) -> Iterator[tuple[str, bool]]:
    if path == STDIN or not Path(path).is_dir():
        yield path, named
        return
    closed: list[OSError] = []
    for folder, folders, names in os.walk(path, onerror=closed.append):
        folders.sort()
        files = (Path(folder, name) for name in sorted(names))
        # Sockets and pipes lie among logs, and opening one would wait for ever.
        yield from ((str(file), False) for file in files if os.path.isfile(file))  # noqa: PTH113
    yield from ((error.filename, False) for error in closed)


@contextmanager
def opened_inputs(paths: Iterable[str | os.PathLike[str]]) -> Iterator[list[Input]]:
    """The files that the paths stand for, each once."""
    with ExitStack() as stack:
        found: dict[str, Input] = {}
        for path, named in expand(paths):
            identity = path if path == STDIN else os.path.realpath(path)
            try:
                if identity not in found:
                    found[identity] = _input(path, named, stack)
            except OSError as error:
                raise ClewError(f"{printable(path)}: {error.strerror}") from None
        yield list(found.values())


def _input(path: str, named: bool, stack: ExitStack) -> Input:
    if path == STDIN:
        return _held("stdin", sys.stdin.buffer, stack)
    if Path(path).is_fifo():
        with Path(path).open("rb") as pipe:
            return _held(printable(path), pipe, stack)
    if not Path(path).is_file() and not Path(path).is_dir():
        raise ClewError(f"{printable(path)}: not a file, a folder or a pipe; - is stdin")
    # The worker has its own /dev/stdin and /dev/fd.
    location = os.path.realpath(path) if path.startswith("/dev/") else path
    return Input(printable(path), os.fsencode(location), Path(path).stat().st_size, named)


def _held(name: str, pipe: IO[bytes], stack: ExitStack) -> Input:
    """Keeps a pipe's bytes compressed, so that they take little room and can be surveyed like any file."""
    file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    head = pipe.read(8)
    if decompressor_for(head) or head.startswith(b"PK"):
        file.write(head)
        shutil.copyfileobj(pipe, file)
    else:
        # At its fastest, gzip packs nothing tightly enough to meet the limit on expansion.
        with gzip.GzipFile(filename="", fileobj=file, mode="wb", compresslevel=1) as packed:
            packed.write(head)
            shutil.copyfileobj(pipe, packed)
    file.flush()
    return Input(name, file.fileno(), file.tell(), named=True)
