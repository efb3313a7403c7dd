"""The first event after which a query returns a row. A long log is split between processes."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from clew.events.errors import ClewError
from clew.events.shapes import Data
from clew.replay import moments, worker
from clew.replay.histories.history import event_row
from clew.replay.loop import Progress
from clew.replay.opening import reading
from clew.replay.sql import dependencies, queries
from clew.replay.sql.searching import onsets
from clew.replay.when import Position
from clew.store.reader import Reader

STEPS_WORTH_A_PROCESS = 100_000
MOST_PROCESSES = 8
SHOWN_ROWS = 20
_HISTORY_IS_QUICKER = 10  # How many times, for one queue, than a replay.


class _Task(NamedTuple):
    path: bytes
    digest: str
    sql: str
    parameters: dict[str, Any]
    span: tuple[int, int]


def bisect(
    reader: Reader,
    sql: str,
    start: Position,
    end: Position,
    parameters: Mapping[str, object],
    progress: Callable[[float], None] | None = None,
) -> Data | None:
    """The event, with the first `rows` that the query returns after it."""
    query = dependencies.condition(reader, sql, parameters)
    first, last = max(reader.step_at(start.step, start.ms), 1), reader.step_at(end.step, end.ms)
    if first > last > 0:
        raise ClewError("the search would end before it begins")
    step = _search(reader, query, sql, first, last, progress) if last else None
    if step is None:
        return None
    (event,) = reader.events(step - 1, step)
    found = event_row(reader, event)
    moments.show(reader, moments.cluster_at(reader, Position(step=step)))
    with queries.query(reader, sql, parameters) as (columns, rows):
        shown = [dict(zip(columns, row, strict=True)) for _, row in zip(range(SHOWN_ROWS), rows, strict=False)]
    return found | {"rows": shown, "already": step == first and step > 1}


def first_step(
    reader: Reader, query: dependencies.Query, first: int, last: int, progress: Progress | None = None
) -> int:
    """0 if the query has no row after any of the steps from `first` to `last`."""
    steps = onsets(reader, query, lambda step: moments.cluster_at(reader, Position(step=step)), first, last, progress)
    with closing(steps):
        return next(steps, 0)


def _search(
    reader: Reader, query: dependencies.Query, sql: str, first: int, last: int, progress: Callable[[float], None] | None
) -> int | None:
    needs_replay = bool(query.columns) or not query.monotone
    is_one_history = query.monotone and query.reads_only_usage and query.only_id
    work = (last - first) // (_HISTORY_IS_QUICKER if is_one_history else 1)
    count = min(work // STEPS_WORTH_A_PROCESS, worker.processors(), MOST_PROCESSES) if needs_replay else 1
    cuts = [first + (last - first) * index // max(count, 1) for index in range(max(count, 1) + 1)]
    # A part that begins at a snapshot needs no replay to get there.
    cuts[1:-1] = sorted({step for cut in cuts[1:-1] if (step := reader.snapshot_step(cut)) > first})
    own, *others = pairwise(cuts)
    report = progress and (lambda step: progress((step - first) / max(own[1] - first, 1)))
    # As SQLite sees them, so that a worker need not know the caller's types.
    parameters = {name: reader.value("SELECT ?", value) for name, value in query.parameters.items() if name in sql}
    with ExitStack() as stack:
        tasks = [_Task(os.fsencode(reader.path), reader.digest(), sql, parameters, span) for span in others]
        workers = [stack.enter_context(_worker(task)) for task in tasks]
        step = first_step(reader, query, *own, report)
        for span, answer in zip(others, workers, strict=True):
            if not step:
                step = first_step(reader, query, *span) if (found := answer()) is None else found
    return step or None


@contextmanager
def _worker(task: _Task) -> Iterator[Callable[[], int | None]]:
    """The answer is None if the log has grown meanwhile."""
    with worker.in_worker(_search_for_parent) as work:
        messages = work(msgspec.msgpack.encode(task))
        yield lambda: next(map(int, messages), None)


def _search_for_parent(request: bytes) -> Iterator[bytes]:
    task, parent = msgspec.msgpack.decode(request, type=_Task), os.getppid()

    def leave_if_orphaned(_: int) -> None:
        if os.getppid() != parent:
            sys.exit(1)

    with reading(Path(os.fsdecode(task.path))) as reader:
        if reader.digest() == task.digest:
            query = dependencies.condition(reader, task.sql, task.parameters)
            first, last = task.span
            yield b"%d" % first_step(reader, query, first, last, leave_if_orphaned)
