"""The columns of the tables that `why`, `report` and the REST replies read. Times are UTC text."""

from typing import TypedDict, TypeVar

from clew.events.states import Cause
from clew.events.times import utc_ms

SELECT_ATTEMPTS = """SELECT *, (SELECT node FROM containers WHERE id = am_container) AS am_node,
    (SELECT cause FROM containers WHERE id = am_container) AS am_cause FROM attempts"""


class Row(TypedDict):
    id: str
    state: str | None
    ended: str | None
    diagnostics: str | None


class AppRow(Row):
    name: str | None
    type: str | None
    user: str | None
    queue: str | None
    priority: int | None
    final_status: str | None
    submitted: str | None
    killed_by: str | None


class _AppPartRow(Row):
    app: str
    started: str | None
    exit_status: int | None
    cause: Cause | None


class AttemptRow(_AppPartRow):
    am_container: str | None
    am_node: str | None
    am_cause: Cause | None


class ContainerRow(_AppPartRow):
    attempt: str
    node: str | None
    memory_mb: int | None
    vcores: int | None


R = TypeVar("R", bound=Row)


def ended_ms(row: Row) -> int:
    """For a row that has ended."""
    return utc_ms(row["ended"] or "")
