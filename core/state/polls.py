"""What the RM said when it was last polled, and how much of that the state has taken in."""

from msgspec import Struct

from clew.core.state.entities import Record, Size
from clew.events.observations import AppPolled, NodePolled, QueuePolled


class Busy(Record):
    """What the log changed while a poll was under way, so that a reply may show it as it was before or after."""

    apps: dict[str, None] = {}
    nodes: dict[str, None] = {}
    queues: dict[str, None] = {}


class Polls(Struct):
    """Only changes are stored, so the latest word on each thing is kept here. It stands until another replaces it."""

    queues: dict[str, QueuePolled] = {}
    nodes: dict[str, NodePolled] = {}
    apps: dict[str, AppPolled] = {}  # The live ones.
    containers: dict[str, dict[str, None]] = {}  # By application.
    lists: list[str] = []  # Those that the last poll had whole.

    every_ms: int | None = None  # None for replies that were saved.
    skew_ms: int = 0  # All times are the RM's, whose clock was this far ahead of the recorder's.
    asked_ms: int = 0
    answered_ms: int = 0
    previous_ms: int = 0  # When the poll before was answered. What only polls saw happened since then.
    failed_ms: int | None = None  # Since when there has been no answer.
    failure: str | None = None
    last_step: int = 0
    silence: tuple[int, int] = (0, 0)  # The step that began this second, and how long no event had come before it.
    logged: bool = False  # Whether a log went on between the last two polls.
    busy: Busy | None = None  # Only while a poll is being applied.
    events: dict[str, int] = {}  # The same: the seq of its observation of each id.

    unsettled: dict[str, None] = {}  # Ids whose latest word has yet to be checked and adopted.
    differences: dict[str, str] = {}  # By id, how the last poll contradicted the log.
    adopted: dict[str, None] = {}  # Ids whose state came from a poll, which the log may yet catch up with.
    unlisted: dict[str, tuple[Size, int]] = {}  # By node: its `untracked` as polled, and how many containers that is.
    departed: dict[
        str, None
    ] = {}  # Containers that were part of an application's `untracked`, until a line sizes them.
    notes_kept: int = 0  # How many of the notes above were left when they were last tidied.
    gave_allocations: bool = False  # The FairScheduler's settings are from polls, and not from its file.
    last_grant: str | None = None  # The container that last used up an ask.
    queues_changed: bool = False
    has_limits: bool = False  # Whether any queue or user has a stated limit.
