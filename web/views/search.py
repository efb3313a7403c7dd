"""Finds things by id, user or name. With no words it lists the applications."""

import re
from contextlib import suppress

from clew.core.lifecycles import APP
from clew.events.errors import ClewError
from clew.events.shapes import Data
from clew.events.text.times import utc_text
from clew.replay.moments import show
from clew.replay.names import identify
from clew.replay.sql.filters import APP_FAILED
from clew.web.views.links import with_queues
from clew.web.views.request import ViewRequest

PAGE = 50
MOST_OTHERS = 20
MOST_WORDS = 20

_SORTS = ("id", "name", "user", "queue", "state", "final_status", "allocated_mb", "submitted", "ended")
# A log names an application only when it ends, but the name was the same all along.
_NAMED = f"""SELECT id, last.name, last.type, a.user, a.queue, a.state, a.final_status, a.allocated_mb,
    a.submitted, a.ended, CASE WHEN a.failed THEN 'FAILED' ELSE a.state END AS listed_as
    FROM (SELECT *, {APP_FAILED} AS failed FROM apps) AS a LEFT JOIN main.apps AS last USING (id)"""
_SEARCHED = {
    "apps": ("id", "name", "user", "queue", "type"),
    "nodes": ("id", "partition", "rack", "attributes"),
    "queues": ("id",),
    "attempts": ("id",),
    "containers": ("id",),
}
_EXACT = {"user:": "user = ?", "queue:": "instr('.' || queue || '.', '.' || ? || '.')"}
_FIELD = re.compile(r"(?<!\S)(user|queue):\s*", re.I)
_MAPREDUCE_ID = re.compile(r"(?:job|task|attempt)_(\d{10,}(?:_\d*)?)(?:_[mr]_[\d_]*)?")
_PUNCTUATION = "'\"[](),.;"
_PREFIXES = {"attempts": "appattempt_", "containers": "container_"}


def search(request: ViewRequest) -> Data:
    """Applications are as of the moment. The rest come from the whole log, so that nothing is missed."""
    reader, parameters = request.reader, request.parameters
    words = _words(parameters.q)
    if len(words) > MOST_WORDS:
        raise ClewError(f"a search takes up to {MOST_WORDS} words")
    if parameters.state and parameters.state not in APP.states:
        raise ClewError(f"applications have no state {parameters.state!r}")
    reader.connection.create_function("folded", -1, _folded, deterministic=True)
    show(reader, request.cluster, ["apps"])
    matches, texts = _matches("apps", words), _texts(words)
    states = reader.rows(
        f"SELECT listed_as AS state, count(*) AS count FROM ({_NAMED}) WHERE {matches} GROUP BY 1 ORDER BY 1", *texts
    )
    total = sum(row["count"] for row in states if parameters.state in ("", row["state"]))
    page = min(parameters.page or 0, max(total - 1, 0) // PAGE)
    listed = f"""SELECT {", ".join(_SORTS)}, listed_as FROM ({_NAMED}) WHERE {matches} AND ? IN ('', listed_as)
        ORDER BY {_order(parameters.sort or "-id")} LIMIT {PAGE} OFFSET {page * PAGE}"""
    rows = with_queues(reader, reader.rows(listed, *texts, parameters.state))
    return {
        "states": states,
        "all_apps": request.cluster.known.all_apps,
        "apps": {"total": total, "page": page, "size": PAGE, "rows": rows},
        "later": _absent(request, words, "submitted >= ?"),
        "unseen": _absent(request, words, "coalesce(submitted < ?, true)"),
        "others": _others(request, words),
    }


def _words(text: str) -> list[str]:
    """As pasted from a sentence or a job's log. Only the names of users and queues keep their case."""
    found = []
    for word in _FIELD.sub(lambda field: f"{field[1].lower()}:", text).split():
        field = _field(word)
        bare = word.removeprefix(field).strip(_PUNCTUATION)
        if field:
            found += [field + bare] if bare else []
        else:
            job = _MAPREDUCE_ID.fullmatch(bare.casefold())
            found.append(job[1] if job else (bare or word).casefold())
    return found


def _absent(request: ViewRequest, words: list[str], when: str) -> Data:
    """Of the applications that the log has not shown by the moment, some were submitted before it all the same."""
    if not words:
        return _some([])
    sql = f"""SELECT id, name, user, queue, submitted FROM main.apps WHERE {_matches("apps", words)}
        AND id NOT IN (SELECT id FROM apps) AND {when} ORDER BY submitted, id LIMIT {MOST_OTHERS + 1}"""
    now_ms = request.cluster.ms if request.cluster.step else (request.reader.span() or (0, 0))[0]
    return _some(with_queues(request.reader, request.reader.rows(sql, *_texts(words), utc_text(now_ms))))


def _others(request: ViewRequest, words: list[str]) -> dict[str, Data]:
    if not words or _texts(words) != words:
        return {}
    found = {table: _ids(request, table, words) for table in _SEARCHED if table != "apps"}
    if len(words) == 1 and words[0].startswith(tuple(_PREFIXES.values())) and not any(found.values()):
        with suppress(ClewError):  # It may be spelt without its epoch or padding.
            thing = identify(request.reader, words[0])
            found[f"{thing.kind}s"] = [{"id": thing.id}]
    return {table: _some(rows) for table, rows in found.items()}


def _ids(request: ViewRequest, table: str, words: list[str]) -> list[Data]:
    # Every container's id holds its application's number, so they would bury what was meant.
    if not words[0].startswith(_PREFIXES.get(table, "")):
        return []
    matches = "instr(id, ?)" if table in _PREFIXES else _matches(table, words)
    sql = f"SELECT id FROM main.{table} WHERE {matches} ORDER BY id LIMIT {MOST_OTHERS + 1}"
    return request.reader.rows(sql, *(words[:1] if table in _PREFIXES else words))


def _some(rows: list[Data]) -> Data:
    return {"rows": rows[:MOST_OTHERS], "more": len(rows) > MOST_OTHERS}


def _matches(table: str, words: list[str]) -> str:
    columns = ", ".join(f'"{column}"' for column in _SEARCHED[table])
    return " AND ".join(_EXACT.get(_field(word), f"instr(folded({columns}), ?)") for word in words) or "true"


def _field(word: str) -> str:
    return next((field for field in _EXACT if word.startswith(field)), "")


def _texts(words: list[str]) -> list[str]:
    return [word.removeprefix(_field(word)) for word in words]


def _folded(*values: str | None) -> str:
    """SQLite's own `lower` and `LIKE` know only ASCII."""
    return " ".join(filter(None, values)).casefold()


def _order(sort: str) -> str:
    column = sort.removeprefix("-")
    if column not in _SORTS:
        raise ClewError(f"applications cannot be sorted by {column!r}; use one of {', '.join(_SORTS)}")
    direction = "DESC" if sort.startswith("-") else "ASC"
    # An id's number grows past its four digits.
    by_id = f"substr(id, 1, 25) {direction}, length(id) {direction}, id {direction}"
    return by_id if column == "id" else f"{column} IS NULL, {column} {direction}, {by_id}"
