"""An entity's states over time, with those of what belongs to it."""

from collections.abc import Sequence

from clew.core.lifecycles import APP, ATTEMPT, CONTAINER, NODE
from clew.events.shapes import Data
from clew.events.text.times import utc_ms, utc_text
from clew.replay.gaps import Gap, gaps
from clew.replay.wording import STATE_CHANGES
from clew.store.reader import END, Reader
from clew.store.search import AMONG, as_json
from clew.web.views.links import is_seen_to_begin, with_failures
from clew.web.views.request import ViewRequest
from clew.web.views.timeline import node_usage

PAGE = 25

_FINAL = {"app": APP.final, "attempt": ATTEMPT.final, "container": CONTAINER.final, "node": NODE.final}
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


def state_spans(request: ViewRequest) -> Data:
    """Each lane has `states`; the first has no time if it began before the log. The window is cut to the lanes."""
    reader, entity, (start, end) = request.reader, request.entity, request.window
    own = _lanes(reader, reader.rows(_OWN[entity.kind], entity.id)) if entity.kind in _OWN else []
    members = _members(request, start, end)
    if entity.kind in ("app", "attempt", "container"):
        start, end = _cut_window([*own, *members["rows"]], start, end)
    usage = node_usage(request, start, end, is_seen_to_begin(reader, entity.id)) if entity.kind == "node" else None
    return {"kind": entity.kind, "window": (start, end), "own": own, "members": members, "usage": usage}


def _members(request: ViewRequest, start: int, end: int) -> Data:
    """A page of those that were alive in the window: by default the one with the latest to start by the moment."""
    reader, entity = request.reader, request.entity
    members = []
    if entity.kind in _MEMBERS:
        sql = f"{_MEMBERS[entity.kind]} ORDER BY started, id"
        members = request.cached(("members", entity), lambda: reader.rows(sql, entity.id))
    first, last = str(utc_text(start)), str(utc_text(end))
    members = [one for one in members if (one["started"] or "") <= last and (one["ended"] or last) >= first]
    page = request.page(
        members, PAGE, lambda one: one["started"] is not None and utc_ms(one["started"]) > request.cluster.ms
    )
    return page._asdict() | {"rows": _lanes(reader, page.rows)}


def _lanes(reader: Reader, entities: Sequence[Data]) -> list[Data]:
    ids = [entity["id"] for entity in entities]
    stated = [
        (event.seq, event.ms, event.subject, event.data["old"], event.data["new"])
        for event in reader.find(*STATE_CHANGES, about=ids)
    ]
    sql = f"SELECT seq, time, subject, old_state, new_state FROM main.inferred_transitions WHERE subject {AMONG}"
    rows = reader.connection.execute(sql, (as_json(ids),))
    inferred = [(seq, utc_ms(time), subject, old, new) for seq, time, subject, old, new in rows]
    lanes: dict[str | None, Data] = {one["id"]: one | {"states": []} for one in with_failures(reader, entities)}
    missing = gaps(reader)
    for seq, ms, subject, old, new in sorted(stated + inferred, key=lambda change: reader.step_of(change[0]) or 0):
        states, final = lanes[subject]["states"], _FINAL[lanes[subject]["kind"]]
        if (ended_ms := _mark_gaps(states, missing, ms)) and old not in (None, "NEW"):
            states.append({"ms": ended_ms, "seq": None, "state": old, "final": False})
        if not states and old not in (None, "NEW"):
            began_ms = max((gap.to_ms for gap in missing if gap.to_ms and gap.to_ms <= ms), default=None)
            states.append({"ms": began_ms, "seq": None, "state": old, "final": False})
        if not states or states[-1]["state"] != new:
            states.append({"ms": ms, "seq": seq, "state": new, "final": new in final})
    for lane in lanes.values():
        _mark_gaps(lane["states"], missing, END)
    return list(lanes.values())


def _mark_gaps(states: list[Data], missing: list[Gap], until_ms: int) -> int | None:
    """What was alive when lines went missing is unknown from then on. Returns when the last such gap ended."""
    if not states or states[-1]["final"]:
        return None
    passed = [gap for gap in missing if (states[-1]["ms"] or 0) <= gap.from_ms < until_ms]
    if passed:
        states.append({"ms": passed[0].from_ms, "seq": None, "state": "UNKNOWN", "final": False})
    return passed[-1].to_ms if passed else None


def _cut_window(lanes: list[Data], start: int, end: int) -> tuple[int, int]:
    spans = [lane["states"] for lane in lanes if lane["states"]]
    began = min((states[0]["ms"] or start for states in spans), default=start)
    ended = max((states[-1]["ms"] if states[-1]["final"] else end for states in spans), default=end)
    return (max(began, start), min(ended, end)) if began <= end and ended >= start else (start, end)
