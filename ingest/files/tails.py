"""Reads what is added to a live file, across truncation, and to a pipe."""

import glob
import os
import select
from pathlib import Path
from typing import IO

from clew.ingest.files.chunks import READ_BYTES

_FINGERPRINT_BYTES = 1024
_OVERLAP_BYTES = 2**17

Version = tuple[int, ...]
"""Which file it is, in the first two numbers, and then what it holds. A new file can get a deleted one's number."""


def version_of(status: os.stat_result) -> Version:
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


class FileTail:
    """Holds the file open, so it goes on reading it under whatever name rotation gives it."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._file = Path(path).open("rb", buffering=0)  # noqa: SIM115
        self.identity = self.version()[:2]
        self._offset = 0
        self._last_bytes = b""
        self.ended = False
        """Whether what it was reading is no longer in the file."""
        self.is_emptied = False
        """Whether it ended with no copy to go on in."""

    @property
    def has_begun(self) -> bool:
        return self._offset > 0

    def version(self) -> Version:
        return version_of(os.fstat(self._file.fileno()))

    def is_replaced(self) -> bool:
        """Whether it is deleted, or another file with its name is written to. Until then the writer may hold it."""
        try:
            status = Path(self.path).stat()
        except OSError:
            return os.fstat(self._file.fileno()).st_nlink == 0
        return version_of(status)[:2] != self.identity and status.st_size > 0

    def skip_to_near_end(self) -> int:
        """Goes to the start of a line that is a little before the end. Returns that line's number."""
        line, target = 1, os.fstat(self._file.fileno()).st_size - _OVERLAP_BYTES
        while self._offset < target and (data := self._file.read(min(READ_BYTES, target - self._offset))):
            data += self._file.readline(READ_BYTES)
            line += data.count(b"\n")
            self._advance(data)
        return line

    def read(self) -> bytes:
        if not self._is_continued_by(self._file):
            self.ended = True
            self.is_emptied = not self._turn_to_copy()
        if self.is_emptied:
            return b""
        self._file.seek(self._offset)
        return self._advance(self._file.read(READ_BYTES))

    def close(self) -> None:
        self._file.close()

    def _advance(self, data: bytes) -> bytes:
        self._offset += len(data)
        self._last_bytes = (self._last_bytes + data[-_FINGERPRINT_BYTES:])[-_FINGERPRINT_BYTES:]
        return data

    def _is_continued_by(self, file: IO[bytes]) -> bool:
        """Sizes would not do: a file can be emptied and grow past its old size between two looks."""
        file.seek(self._offset - len(self._last_bytes))
        return file.read(len(self._last_bytes)) == self._last_bytes

    def _turn_to_copy(self) -> bool:
        """logrotate copies a log before it empties it, so the lines written since the last look are in the copy."""
        path = Path(self.path)
        for sibling in sorted(path.parent.glob(f"{glob.escape(path.name)}?*")):
            if sibling.is_file() and os.access(sibling, os.R_OK):
                copy = sibling.open("rb", buffering=0)
                if self._is_continued_by(copy):
                    self._file.close()
                    self._file = copy
                    return True
                copy.close()
        return False


class PipeTail:
    def __init__(self, descriptor: int) -> None:
        self._pipe = os.fdopen(descriptor, "rb", buffering=0)
        self.ended = False

    def read(self) -> bytes:
        """What has arrived. It waits only as long as a busy writer needs to fill the pipe again."""
        data = b""
        while not self.ended and len(data) < READ_BYTES and select.select([self._pipe], [], [], 0.005)[0]:
            more = self._pipe.read(READ_BYTES) or b""
            self.ended = not more
            data += more
        return data

    def close(self) -> None:
        self._pipe.close()
