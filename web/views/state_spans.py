"""A thing's states over time, with those of what belongs to it."""

import msgspec

from clew.core.lifecycles import APP, ATTEMPT, CONTAINER, NODE
from clew.core.state.cluster import Row
from clew.events.shapes import Data
from clew.events.times import utc_ms, utc_text
from clew.replay.wording import STATE_CHANGES
from clew.store.reader import Reader
from clew.web.views.request import Visit
from clew.web.views.timeline import node_usage

PAGE = 25

_FINAL = {"app": APP.final, "attempt": ATTEMPT.final, "container": CONTAINER.final, "node": NODE.final}
_AMONG = "IN (SELECT value FROM json_each(?))"
_STATE_CHANGES = msgspec.json.encode(STATE_CHANGES).decode()
_OWN = {
    "app": "SELECT 'app' AS kind, ?1 AS id UNION ALL SELECT 'attempt', id FROM main.attempts WHERE app = ?1",
    "attempt": "SELECT 'attempt' AS kind, ?1 AS id",
    "container": "SELECT 'container' AS kind, ?1 AS id",
    "node": "SELECT 'node' AS kind, ?1 AS id",
    "host": "SELECT 'node' AS kind, id FROM main.nodes WHERE host = ?1",
}
# A reservation that was never allocated has no `started`.
_RESERVED_AT = """SELECT min(time) FROM main.events
    WHERE subject = id AND containers.state IN ('RESERVED', 'UNRESERVED')"""
_CONTAINERS = f"""SELECT 'container' AS kind, id, memory_mb, coalesce(started, ({_RESERVED_AT})) AS started, ended,
    {{}} AS note FROM main.containers WHERE {{}}"""
_MEMBERS = {
    "app": _CONTAINERS.format("node", "app = ?1"),
    "attempt": _CONTAINERS.format("node", "attempt = ?1"),
    "node": _CONTAINERS.format("(SELECT user FROM main.apps WHERE apps.id = app)", "node = ?1"),
    "queue": """SELECT 'app' AS kind, id, submitted AS started, ended, user AS note FROM main.apps
        WHERE instr(queue || '.', ?1 || '.') = 1""",
}


def life(visit: Visit) -> Data:
    """Each lane has `states`; the first has no time if it began before the log. The window is cut to the life."""
    reader, thing, (start, end) = visit.reader, visit.thing, visit.window
    own = _lanes(reader, reader.rows(_OWN[thing.kind], thing.id)) if thing.kind in _OWN else []
    members = _members(visit, start, end)
    if thing.kind in ("app", "attempt", "container"):
        start, end = _lifetime([*own, *members["rows"]], start, end)
    usage = node_usage(visit, start, end) if thing.kind == "node" else None
    return {"kind": thing.kind, "window": (start, end), "own": own, "members": members, "usage": usage}


def _members(visit: Visit, start: int, end: int) -> Data:
    """A page of those that were alive in the window: by default the one with the latest to start by the moment."""
    reader, thing = visit.reader, visit.thing
    members = []
    if thing.kind in _MEMBERS:
        sql = f"{_MEMBERS[thing.kind]} ORDER BY started, id"
        members = visit.remember(("members", thing), lambda: reader.rows(sql, thing.id))
    first, last = str(utc_text(start)), str(utc_text(end))
    members = [one for one in members if (one["started"] or "") <= last and (one["ended"] or last) >= first]
    page = visit.page(
        members, PAGE, lambda one: one["started"] is not None and utc_ms(one["started"]) > visit.cluster.ms
    )
    return page | {"rows": _lanes(reader, page["rows"])}


def _lanes(reader: Reader, things: list[Data]) -> list[Data]:
    ids = msgspec.json.encode([thing["id"] for thing in things]).decode()
    stated: list[Row] = [
        (event.seq, event.ms, event.subject, event.data["old"], event.data["new"])
        for event in reader.events_where(f"subject {_AMONG} AND +type {_AMONG}", ids, _STATE_CHANGES)
    ]
    sql = f"SELECT seq, time, subject, old_state, new_state FROM main.inferred_transitions WHERE subject {_AMONG}"
    inferred: list[Row] = [(seq, utc_ms(time), *rest) for seq, time, *rest in reader.connection.execute(sql, (ids,))]
    lanes: dict[str, Data] = {thing["id"]: thing | {"states": []} for thing in things}
    for seq, ms, subject, old, new in sorted(stated + inferred, key=lambda change: reader.step_of(change[0]) or 0):
        states, final = lanes[subject]["states"], _FINAL[lanes[subject]["kind"]]
        if not states and old not in (None, "NEW"):
            states.append({"ms": None, "seq": None, "state": old, "final": False})
        if not states or states[-1]["state"] != new:
            states.append({"ms": ms, "seq": seq, "state": new, "final": new in final})
    return list(lanes.values())


def _lifetime(lanes: list[Data], start: int, end: int) -> tuple[int, int]:
    lives = [lane["states"] for lane in lanes if lane["states"]]
    born = min((states[0]["ms"] or start for states in lives), default=start)
    died = max((states[-1]["ms"] if states[-1]["final"] else end for states in lives), default=end)
    return (max(born, start), min(died, end)) if born <= end and died >= start else (start, end)
