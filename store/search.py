"""A search of the log, and its SQL."""

from collections.abc import Collection, Sequence
from typing import NamedTuple, TypedDict

import msgspec

from clew.store.log_view import LOG_WITH_IDS, VALUES

END = 2**62
"""Later than any step, seq or time."""

AMONG = "IN (SELECT value FROM json_each(?))"
"""Its parameter comes from `as_json`."""

SHOWN_DATA = """CASE WHEN log.seq IN (SELECT seq FROM redactions)
    THEN (SELECT data FROM redactions WHERE redactions.seq = log.seq) ELSE data END"""
EVENT_COLUMNS = f"log.seq, ms, type, subject, {SHOWN_DATA}, cause"
STEP_OF_SEQ = """(SELECT CASE WHEN log.seq < steps.seq + length THEN steps.step + log.seq - steps.seq END
    FROM steps WHERE steps.seq <= log.seq ORDER BY steps.seq DESC LIMIT 1)"""

POLLED_CHANGES = """(SELECT seq, CAST(round((julianday(change.time) - 2440587.5) * 86400000) AS INTEGER) AS ms,
    CASE WHEN change.subject GLOB 'application_*' THEN 'app' WHEN change.subject GLOB 'appattempt_*' THEN 'attempt'
        WHEN change.subject GLOB 'container_*' THEN 'container' ELSE 'node' END || '.state' AS type,
    change.subject AS subject, NULL AS cause, change.rowid AS place,
    json_patch(json_object('old', old_state, 'new', new_state),
        json_object('report', json_extract(poll.data, '$.report'))) AS data
    FROM main.inferred_transitions AS change JOIN main.log AS poll USING (seq)
    WHERE poll.type GLOB '*poll*' AND new_state != 'FORGOTTEN') AS log"""
"""The changes of state that only polls saw, in the form of the events that a log would have had for them."""

# Spares most events the spelling and parsing of their JSON. In a shape that has no end, a value holds several fields.
_FITS = f"""shape IN (SELECT id FROM log_shapes WHERE instr(format, ?) OR format GLOB '*%s')
    AND ({" OR ".join(f"{one} {AMONG}" for one in VALUES)}
        OR shape IN (SELECT id FROM log_shapes WHERE format GLOB '*%s'))"""
_MAY_HAVE = f"EXISTS (SELECT 1 FROM log_data WHERE id = data_id AND {_FITS})"
_MAY_HAVE_IN_WHOLE_LOG = f"data_id IN (SELECT id FROM log_data WHERE {_FITS})"  # One pass, and no look-up for each.
_FEW_RUNS = 100


class Having(NamedTuple):
    """The events of one type in which a text field has one of some values."""

    type: str
    field: str
    values: Collection[str]


class Bounds(TypedDict, total=False):
    """What narrows a search, besides types. Those that begin with `from` and `to` are inclusive."""

    about: str | Collection[str] | None  # Subjects, which are indexed. None stands for any, and "" for none.
    naming: str  # Text that the data contains.
    from_ms: int
    to_ms: int
    after_seq: int
    after_step: int
    to_step: int


def as_json(values: Collection[object]) -> str:
    return msgspec.json.encode(list(values)).decode()


def search_sql(
    types: Sequence[str | Having], bounds: Bounds, runs: int, order: str = "", polled: bool = False
) -> tuple[str, list[object]]:
    """From FROM to ORDER BY, with the parameters. `runs` is how many the replay order has."""
    about, after, last = bounds.get("about"), bounds.get("after_step", 0), bounds.get("to_step", END)
    where: list[str] = []
    values: list[object] = []
    if not polled and (about in (None, "") or (isinstance(about, str) and runs < _FEW_RUNS)):
        # Run by run, events come in order, so a search for the first or last few stops early.
        source = f"""steps CROSS JOIN {LOG_WITH_IDS}
            ON step <= {last:d} AND step + length > {after + 1:d} AND log.seq BETWEEN
            max(steps.seq + max({after + 1:d} - step, 0), {bounds.get("after_seq", 0) + 1:d})
            AND steps.seq + min({last:d} - step, length - 1)"""
        key = f"step {order}, log.seq {order}"
    else:
        source = POLLED_CHANGES if polled else LOG_WITH_IDS
        key = f"{STEP_OF_SEQ} {order}" + f", place {order}" * polled
        where += [f"{STEP_OF_SEQ} BETWEEN {after + 1:d} AND {last:d} AND +seq > {bounds.get('after_seq', 0):d}"]
    if about == "":
        where.append("subject IS NULL")
    elif about is not None:
        where.append("subject = ?" if isinstance(about, str) else f"subject {AMONG}")
        values.append(about if isinstance(about, str) else as_json(about))
    if "from_ms" in bounds or "to_ms" in bounds:
        where.append("ms BETWEEN ? AND ?")
        values += bounds.get("from_ms", -END), bounds.get("to_ms", END)
    if types:
        is_whole_log = about is None and not after and "after_seq" not in bounds
        may_have = _MAY_HAVE_IN_WHOLE_LOG if is_whole_log else _MAY_HAVE
        conditions, parameters = zip(*_type_conditions(types, None if polled else may_have), strict=True)
        where.append(f"({' OR '.join(conditions)})")
        values += [value for some in parameters for value in some]
    if "naming" in bounds:
        where.append("instr(data, ?)")
        values.append(bounds["naming"])
    return f"FROM {source} WHERE {' AND '.join(where) or 'true'} ORDER BY {key}", values


def _type_conditions(types: Sequence[str | Having], may_have: str | None) -> list[tuple[str, Sequence[object]]]:
    """`may_have` is None for the changes that polls saw, which have no ids."""
    is_of_types = f"type_id IN (SELECT id FROM log_types WHERE name {AMONG})" if may_have else f"+type {AMONG}"
    plain = [kind for kind in types if not isinstance(kind, Having)]
    conditions: list[tuple[str, Sequence[object]]] = [(is_of_types, [as_json(plain)])]
    for kind, field, values in (kind for kind in types if isinstance(kind, Having)):
        spelt = as_json([msgspec.json.encode(one).decode()[1:-1] for one in values])
        fitting = [f'"{field}"', *[spelt] * len(VALUES)] if may_have else []
        condition = f"{is_of_types} AND {may_have or 'true'} AND json_extract(data, ?) {AMONG}"
        conditions.append((condition, [as_json([kind]), *fitting, f"$.{field}", as_json(values)]))
    return conditions
