"""Files that clew writes. None is open to anyone who could not read what it was made from."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from clew.events.errors import ClewError

_PRIVATE = 0o600
_GROUP, _OTHERS = stat.S_IRWXG, stat.S_IRWXO


def create(path: Path, made_from: Iterable[Path]) -> BinaryIO:
    """Opens a file that must be new. Made from no file, as from a pipe or a URL, it is its owner's alone."""
    sources = list(made_from)
    folder = path.parent.stat()
    group = folder.st_gid if folder.st_mode & stat.S_ISGID or os.name != "posix" else os.getegid()
    mode = _allowed_mode(path, group, sources) & 0o666 if sources else _PRIVATE
    file = open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode))  # noqa: SIM115
    restrict(path, sources)  # Some file systems choose another group.
    return file


def restrict(path: Path, made_from: Iterable[Path]) -> None:
    """Takes from an existing file the permissions that these would not have given it."""
    status = path.stat()
    mode = stat.S_IMODE(status.st_mode)
    if excess := mode & (_GROUP | _OTHERS) & ~_allowed_mode(path, status.st_gid, made_from):
        try:
            path.chmod(mode & ~excess)
        except PermissionError:
            raise ClewError(
                f"{path} is open to users who cannot read what would go into it, and its mode cannot be changed; "
                "write to another file"
            ) from None


@contextmanager
def replacing(target: Path, made_from: Iterable[Path]) -> Iterator[BinaryIO]:
    """The target becomes what was written, or else stays as it was. A device or a pipe is simply written to."""
    if target.exists() and not target.is_file():
        with target.open("wb") as file:
            yield file
        return
    real = target.resolve()
    partial = real.with_name(f".{real.name[:50]}.{os.urandom(4).hex()}.partial")
    try:
        with create(partial, [*made_from, real] if real.exists() else made_from) as file:
            yield file
        partial.replace(real)
    except OSError as error:
        raise ClewError(f"{target}: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            partial.unlink()


def _allowed_mode(target: Path, group: int, sources: Iterable[Path]) -> int:
    mode, shared_folders = _PRIVATE | _GROUP | _OTHERS, set(target.resolve().parents)
    for source in sources:
        try:
            status = source.stat()
            folders = [folder.stat() for folder in set(source.resolve().parents) - shared_folders]
        except OSError:
            return _PRIVATE
        if not stat.S_ISREG(status.st_mode):
            return _PRIVATE
        for one, needed in [(status, stat.S_IROTH), *((folder, stat.S_IXOTH) for folder in folders)]:
            mode &= ~closed_to(one.st_mode, one.st_gid == group, needed)
    return mode


def closed_to(mode: int, same_group: bool, needed: int) -> int:
    """The bits of a target's group and of others, if a source's mode denies them what is `needed`, a bit for others."""
    others_may = mode & needed
    group_may = mode & needed << 3 if same_group else others_may
    return (0 if group_may else _GROUP) | (0 if others_may else _OTHERS)
