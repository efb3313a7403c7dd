"""How far a store has got through a scenario, so that a run that was cut short can be finished and none repeated."""

import hashlib
from collections.abc import Iterable, Iterator

import msgspec

from clew.simulate.scenario.reading import Scenario
from clew.store.reader import Reader, Text


class RunNote(msgspec.Struct, frozen=True):
    """What a store keeps about each scenario that it has run. Its commands carry their line; timers have none."""

    scheduler_version: int | str
    scenario: str = ""  # A digest of the commands, whatever their format.
    commands: int = 0
    skipped: int = 0  # How many of them an earlier scenario had already run.
    after_step: int = 0  # Where the log stood before the first of them.
    settings: str | None = None  # A digest of what was given with --conf.


class Progress(msgspec.Struct, frozen=True):
    text: Text
    note: RunNote
    done: int


def digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()


def prefix_digests(scenario: Scenario, lengths: Iterable[int]) -> dict[int, str]:
    """The digest of the scenario's first N commands, for each N in `lengths`."""
    wanted, digests, running = set(lengths), {}, hashlib.sha256()
    encode = msgspec.json.Encoder(order="sorted").encode
    for length, step in enumerate(scenario, 1):
        running.update(encode((step.at_ms, step.op, step.data)))
        if length in wanted:
            digests[length] = running.hexdigest()
    return digests


def notes(reader: Reader) -> Iterator[tuple[Text, RunNote]]:
    """The newest first."""
    for text in reversed(reader.texts()):
        try:
            yield text, msgspec.json.decode(text.note or "", type=RunNote)
        except msgspec.DecodeError:
            continue  # Something other than a scenario added this text.


def find_progress(reader: Reader, scenario: Scenario, digests: dict[int, str], now_ms: int) -> Progress | None:
    """An earlier run of this scenario, or of its beginning. `now_ms` counts from the start.

    Commands that state no time, or only the present one, make sense a second time. So a finished run counts only if
    the scenario begins in the past, or begins with a time and has the same name.
    """
    first = next(iter(scenario))
    in_the_past = first.op == "start" or (first.at_ms is not None and first.at_ms < now_ms)
    for age, (text, note) in enumerate(notes(reader)):
        if digests.get(note.commands) == note.scenario:
            done = note.skipped + reader.command_count(text.id)
            is_same = in_the_past or (first.at_ms is not None and text.source == scenario.name)
            if (age == 0 and (is_same or done < note.commands)) or (is_same and done == scenario.count):
                return Progress(text, note, done)
    return None
