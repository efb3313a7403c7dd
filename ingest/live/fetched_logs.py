"""The logs that the RMs serve, on their way into a store. They are fetched while the store is not locked."""

from collections import deque

from clew.events.gap_facts import LOG_GAP
from clew.events.shapes import draft
from clew.ingest.importer.following import Followed
from clew.ingest.importer.importing import Import
from clew.ingest.live.addresses import Address
from clew.ingest.live.client import Client, NoAnswerError, RefusedError
from clew.ingest.live.remote_log import Piece, RemoteLog
from clew.ingest.live.storing import append_at
from clew.store.reader import Text


class _Tail:
    """Stands in for a file that is followed."""

    ended = False

    def __init__(self) -> None:
        self.waiting = deque[bytes]()

    def read(self) -> bytes:
        return self.waiting.popleft() if self.waiting else b""

    def close(self) -> None:
        self.waiting.clear()


class FetchedLogs:
    def __init__(self, client: Client, addresses: list[Address], started: Import) -> None:
        self._started = started
        texts = started.recorder.reader.texts(started.recorder.cluster.ms - 30 * 86_400_000)
        self._logs = [RemoteLog(client, rm, _stored_until_ms(texts, rm)) for rm in addresses]
        self._pieces: list[tuple[Address, Piece]] = []
        self._open: dict[Address, tuple[Followed, _Tail]] = {}

    def fetch(self) -> None:
        for log in list(self._logs):
            try:
                self._pieces += [(log.rm, piece) for piece in log.fetch()]
            except RefusedError as error:
                log.is_behind = False
                if not log.has_begun:
                    self._logs.remove(log)
                    why = f"HTTP {error.status}" if error.status else str(error).partition(";")[0]
                    advice = "times are only as exact as the polls; --log reads it from its file"
                    self._started.summary.warn(f"the log of {log.rm} cannot be fetched ({why}), so {advice}")
            except NoAnswerError:
                log.is_behind = False  # The poll says why, and the next round tries again.

    def store(self) -> bool:
        """Returns whether more is waiting on an RM."""
        for rm, piece in self._pieces:
            if piece.begins:
                if rm in self._open:
                    self._open[rm][0].finish()
                if piece.lost:
                    gap = draft(LOG_GAP, None, {"reason": "The log was rotated away before it was read."})
                    append_at(self._started.recorder, piece.source, self._started.recorder.cluster.ms, [gap])
                tail = _Tail()
                self._open[rm] = Followed(self._started, piece.source, tail), tail
            followed, tail = self._open[rm]
            tail.waiting.append(piece.data)
            followed.catch_up()
        self._pieces.clear()
        return any(log.is_behind for log in self._logs)


def _stored_until_ms(texts: list[Text], rm: Address) -> int:
    return max((text.last_ms or 0 for text in texts if text.source.startswith(f"{rm.root}/logs/")), default=0)
