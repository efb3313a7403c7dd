"""Ready-made queries for any SQLite. Each is a file beside this one, and starts with a comment on what it shows."""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

from clew.events.errors import ClewError
from clew.events.text.times import utc_text
from clew.replay.when import When
from clew.replay.windows import read_window
from clew.store.reader import Reader

_EARLIEST = "'0000-01-01'"
"""In a query, the start of its window. It is no parameter, so that the query runs as it is in any SQLite."""


class Audit(NamedTuple):
    name: str
    about: str
    sql: str


@cache
def audits() -> dict[str, Audit]:
    queries = {
        file.name[:-4]: file.read_text("utf-8") for file in files(__name__).iterdir() if file.name.endswith(".sql")
    }
    return {name: Audit(name, sql.partition("\n")[0].removeprefix("-- "), sql) for name, sql in sorted(queries.items())}


def audit_named(name: str) -> Audit:
    audit = audits().get(name.lower().replace("_", "-"))
    if audit is None:
        raise ClewError(f"there is no audit {name!r}; there are {', '.join(audits())}")
    return audit


def in_window(reader: Reader, audit: Audit, at: When, start: When, end: When) -> tuple[Audit, When]:
    """The audit without what came before `start`, and the moment as of which to run it."""
    if at is not None and end is not None:
        raise ClewError("give either --at or --to; both name the moment at which the audit ends")
    if start is None and end is None:
        return audit, at
    span = read_window(reader, start, end or at)
    if start is None:
        return audit, end
    since = utc_text(max(min(span.first.ms, span.from_ms), 0))
    return audit._replace(sql=audit.sql.replace(_EARLIEST, f"'{since}'")), end or at
