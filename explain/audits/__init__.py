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

_QUEUE = "a.queue"
"""In a query's list of columns, an application's queue. It is spelt out as the query is read."""
_LAST_KNOWN_QUEUE = """coalesce(a.queue, (  -- A gap, or an unanswered poll, leaves only the queue that was last named.
           SELECT coalesce(
               (SELECT min(id) FROM queues WHERE substr('.' || id, -length(named) - 1) = '.' || named), named)
           FROM (SELECT json_extract(data, '$.queue') AS named FROM events WHERE subject = a.id AND named NOT NULL
                     AND type IN ('app.placed', 'app.moved', 'app.polled', 'app.summarized') ORDER BY step DESC LIMIT 1)
       )) AS queue"""


class Audit(NamedTuple):
    name: str
    about: str
    sql: str


@cache
def audits() -> dict[str, Audit]:
    queries = {
        file.name[:-4]: file.read_text("utf-8").replace(_QUEUE, _LAST_KNOWN_QUEUE)
        for file in files(__name__).iterdir()
        if file.name.endswith(".sql")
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
