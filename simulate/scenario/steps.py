"""One command of a scenario: from what was typed to a checked step, or to a message that names the field."""

import difflib
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import get_args, get_origin, get_type_hints

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from typing_extensions import is_typeddict

from clew.events.catalogue import CATALOGUE, adapter
from clew.events.commands import CONTAINER_PATTERN, NODE_PATTERN, QUEUES_REFRESH, START
from clew.events.errors import ClewError
from clew.events.shapes import Data
from clew.ingest.conf.files import as_text
from clew.ingest.conf.hadoop_xml import allocations_in
from clew.simulate.scenario.blocks import Step

MAX_SECONDS = 366 * 86_400
COMMANDS = {name for name, each in CATALOGUE.items() if each.is_command and not name.startswith("timer.")}

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SHAPES = {NODE_PATTERN: "host:port", CONTAINER_PATTERN: "a container's id or NAME/N"}


def read_step(line: int, typed: object) -> Step:
    """Takes `typed` apart. The `conf` of a `start` may still hold nulls, which remove defaults."""
    if not isinstance(typed, dict):
        raise ClewError(f"a command is an object with an op, not {_shown(typed)}")
    op, at = typed.pop("op", None), typed.pop("at", None)
    if not isinstance(op, str) or op not in COMMANDS:
        raise ClewError(
            f"op: {_shown(op)} is not a command{_suggestion(op, sorted(COMMANDS))}" if op else "op: is missing"
        )
    at_ms = None if at is None else _at_ms(at)
    if op == START:
        at_ms = _take_start_fields(typed, at_ms)
    allocations = typed.pop("fair_allocations", None) if op in (START, QUEUES_REFRESH) else None
    data = _cleaned(typed)
    try:
        # Only a refresh has nulls in its type, and `start` has the same fields.
        adapter(QUEUES_REFRESH if op == START else op).validate_python(data)
    except ValidationError as invalid:
        problems = sorted(invalid.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        raise ClewError(_describe(op, problems[0])) from None
    if isinstance(allocations, str):
        data["conf"] = allocations_in("fair_allocations", allocations) | data.get("conf", {})
    elif allocations is not None:
        raise ClewError(f"fair_allocations: should be the text of an allocation file, not {_shown(allocations)}")
    return Step(line, at_ms, op, data)


@cache
def field_types() -> dict[str, type]:
    """The plain type of every field by its name, at any depth. No name has two."""
    return {"at": float} | {name: kind for op in COMMANDS for name, kind in _fields(CATALOGUE[op].data)}


def _fields(shape: type) -> Iterator[tuple[str, type]]:
    for name, hint in get_type_hints(shape).items():
        yield name, get_origin(hint) or hint
        if get_origin(hint) is list and is_typeddict(item := get_args(hint)[0]):
            yield from _fields(item)


def _at_ms(at: object) -> int:
    if isinstance(at, bool) or not isinstance(at, (int, float)) or not at >= 0:
        raise ClewError(f"at: {_shown(at)} is not a number of seconds after the start")
    if at > MAX_SECONDS:
        raise ClewError(f"at: is past the limit of {MAX_SECONDS:,} seconds, which is 366 days")
    ms = round(at * 1000)
    return ms if ms / 1000 == at else round(round(at, 3) * 1000)  # Rounding to decimals is slow, and seldom needed.


def _take_start_fields(typed: Data, at_ms: int | None) -> int:
    if at_ms:
        raise ClewError("at: start is at 0; its time goes in `time`")
    typed.pop("rest", None)  # Only for the reference.
    if (time := typed.pop("time", None)) is None:
        return 0
    try:
        moment = datetime.fromisoformat(time.strip())
    except (AttributeError, ValueError):
        raise ClewError(f"time: {_shown(time)} is not an ISO 8601 time such as 2026-03-02T09:00:00Z") from None
    ms = (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(milliseconds=1)
    if ms < 0 or moment.year > 9000:
        raise ClewError(f"time: {_shown(time)} is not between 1970 and 9000")
    return ms


def _cleaned(typed: Data, nested: bool = False) -> Data:
    """Null is the same as absent, 4096.0 is 4096, and the values of properties and attributes are text."""
    data = {}
    for name, value in typed.items():
        kind = type(value)
        if kind is list and not nested:
            value = [_cleaned(item, True) if type(item) is dict else item for item in value]
        elif kind is dict and name == "resources":
            value = {key: _amount(item) for key, item in value.items() if item is not None}
        elif kind is dict:
            empty = "" if name == "attributes" else None
            value = {key: empty if item is None else as_text(item) for key, item in value.items()}
        elif kind is float and value.is_integer():
            value = int(value)
        if value is not None:
            data[name] = value
    return data


def _amount(value: object) -> object:
    """YAML leaves the values of a mapping as text, since most are properties."""
    if isinstance(value, str) and value.isascii() and value.isdigit() and len(value) < 20:
        return int(value)
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _describe(op: str, problem: ErrorDetails) -> str:
    place = problem["loc"]
    field = "".join(f"[{part}]" if isinstance(part, int) else "." + _shown(part).strip("'") for part in place)[1:]
    match problem["type"]:
        case "missing":
            return f"{field}: is missing, and {op} needs it"
        case "extra_forbidden":
            known = [*CATALOGUE[op].data.__annotations__, "at"] if len(place) == 1 else list(field_types())
            return f"{field}: {op} has no such field{_suggestion(place[-1], [k for k in known if k != place[-1]])}"
        case "string_pattern_mismatch":
            expected = "should be " + _SHAPES[problem["ctx"]["pattern"]]
        case "dict_type":
            expected = "should be an object"
        case _:
            expected = problem["msg"].removeprefix("Input ").removeprefix("String ")
    return f"{field or op}: {expected}, not {_shown(problem['input'])}"


def _shown(value: object) -> str:
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "a list"
    text = repr(value[:200]) if isinstance(value, str) else "null" if value is None else str(as_text(value))
    return text if len(text) <= 120 else text[:117] + "..."


def _suggestion(typed: object, names: list[str]) -> str:
    near = difflib.get_close_matches(typed[:80].lower(), names, 1) if isinstance(typed, str) else []
    return f"; did you mean {near[0]}?" if near else ""
