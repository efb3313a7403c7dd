"""Puts polls into a store, each at its time among whatever the store has."""

from collections.abc import Sequence
from pathlib import PurePath

from clew.events import observations
from clew.events.credentials import masked_fields
from clew.events.ids import cluster_timestamp
from clew.events.shapes import Draft, draft
from clew.ingest.live.changes import Changes
from clew.ingest.live.polls import Poll
from clew.replay.clusters import Sighting
from clew.replay.recorder import Recorder
from clew.store.log import encode
from clew.store.packing import pack_text
from clew.store.reader import POLL_NOTE


class Series:
    """The polls of one recorder or one file. Each builds on the one before, so no other poll may come between them."""

    def __init__(self) -> None:
        self.changes = Changes()
        self._last_text = 0
        self._failure: str | None = None

    def add(self, recorder: Recorder, poll: Poll) -> int:
        """Returns how many events it took."""
        before = recorder.reader.poll_before(poll.answered_ms + 1)
        if before is None or before.id != self._last_text:
            self.changes.start_again()
        self._failure = None
        recorder.clusters.add(_sighting(poll))
        return self._append(recorder, poll.source, poll.answered_ms, self.changes.of(poll))

    def fail(self, recorder: Recorder, source: str, ms: int, reason: str) -> int:
        """A silence is one event, however often the RM is asked, unless its cause changes."""
        if reason == self._failure:
            return 0
        self._failure = reason
        self.changes.start_again()
        return self._append(recorder, source, ms, [draft(observations.POLL_FAILED, None, {"reason": reason})])

    def _append(self, recorder: Recorder, source: str, ms: int, events: Sequence[Draft]) -> int:
        """A poll's text is empty. It gives the events their source, and lets them be found by time."""
        after = recorder.log.last_at(ms)
        self._last_text = recorder.add_text(source, pack_text(""), 1, ms, ms, POLL_NOTE)
        rows = [(ms, 0, kind, subject, masked_fields(data), None, None) for kind, subject, data in events]
        recorder.append(encode(rows), self._last_text, after)
        return len(events)


def _sighting(poll: Poll) -> Sighting:
    issuing = {poll.cluster_ms} if poll.cluster_ms else set()
    timestamps = issuing | set(map(cluster_timestamp, poll.apps))
    active_ms = min([poll.answered_ms, *issuing])  # Its id is when it went active.
    return Sighting(poll.source, active_ms, poll.answered_ms, timestamps, set(poll.nodes), issuing)


def is_covered(recorder: Recorder, source: str, ms: int) -> bool:
    """Whether the store has this poll already, or a series of polls that spans its time."""
    reader = recorder.reader
    if ms <= reader.pruned_ms or any(
        PurePath(text.source).name == PurePath(source).name for text in reader.polls(ms, ms)
    ):
        return True
    following = reader.polls(ms + 1, limit=1)
    first = reader.event(reader.seqs_of(following[0].id)[0]) if following else None
    return first is not None and first.type == observations.POLL_BEGAN and not first.data.get("full")


def add_gap(recorder: Recorder, source: str, ms: int, reason: str) -> None:
    pass
