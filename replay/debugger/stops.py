"""What the debugger shows when it stops."""

from collections.abc import Sequence
from typing import Any

from clew.core.state.cluster import Cluster
from clew.events.errors import ClewError
from clew.events.shapes import Data
from clew.replay.changes.differences import described, differences
from clew.replay.debugger.breakpoints import Breakpoint
from clew.replay.debugger.checkpoints import Checkpoints
from clew.replay.debugger.values import Value, plain
from clew.replay.histories.history import event_row
from clew.replay.sql.dependencies import evaluate
from clew.replay.sql.query_tables import QueryTables
from clew.store.reader import Reader

_EVENT_FIELDS = "seq", "time", "type", "subject", "summary", "sentence", "data", "cause", "text", "source", "line"


def describe_stop(
    reader: Reader, checkpoints: Checkpoints, step: int, breakpoints: Sequence[tuple[int | None, Breakpoint]]
) -> Data:
    before, after = checkpoints.around(reader, step)
    events = list(reader.events(before.step, step))
    stop = event_row(reader, events[0]) if events else dict.fromkeys(_EVENT_FIELDS)
    command = reader.event(stop["cause"]) if stop["cause"] else None
    stop["command"] = command and event_row(reader, command, text=False)
    stop["changes"] = described(differences(reader, before, after))["changes"]
    sql = "SELECT summary FROM main.findings WHERE seq = ?"
    stop["findings"] = [summary for (summary,) in reader.connection.execute(sql, (stop["seq"],))]
    stop["watches"] = [_watched(reader, number, one.value, before, after) for number, one in breakpoints if one.value]
    return stop


def value_in(reader: Reader, value: Value, cluster: Cluster) -> Any:
    with QueryTables(reader, value.query, cluster):
        return plain(value, evaluate(reader.connection, value.query))


def _watched(reader: Reader, number: int | None, value: Value, before: Cluster, after: Cluster) -> Data:
    """A query that fails here, say on text that is no JSON, must not keep the cursor from moving."""
    row = {"number": number, "on": value.name}
    try:
        return row | {"old": value_in(reader, value, before), "new": value_in(reader, value, after), "error": None}
    except ClewError as error:
        return row | {"old": None, "new": None, "error": str(error)}
