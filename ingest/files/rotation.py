"""Finds the files that rotation has made of a log."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from clew.ingest.files.inputs import Input, printable
from clew.ingest.files.tails import Version, version_of

_PACKED = r"(?:\.(?:gz|bz2|xz|zst|zip))?"
_LISTINGS = 5


def is_rotated_name(name: str, of_log: str) -> bool:
    """log4j and logrotate add a number or a date to the name, and log4j2 may put a date before its extension."""
    stem, suffix = map(re.escape, os.path.splitext(of_log))  # noqa: PTH122
    forms = rf"{stem}{suffix}(?:[._-]\d[\d._T-]*|\.old)?|{stem}[._-]\d{{4}}[\d._T-]{{4,}}{suffix}"
    return name != of_log and re.fullmatch(rf"(?:{forms}){_PACKED}", name) is not None


@contextmanager
def rotated_files(path: str, is_wanted: Callable[[Version], bool]) -> Iterator[dict[Input, Version]]:
    """They are held open, since rotation may rename, pack or delete them at any moment."""
    with ExitStack() as stack:
        found: dict[Version, Input] = {}
        for _ in range(_LISTINGS):
            listed = _listing(Path(path))
            for file, version in listed.items():
                if version not in found and is_wanted(version):
                    with suppress(FileNotFoundError, PermissionError):
                        descriptor = stack.enter_context(file.open("rb", buffering=0)).fileno()
                        opened = version_of(os.fstat(descriptor))
                        found[opened] = Input(printable(str(file)), descriptor, opened[2], named=False)
            if listed == _listing(Path(path)):
                break
        yield {source: version for version, source in found.items() if is_wanted(version)}


def _listing(log: Path) -> dict[Path, Version]:
    versions = {}
    with suppress(OSError):
        for file in sorted(log.parent.iterdir()):
            with suppress(OSError):
                if is_rotated_name(file.name, log.name) and file.is_file():
                    versions[file] = version_of(file.stat())
    return versions
