"""Walks through compression and archives, however nested, as streams: nothing is unpacked to disk."""

import io
import lzma
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, TYPE_CHECKING, NamedTuple, Self, cast

from clew.events.errors import ClewError
from clew.ingest.files import limits
from clew.ingest.files.decompression import Decompressor, decompressor_for
from clew.ingest.files.inputs import printable
from clew.ingest.files.limits import UnreadableFileError
from clew.ingest.files.zips import zip_members
from clew.store.packing import zstd

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

Route = tuple[int, ...]
"""Which member to take in each archive on the way to a file."""

_BUFFER_BYTES = 256 * 1024
_ZIP_IN_MEMORY_BYTES = 32 * limits.MIB
_SUSPECT_EXPANSION = 100
_TAR_EXTENSIONS = b"LKxgX"
_DAMAGE = (
    *(OSError, zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile, tarfile.TarError),
    # What zipfile and tarfile raise for a password, a method that they lack, or a header that makes no sense.
    *(RuntimeError, ValueError, OverflowError, IndexError, MemoryError),
)


class Member(NamedTuple):
    """A plain file found by the walk. Its stream is valid until the walk goes on."""

    name: str
    route: Route
    stream: IO[bytes]
    packed: bool


class _TarEntry(tarfile.TarInfo):
    """tarfile reads a long name or other extension into memory, however long it claims to be."""

    @classmethod
    def frombuf(cls, buf: bytes | bytearray, encoding: str, errors: str) -> Self:
        entry = super().frombuf(buf, encoding, errors)
        if entry.type in _TAR_EXTENSIONS and entry.size > limits.TAR_HEADER_BYTES:
            raise ValueError(f"a header is longer than the limit of {limits.TAR_HEADER_BYTES // limits.MIB} MiB")
        return entry


class _Layer(io.RawIOBase):
    """One level of the walk: counts the bytes that pass, and turns the libraries' failures into ours."""

    def __init__(self, walk: "Unpacking", read: Callable[[int], bytes], name: str, depth: int) -> None:
        self._walk, self._read, self._name, self._depth = walk, read, name, depth
        self._ended = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view, filled = memoryview(buffer), 0
        while filled < len(view) and not self._ended:
            data = b""
            with self._walk.naming_faults(self._name):
                data = self._read(len(view) - filled)
            view[filled : filled + len(data)] = data
            filled += len(data)
            self._ended = not data
        self._walk.count(self._depth, filled)
        return filled


class _Metered(io.RawIOBase):
    """Feeds a decompressor in small steps, so that it is known how little has given how much."""

    def __init__(self, packed: IO[bytes]) -> None:
        self._packed = packed
        self.packed_bytes = self.plain_bytes = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer)
        data = self._packed.read(min(len(view), io.DEFAULT_BUFFER_SIZE))
        view[: len(data)] = data
        self.packed_bytes += len(data)
        return len(data)


