"""The logs that the RMs serve, on their way into a store. They are fetched while the store is not locked."""

from collections import deque

from clew.ingest.following.follower import Followed
from clew.ingest.following.lost_lines import mark_lost_lines
from clew.ingest.importer.importing import Import
from clew.ingest.live.addresses import Address
from clew.ingest.live.client import Client, NoAnswerError, RefusedError
from clew.ingest.live.remote_log import Piece, RemoteLog
from clew.ingest.parser import records

_REPEATED_HOUR_MS = 65 * 60_000
_END_BYTES = 2**16


class _Tail:
    """Stands in for a file that is followed."""

    ended = False

    def __init__(self) -> None:
        self.waiting = deque[bytes]()

    def read(self) -> bytes:
        return self.waiting.popleft() if self.waiting else b""

    def close(self) -> None:
        self.waiting.clear()


class _FetchedLog:
    """One RM's. What the store has from an earlier recording is passed over, and only its lines are counted."""

    def __init__(self, client: Client, rm: Address, started: Import) -> None:
        self._started, reader = started, started.recorder.reader
        own = [text for text in reader.texts() if text.source.startswith(f"{rm.root}/logs/") and text.last_ms]
        last = max(own, key=lambda text: text.last_ms or 0, default=None)
        self._last_ms = (last.last_ms or 0) if last else 0
        self._stored_wall_ms = _last_wall_ms(reader.body(last.id)) if last else None
        self.remote = RemoteLog(client, rm, self._last_ms)
        self.pieces: list[Piece] = []
        self._followed: Followed | None = None
        self._tail, self._line = _Tail(), 1

    def store(self) -> None:
        for piece in self.pieces:
            if piece.begins:
                self._end_file(piece)
            if self._followed is None and self._is_stored(piece):
                self._line += piece.data.count(b"\n")
                continue
            self._followed = self._followed or Followed(self._started, piece.source, self._tail, self._line)
            self._tail.waiting.append(piece.data)
            self._followed.catch_up()
            self._last_ms = self._started.summary.last_ms(piece.source) or self._last_ms
        self.pieces.clear()

    def _end_file(self, following: Piece) -> None:
        if self._followed:
            self._followed.finish()
        if following.lost and self._last_ms:
            reason = "The log was rotated away before it was read."
            mark_lost_lines(self._started.recorder, following.source, self._last_ms, reason)
        self._followed, self._line = None, 1

    def _is_stored(self, piece: Piece) -> bool:
        wall_ms = self._stored_wall_ms and _last_wall_ms(piece.data[-_END_BYTES:].decode(errors="replace"))
        return bool(wall_ms and self._stored_wall_ms and wall_ms < self._stored_wall_ms - _REPEATED_HOUR_MS)


def _last_wall_ms(text: str) -> int | None:
    return max((record[1] for record in records(text) if record[1] is not None), default=None)


class FetchedLogs:
    def __init__(self, client: Client, addresses: list[Address], started: Import) -> None:
        self._warn = started.summary.warn
        self._logs = [_FetchedLog(client, rm, started) for rm in addresses]

    def fetch(self) -> None:
        for log in list(self._logs):
            try:
                log.pieces += [] if log.pieces else log.remote.fetch()
            except NoAnswerError as error:  # The poll says why, and the next round tries again.
                log.remote.is_behind = False
                if isinstance(error, RefusedError) and not log.remote.has_begun:
                    self._logs.remove(log)
                    why = f"HTTP {error.status}" if error.status else str(error).partition(";")[0]
                    advice = "times are only as exact as the polls; --log reads it from its file"
                    self._warn(f"the log of {log.remote.rm} cannot be fetched ({why}), so {advice}")

    def store(self) -> bool:
        """Returns whether more is waiting on an RM."""
        for log in self._logs:
            log.store()
        return any(log.remote.is_behind for log in self._logs)
