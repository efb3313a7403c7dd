"""What is missing from a store's log: all lines of a time, which is a gap, or all of some kinds, as after grep."""

import msgspec

from clew.core.state.hindsight import Gap as Gap
from clew.events.observations import POLL_FAILED, PollFailed
from clew.events.shapes import Event, is_a
from clew.store.derived import marks
from clew.store.reader import Reader

FILTERED = (
    "the log is filtered, as by grep: it shows what its lines state, but not the usage of queues and nodes; "
    "import the whole file for that"
)

is_filtered = marks.is_filtered


def gaps(reader: Reader) -> list[Gap]:
    """Oldest first."""
    return [msgspec.json.decode(gap, type=Gap) for gap in marks.gaps(reader)]


def gap_at(reader: Reader, step: int) -> Gap | None:
    """The one that the state after this step is in."""
    return next((gap for gap in gaps(reader) if gap.step <= step < (gap.end_step or step + 1)), None)


def unanswered_at(reader: Reader, step: int, ms: int) -> Event[PollFailed] | None:
    """The failed poll after which, by then, neither a poll nor a log has said anything."""
    last_step = reader.step_at(step, ms)
    last = next(reader.events(last_step - 1, last_step), None) if last_step else None
    return last if last and is_a(last, POLL_FAILED) and not last.data.get("logged") else None


def notes(reader: Reader) -> list[str]:
    """For the summary of an import."""
    from clew.replay.when import span_text

    return [FILTERED] * is_filtered(reader) + [
        f"the log has a gap {span_text(gap, reader.zone)}. {gap.reason} What may have changed in it is unknown, "
        "until a file that covers it is imported"
        for gap in gaps(reader)
    ]
