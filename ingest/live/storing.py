"""Puts polls into a store, each at its time among whatever the store has."""

from collections.abc import Sequence
from pathlib import PurePath

from clew.events import observations
from clew.events.ids import cluster_timestamp
from clew.events.shapes import Draft, draft
from clew.events.text.credentials import masked, masked_fields
from clew.ingest.live.changes import Changes
from clew.ingest.live.polls import Poll
from clew.replay.clusters import Sighting, active_times
from clew.replay.writing.recorder import Recorder
from clew.store.log import encode
from clew.store.packing import pack_text
from clew.store.reader import POLL_NOTE

_LOG_SILENCE_MS = 30_000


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
        return self._append(
            recorder, poll.source, poll.answered_ms, self.changes.of(poll, _is_logged(recorder, poll.answered_ms))
        )

    def fail(self, recorder: Recorder, source: str, ms: int, reason: str) -> int:
        """A silence is one event, however often the RM is asked, unless its cause changes."""
        if reason == self._failure:
            return 0
        self._failure = reason
        self.changes.start_again()
        data = observations.PollFailed(reason=reason, logged=_is_logged(recorder, ms))
        return self._append(recorder, source, ms, [draft(observations.POLL_FAILED, None, data)])

    def _append(self, recorder: Recorder, source: str, ms: int, events: Sequence[Draft]) -> int:
        self._last_text = append_at(recorder, source, ms, events)
        return len(events)


def append_at(recorder: Recorder, source: str, ms: int, events: Sequence[Draft]) -> int:
    """Returns the id of their text. That is empty: it gives the events their source, and lets them be found by time."""
    after = recorder.log.last_at(ms)
    text = recorder.add_text(source, pack_text(""), 1, ms, ms, POLL_NOTE)
    texts = {value for _, _, data in events for value in data.values() if isinstance(value, str)}
    has_credential = any(masked(one) != one for one in texts)
    rows = [
        (ms, 0, kind, subject, masked_fields(data) if has_credential else data, None, None)
        for kind, subject, data in events
    ]
    recorder.append(encode(rows), text, after)
    return text


def _is_logged(recorder: Recorder, ms: int) -> bool:
    """An idle RM logs nothing that gives an event, but from 2.10 it does log each poll."""
    return bool(recorder.reader.texts(ms - _LOG_SILENCE_MS, ms))


def _sighting(poll: Poll) -> Sighting:
    issuing = {poll.cluster_ms: active_times(poll.cluster_ms, poll.answered_ms)} if poll.cluster_ms else {}
    timestamps = issuing.keys() | set(map(cluster_timestamp, poll.apps))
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
