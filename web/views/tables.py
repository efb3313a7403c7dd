"""The tables themselves: their columns, and what differs in them between two moments."""

from clew.core.projections.tables import TABLES
from clew.events.shapes import Data
from clew.explain.audits import audits
from clew.replay.diff import diff
from clew.replay.when import resolve
from clew.store.derived import VIEWS
from clew.store.reader import END
from clew.web.views.request import ViewRequest

MOST_CHANGES = 100

_ABOUT_VIEWS = {"events": "The log, an event a row. `data` is JSON.", "transitions": "Every change of state."}


def difference(request: ViewRequest) -> Data:
    """The largest changes of each table, and how many there are in all. `since_ms` is the mark, if it is a time."""
    since = resolve(request.reader, request.parameters.since or "start")
    since_ms = None if since.ms == END or since.note else since.ms
    return {**diff(request.reader, since, request.position, MOST_CHANGES), "since_ms": since_ms}


def schema(request: ViewRequest) -> Data:
    about = _ABOUT_VIEWS | {name: table.about for name, table in TABLES.items()}
    columns = {name: request.reader.rows("SELECT name FROM pragma_table_info(?)", name) for name in (*VIEWS, *TABLES)}
    return {
        "tables": [
            {"name": name, "about": about.get(name, ""), "columns": [column["name"] for column in columns[name]]}
            for name in sorted(columns)
        ],
        "audits": [audit._asdict() for audit in audits().values()],
    }
