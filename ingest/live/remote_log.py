"""Reads an RM's log from its /logs/ page, by byte ranges, across rotations."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import NamedTuple
from urllib.parse import quote, unquote

from clew.ingest.files.limits import MIB
from clew.ingest.live.addresses import Address
from clew.ingest.live.client import Client, RefusedError

PIECE_BYTES = 8 * MIB
EARLIER_BYTES = 512 * MIB
"""How much of what was logged before the recorder started is fetched. The newest comes first."""

_OVERLAP_BYTES = 512
_MOST_FILES = 30
_LINK = re.compile(r"""href=["'](?:[^"']*/)?([^"'/?]+)["']""", re.IGNORECASE)
_RM_RECORD = re.compile(rb"[ .]resourcemanager\.[A-Za-z]")
_OTHER_LOG = re.compile(r"audit|summary|gc|jetty|nodemanager|namenode|datanode", re.IGNORECASE)
_PACKED = (".gz", ".zip", ".bz2", ".xz", ".zst")


class Piece(NamedTuple):
    """`begins` says that it does not go on from the piece before. With `lost`, some lines between them are gone."""

    source: str
    data: bytes
    begins: bool
    lost: bool = False


class _Range(NamedTuple):
    data: bytes
    size: int
    modified_ms: int


@dataclass
class _Place:
    name: str
    offset: int = 0
    last_bytes: bytes = b""
    source: str = ""


class RemoteLog:
    def __init__(self, client: Client, rm: Address, stored_until_ms: int) -> None:
        self._client, self.rm, self._until_ms = client, rm, stored_until_ms
        self._live: str | None = None
        self._places: list[_Place] = []  # What is still to be read, oldest first. The last is the live file.
        self._modified_ms = 0
        self._lost = False
        self.is_behind = False

    @property
    def has_begun(self) -> bool:
        return self._live is not None

    def fetch(self) -> list[Piece]:
        """At most about PIECE_BYTES. Raises RefusedError if the log is not to be had, and NoAnswerError for now."""
        if self._live is None:
            self._begin()
        for _ in range(3):
            place = self._places[0]
            got = self._range(place.name, place.offset - len(place.last_bytes), PIECE_BYTES)
            if not got.data.startswith(place.last_bytes):
                self._find_again(place)
                continue
            data, begins = got.data[len(place.last_bytes) :], not place.source
            self.is_behind = place.offset + len(data) < got.size or len(self._places) > 1
            self._modified_ms = got.modified_ms
            if place.offset + len(data) >= got.size and len(self._places) > 1:
                del self._places[0]
            if not data:
                return []
            start = f" from byte {place.offset:,}" if place.offset else ""
            place.source = place.source or f"{self.rm.root}/logs/{place.name}{start}"
            place.offset, place.last_bytes = place.offset + len(data), got.data[-_OVERLAP_BYTES:]
            lost, self._lost = self._lost, False
            return [Piece(place.source, data, begins, lost)]
        return []

    def _begin(self) -> None:
        names = self._names()
        candidates = [name for name in names if name.endswith(".log") and not _OTHER_LOG.search(name)]
        heads = {name: self._range(name, 0, 2**18) for name in sorted(candidates, key=_is_unlikely)[:8]}
        own = [name for name, head in heads.items() if not _is_unlikely(name) or _RM_RECORD.search(head.data)]
        if not own:
            raise RefusedError(f"{self.rm}/logs/ lists no log of the ResourceManager")
        live = max(own, key=lambda name: heads[name].modified_ms)
        places, room = [], EARLIER_BYTES
        for name, head in [(live, heads[live]), *self._rotated(live, names)]:
            if room > 0 and (name == live or head.modified_ms >= self._until_ms - 1000):
                places.append(_Place(name, max(0, head.size - room)))
                room -= head.size
        self._live, self._places = live, places[::-1]

    def _find_again(self, place: _Place) -> None:
        """The file was rotated. What was being read has another name now, and newer files may lie between."""
        live = self._live or ""
        rotated = list(self._rotated(live, self._names()))
        newer: list[_Place] = [_Place(live)]
        for name, head in rotated:
            start = place.offset - len(place.last_bytes)
            if head.size >= place.offset and self._range(name, start, len(place.last_bytes)).data == place.last_bytes:
                self._places = [_Place(name, place.offset, place.last_bytes, place.source), *newer[::-1]]
                return
            if head.modified_ms >= self._modified_ms:
                newer.append(_Place(name))
        self._places, self._lost = newer[::-1], True

    def _rotated(self, live: str, names: list[str]) -> Iterator[tuple[str, _Range]]:
        """Newest first. A number grows with a file's age, and a date shrinks."""
        suffixes = [name.removeprefix(live) for name in names if name.startswith(live) and name != live]
        plain = [suffix for suffix in suffixes if not suffix.endswith(_PACKED)]
        numbered = sorted((one for one in plain if re.fullmatch(r"\.\d{1,4}", one)), key=lambda one: int(one[1:]))
        dated = sorted((one for one in plain if re.fullmatch(r"[.-]\d{4}-?\d\d[\d.-]+", one)), reverse=True)
        for suffix in (numbered + dated)[:_MOST_FILES]:
            yield live + suffix, self._range(live + suffix, 0, 1)

    def _names(self) -> list[str]:
        with self._client.get(self.rm, f"{self.rm.root}/logs/", headers={"Accept": "text/html"}) as response:
            page = self._client.body(self.rm, response, 4 * MIB).decode(errors="replace")
        names = dict.fromkeys(map(unquote, _LINK.findall(page)))
        return [name for name in names if "/" not in name and name.isprintable()]

    def _range(self, name: str, start: int, length: int) -> _Range:
        headers = {"Range": f"bytes={start}-{start + length - 1}", "Accept": "*/*", "Accept-Encoding": "identity"}
        try:
            with self._client.get(self.rm, f"{self.rm.root}/logs/{quote(name)}", headers=headers) as response:
                if response.status_code != 206 and start:
                    raise RefusedError(f"{self.rm}/logs/ does not serve byte ranges")
                data = bytes(self._client.body(self.rm, response, length))
        except RefusedError as error:
            if error.status in (404, 416):  # It is empty, shorter than it was, or between two steps of a rotation.
                return _Range(b"", 0, 0)
            raise
        size = response.headers.get("content-range", response.headers.get("content-length", "")).rpartition("/")[2]
        return _Range(data, int(size) if size.isdecimal() else start + len(data), _modified_ms(response.headers))


def _is_unlikely(name: str) -> bool:
    return "resourcemanager" not in name.lower()


def _modified_ms(headers: Mapping[str, str]) -> int:
    try:
        return round(parsedate_to_datetime(headers["last-modified"]).timestamp() * 1000)
    except (KeyError, ValueError):
        return 2**62
