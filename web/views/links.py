"""What the page must know of an id from the whole log, before it links to it or draws it."""

from collections.abc import Mapping, Sequence

from clew.events.shapes import Data
from clew.replay.sql.filters import APP_FAILED
from clew.replay.wording import STATE_CHANGES
from clew.store.reader import Reader

_HAS_FAILED = {
    "app": f"SELECT {APP_FAILED} FROM main.apps WHERE id = ?",
    "attempt": "SELECT cause = 'reported-failure' FROM main.attempts WHERE id = ?",
    "container": "SELECT cause = 'failed' FROM main.containers WHERE id = ?",
}


def with_names(reader: Reader, apps: list[Data]) -> list[Data]:
    """A log names an application only when it ends, but the name was the same all along."""
    sql = "SELECT name, type FROM main.apps WHERE id = ?"
    return with_queues(reader, [app | named for app in apps for named in reader.rows(sql, app["id"]) or [{}]])


def with_queues(reader: Reader, apps: list[Data]) -> list[Data]:
    """Adds `has_queue`. An application that was rejected may name one that never existed."""
    sql = "SELECT 1 FROM main.queues WHERE id = ?1 OR substr(id, -length(?1) - 1) = '.' || ?1"
    exists = {queue: bool(reader.value(sql, queue)) for queue in {app["queue"] for app in apps}}
    return [app | {"has_queue": exists[app["queue"]]} for app in apps]


def with_links(reader: Reader, rows: Sequence[Mapping[str, object]]) -> list[Data]:
    """Adds `is_thing`: whether the row's subject has a page. A partition has none, nor a name that the RM refused."""
    tables = ("apps", "attempts", "containers", "nodes", "queues")
    sql = " UNION ALL ".join(f"SELECT 1 FROM main.{table} WHERE id = ?1" for table in tables)
    return [{**row, "is_thing": bool(reader.value(sql, row["subject"]))} for row in rows]


def with_failures(reader: Reader, things: Sequence[Data]) -> list[Data]:
    """Adds `fails`: whether it fails in the end, although its state may then be FINISHED or COMPLETED."""
    return [one | {"fails": fails(reader, one["kind"], one["id"])} for one in things]


def fails(reader: Reader, kind: str, key: str) -> bool:
    return kind in _HAS_FAILED and bool(reader.value(_HAS_FAILED[kind], key))


def is_seen_to_begin(reader: Reader, key: str) -> bool:
    """If not, it may have been there at any time before the log names it."""
    return any(first.data["old"] == "NEW" for first in reader.find(*STATE_CHANGES, about=key, limit=1))
