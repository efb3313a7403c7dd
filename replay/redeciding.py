"""Feeds a run's commands to a fresh ResourceManager, and compares what it decides with what the log says."""

import json
from collections.abc import Iterator
from itertools import groupby, zip_longest

import msgspec

from clew.core.state.cluster import Cluster
from clew.events.checkpoint_facts import DETAILS_RESTATED
from clew.events.facts import SETTINGS_CHANGED
from clew.events.shapes import Event
from clew.replay.evidence import spell
from clew.replay.loop import replay_all
from clew.store.reader import Reader


def recorded_versions(reader: Reader) -> set[object]:
    notes = [json.loads(text.note) for text in reader.texts() if text.note]
    return {note["scheduler_version"] for note in notes if "scheduler_version" in note}


def decision_problems(reader: Reader) -> Iterator[str]:
    """Stops at the first, since all that follows it would differ too."""
    from clew.core.rm.resource_manager import ResourceManager

    cluster = Cluster()
    rm = ResourceManager(cluster)
    checkpoint = reader.latest(DETAILS_RESTATED)
    begins = checkpoint.seq if checkpoint else 0
    replay_all(cluster, reader.encoded_events(0, begins))
    # A redaction can leave a change of settings empty, and the RM emits no such change.
    events = (event for event in reader.events(begins) if event.type != SETTINGS_CHANGED or event.data["changes"])
    for _, group in groupby(events, key=lambda event: event.cause or event.seq):
        stored = list(group)
        command = stored[0]
        timer = rm.due(command.ms)
        if (timer or command.type.startswith("timer.")) and timer != command[1:5]:
            yield f"event {command.seq} is {command.type}, but {timer[1] if timer else 'no timer'} was due"
            return
        _, decided = rm.execute(command.ms, command.type, command.data)
        cluster.outbox.clear()
        for seq, (event, again) in enumerate(zip_longest(stored, decided), command.seq):
            if event is None or again is None or (event[1:5] != again and _json(event[1:5]) != _json(again)):
                logged = spell(event) if event else "nothing more"
                expected = spell(Event._make((seq, *again, None))) if again else "nothing more"
                yield f"at event {seq} the log has {logged:.300}, but the scheduler decides {expected:.300}"
                return


def _json(event: object) -> bytes:
    """Stored data has lists where the scheduler may have used tuples."""
    return msgspec.json.encode(event)
