"""Finds things by id, user or name. With no words it lists the applications."""

from clew.core.lifecycles import APP
from clew.events.errors import ClewError
from clew.events.shapes import Data
from clew.replay.moments import show
from clew.web.views.request import ViewRequest

PAGE = 50
MOST_OTHERS = 20
MOST_WORDS = 20

_SORTS = ("id", "name", "user", "queue", "state", "final_status", "allocated_mb", "submitted", "ended")
# A log names an application only when it ends, but the name was the same all along.
_NAMED = """SELECT id, last.name, last.type, a.user, a.queue, a.state, a.final_status, a.allocated_mb,
    a.submitted, a.ended FROM apps AS a LEFT JOIN main.apps AS last USING (id)"""
_SEARCHED = {
    "apps": ("id", "name", "user", "queue", "type"),
    "nodes": ("id", "partition", "rack", "attributes"),
    "queues": ("id",),
    "attempts": ("id",),
    "containers": ("id",),
}
_EXACT = {"user:": "folded(user) = ?", "queue:": "instr('.' || folded(queue) || '.', '.' || ? || '.')"}
_PREFIXES = {"attempts": "appattempt_", "containers": "container_"}


def search(request: ViewRequest) -> Data:
    """Applications are as of the moment. `later` and `others` come from the whole log, so that nothing is missed."""
    reader, parameters = request.reader, request.parameters
    words = parameters.q.casefold().split()
    if len(words) > MOST_WORDS:
        raise ClewError(f"a search takes up to {MOST_WORDS} words")
    if parameters.state and parameters.state not in APP.states:
        raise ClewError(f"applications have no state {parameters.state!r}")
    reader.connection.create_function("folded", -1, _folded, deterministic=True)
    show(reader, request.cluster, ["apps"])
    matches, texts = _matches("apps", words), _texts(words)
    states = reader.rows(
        f"SELECT state, count(*) AS count FROM ({_NAMED}) WHERE {matches} GROUP BY 1 ORDER BY 1", *texts
    )
    total = sum(row["count"] for row in states if parameters.state in ("", row["state"]))
    page = min(parameters.page or 0, max(total - 1, 0) // PAGE)
    listed = f"""SELECT {", ".join(_SORTS)} FROM ({_NAMED}) WHERE {matches} AND ? IN ('', state)
        ORDER BY {_order(parameters.sort or "-id")} LIMIT {PAGE} OFFSET {page * PAGE}"""
    later = f"""SELECT id, name, user, queue, submitted FROM main.apps
        WHERE {matches} AND id NOT IN (SELECT id FROM apps) ORDER BY submitted, id LIMIT {MOST_OTHERS + 1}"""
    return {
        "states": states,
        "apps": {"total": total, "page": page, "size": PAGE, "rows": reader.rows(listed, *texts, parameters.state)},
        "later": _some(reader.rows(later, *texts) if words else []),
        "others": {table: _others(request, table, words) for table in _SEARCHED if table != "apps" and words},
    }


def _others(request: ViewRequest, table: str, words: list[str]) -> Data:
    # Every container's id holds its application's number, so they would bury what was meant.
    if not words[0].startswith(_PREFIXES.get(table, "")) or _texts(words) != words:
        return _some([])
    matches = "instr(id, ?)" if table in _PREFIXES else _matches(table, words)
    sql = f"SELECT id FROM main.{table} WHERE {matches} ORDER BY id LIMIT {MOST_OTHERS + 1}"
    return _some(request.reader.rows(sql, *(words[:1] if table in _PREFIXES else words)))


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