class Unpacking:
    """One walk through one file. `warn` hears of streams that were cut short, `skip` of members that cannot be read."""

    def __init__(
        self,
        file: IO[bytes],
        name: str,
        warn: Callable[[str], None],
        skip: Callable[[UnreadableFileError], None] | None = None,
    ) -> None:
        self._file, self._name, self._warn, self._skip = file, name, warn, skip
        self._bytes_at = Counter[int]()
        self._members = 0
        self._is_suspect = False
        self._warned = False
        self._ways: set[Route] | None = None

    @property
    def bytes_read(self) -> int:
        """How much of the outermost file has been read."""
        return self._bytes_at[0]

    def members(self, only: Iterable[Route] | None = None) -> Generator[Member]:
        """Every plain file inside, or those at the ends of some routes. A file that is plain is its own member."""
        if only is not None:
            self._ways = {route[: length + 1] for route in only for length in range(len(route))}
        yield from self._walk(self._file.read, self._name, (), 0)

    def count(self, depth: int, size: int) -> None:
        self._bytes_at[depth] += size
        self._check_expansion(self.bytes_read, self._bytes_at[depth])

    def look_ahead(self, member: Member) -> None:
        """Unpacking is far quicker than parsing, so what expands as no log does is taken to the limit at once."""
        while member.packed and self._is_suspect and member.stream.read(limits.MIB):
            pass

    def _expanding(self, decompressor: Decompressor, packed: IO[bytes]) -> Callable[[int], bytes]:
        meter = _Metered(packed)
        plain = decompressor(cast(IO[bytes], meter))

        def read(size: int) -> bytes:
            data = plain.read1(size)
            meter.plain_bytes += len(data)
            self._is_suspect = meter.plain_bytes > _SUSPECT_EXPANSION * meter.packed_bytes
            self._check_expansion(meter.packed_bytes, meter.plain_bytes)
            return data

        return read

    def _check_expansion(self, packed_bytes: int, plain_bytes: int) -> None:
        if plain_bytes > max(limits.EXPANSION_FREE_BYTES, limits.EXPANSION * packed_bytes):
            limit = f"the limit of {limits.EXPANSION:,} times its size"
            raise ClewError(f"{self._name}: expands beyond {limit}; if it is real, unpack it first")

    def _walk(self, read: Callable[[int], bytes], name: str, route: Route, depth: int) -> Iterator[Member]:
        if depth > limits.NESTING:
            limit = f"the limit of {limits.NESTING} layers of archives and compression"
            raise ClewError(f"{self._name}: nested deeper than {limit}")
        stream = io.BufferedReader(_Layer(self, read, name, depth), _BUFFER_BYTES)
        head = stream.peek()
        if head[257:262] == b"ustar":
            yield from self._walk_tar(stream, name, route, depth)
        elif head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            yield from self._walk_zip(stream, name, route, depth)
        elif decompressor := decompressor_for(head):
            yield from self._walk(self._expanding(decompressor, stream), name, route, depth + 1)
        else:
            yield Member(printable(name), route, stream, packed=depth > 0)

    def _walk_tar(self, stream: IO[bytes], name: str, route: Route, depth: int) -> Iterator[Member]:
        with self.naming_faults(name), tarfile.open(fileobj=stream, mode="r|", tarinfo=_TarEntry) as archive:
            for index, entry in enumerate(archive):
                if self._wanted((*route, index)) and entry.isfile() and (content := archive.extractfile(entry)):
                    inner = f"{name}/{entry.name.removeprefix('./')}"
                    with self._member():
                        yield from self._walk(_in_small_steps(content), inner, (*route, index), depth + 1)

    def _walk_zip(self, stream: IO[bytes], name: str, route: Route, depth: int) -> Iterator[Member]:
        with self.naming_faults(name), ExitStack() as stack:
            file = self._file
            if depth:
                # A zip's table of contents is at its end. One inside another stream is set aside, still packed.
                file = stack.enter_context(tempfile.SpooledTemporaryFile(_ZIP_IN_MEMORY_BYTES))
                shutil.copyfileobj(stream, file)
            size = file.seek(0, io.SEEK_END)
            for index, entry in enumerate(zip_members(file, self._name)):
                if self._wanted((*route, index)):
                    self._check_expansion(entry.packed_bytes, entry.plain_bytes)
                    if not depth:
                        self._bytes_at[0] = min(size, self._bytes_at[0] + entry.packed_bytes)
                    inner = f"{name}/{entry.name}"
                    with self._member(), self.naming_faults(inner), entry.open() as read:
                        yield from self._walk(read, inner, (*route, index), depth + 1)

    def _wanted(self, route: Route) -> bool:
        self._members += 1
        if self._members > limits.MEMBERS:
            raise limits.too_many_members(self._name)
        return self._ways is None or route in self._ways

    @contextmanager
    def naming_faults(self, name: str) -> Iterator[None]:
        """A stream that was cut short only ends the block, with one warning for the walk."""
        try:
            yield
        except (EOFError, tarfile.ReadError):
            if not self._warned:
                self._warn(f"{printable(name)} was cut short; what comes before the cut was read")
            self._warned = True
        except _DAMAGE as error:
            raise _damaged(name, error) from None

    @contextmanager
    def _member(self) -> Iterator[None]:
        try:
            yield
        except UnreadableFileError as error:
            if self._skip is None:
                raise
            self._skip(error)


def _in_small_steps(content: IO[bytes]) -> Callable[[int], bytes]:
    """tarfile drops the whole of a read that meets a cut."""
    return lambda size: content.read(min(size, io.DEFAULT_BUFFER_SIZE))


def _damaged(name: str, error: Exception) -> UnreadableFileError:
    if isinstance(error, OSError) and error.strerror:
        return UnreadableFileError(name, error.strerror)
    if "password" in str(error):
        return UnreadableFileError(name, "encrypted; unpack it first")
    return UnreadableFileError(name, f"damaged ({str(error) or type(error).__name__})")
