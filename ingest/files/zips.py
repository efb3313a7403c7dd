"""The members of a zip file, even of one that has lost its table of contents by being cut short."""

import bz2
import copy
import io
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import IO, NamedTuple

from clew.ingest.files import limits

Read = Callable[[int], bytes]

_SIGNATURE = b"PK\x03\x04"
_LOCAL_HEADER = struct.Struct("<6xHH8xI4xHH")
_STEP_BYTES = 4096
_LONGEST_DESCRIPTOR = 24
_ENCRYPTED, _SIZE_FOLLOWS = 1, 8


class ZipMember(NamedTuple):
    name: str
    packed_bytes: int
    open: Callable[[], AbstractContextManager[Read]]
    plain_bytes: int = 0
    """As the table of contents has it."""


def zip_members(file: IO[bytes], name: str) -> Iterator[ZipMember]:
    """After the last member of a file that was cut short, it raises EOFError."""
    try:
        archive = zipfile.ZipFile(file)
    except zipfile.BadZipFile:
        yield from _by_local_headers(file)
        raise EOFError from None
    with archive:
        if len(archive.infolist()) > limits.MEMBERS:
            raise limits.too_many_members(name)
        for entry in archive.infolist():
            if not entry.is_dir():
                yield ZipMember(entry.filename, entry.compress_size, partial(_opened, archive, entry), entry.file_size)


@contextmanager
def _opened(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Iterator[Read]:
    """zipfile bounds what one read can expand to only for deflate. LZMA is read in small steps; bzip2 needs more."""
    if entry.compress_type == zipfile.ZIP_BZIP2:
        raw = copy.copy(entry)
        raw.compress_type, raw.file_size = zipfile.ZIP_STORED, entry.compress_size
        del raw.CRC
        with archive.open(raw) as packed:
            yield bz2.BZ2File(packed).read1
    else:
        with archive.open(entry) as content:
            yield lambda size: content.read(min(size, _STEP_BYTES if entry.compress_type == zipfile.ZIP_LZMA else size))


def _by_local_headers(file: IO[bytes]) -> Iterator[ZipMember]:
    end, at = file.seek(0, io.SEEK_END), file.seek(0)
    while (header := file.read(_LOCAL_HEADER.size)).startswith(_SIGNATURE) and len(header) == _LOCAL_HEADER.size:
        flags, method, size, name_length, extra_length = _LOCAL_HEADER.unpack(header)
        name = file.read(name_length).decode(errors="replace")
        start = file.seek(extra_length, io.SEEK_CUR)
        if flags & _ENCRYPTED or (method != zipfile.ZIP_DEFLATED and (method or flags & _SIZE_FOLLOWS)):
            return
        content = _Content(file, size if method == zipfile.ZIP_STORED else None)
        if not name.endswith("/"):
            yield ZipMember(name, end - at, content.opened)
        at = content.skip_rest() if flags & _SIZE_FOLLOWS else start + size
        file.seek(at)
        file.seek(at + max(0, file.read(_LONGEST_DESCRIPTOR + len(_SIGNATURE)).find(_SIGNATURE)))


class _Content:
    """A member at the file's position. It is deflated, and ends by itself, unless it has a `stored_size`."""

    def __init__(self, file: IO[bytes], stored_size: int | None) -> None:
        self._file, self._left = file, stored_size
        self._inflater = zlib.decompressobj(-zlib.MAX_WBITS)

    def opened(self) -> AbstractContextManager[Read]:
        return nullcontext(self.read)

    def read(self, size: int) -> bytes:
        if self._left is not None:
            data = self._file.read(min(size, self._left))
            self._left -= len(data)
            return data
        while not self._inflater.eof:
            packed = self._inflater.unconsumed_tail or self._file.read(_STEP_BYTES)
            if data := self._inflater.decompress(packed, size):
                return data
            if not packed:
                raise EOFError
        return b""

    def skip_rest(self) -> int:
        """Returns where it ends in the file."""
        while self.read(limits.MIB):
            pass
        return self._file.tell() - len(self._inflater.unused_data)
