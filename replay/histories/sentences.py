"""An event as a sentence."""

import re
from typing import Any

from clew.events.shapes import Data, Event
from clew.replay.histories.sentence_forms import FORMS
from clew.replay.wording import summarise

_PART = re.compile(r"\[([^\]]*)\]|([^\[]+)")
_FIELD = re.compile(r"\{(\w+)([?!]?)\}")
_SIZES = "allocated", "used"  # As a poll has them: memory, vcores, and then each other resource and its amount.
_MOST_LISTED = 6
_EMPTY: tuple[object, ...] = None, "", [], {}, "UNDEFINED"  # The last is the final status of what has not ended.


def as_sentence(event: Event) -> str:
    """It has what a reader would look for. The event's data has the rest."""
    if event.type not in FORMS:  # A later release wrote it.
        return f"{event.type} {summarise(event)}"
    fields: Data = {"size": _size(event.data)} | event.data
    parts = (_filled(optional or fixed, fields, bool(optional)) for optional, fixed in _PART.findall(FORMS[event.type]))
    text = "".join(parts).rstrip()
    text = text[:-1] if text.endswith(("..", "!.", "?.")) else text  # Hadoop's own words may end the sentence.
    return " ".join((f"{text} ({fields['note']})" if fields.get("note") else text).split())


def _filled(part: str, fields: Data, is_optional: bool) -> str:
    def holds(name: str, test: str) -> bool:
        return bool(fields.get(name)) == (test == "?") if test else fields.get(name) not in _EMPTY

    if is_optional and not all(holds(name, test) for name, test in _FIELD.findall(part)):
        return ""
    return _FIELD.sub(lambda match: "" if match[2] else _spelt(match[1], fields[match[1]]), part)


def _spelt(name: str, value: Any) -> str:
    if name in _SIZES:
        others = dict(zip(value[2::2], value[3::2], strict=False))
        return _size({"memory_mb": value[0], "vcores": value[1], "resources": others})
    if isinstance(value, dict):
        return _listed([f"{key}={one}" if one is not None else f"{key} unset" for key, one in value.items()])
    if isinstance(value, list):
        return _listed([_item(one) if isinstance(one, dict) else str(one) or '""' for one in value])
    return str(value)


def _item(data: Data) -> str:
    """An ask, an attribute, or a container with what is said of it."""
    if "count" in data:
        place: str = data.get("place") or data.get("location", "*")
        return f"{data['count']} of {_size(data) or 'the default size'}" + f" at {place}" * (place != "*")
    if "name" in data:
        return f"{data['name']}={data.get('value', '')}".removesuffix("=")
    said = f"exit status {data['exit_status']}" if "exit_status" in data else _size(data)
    return f"{data.get('container') or data.get('id')}" + f" ({said})" * bool(said)


def _size(data: Data) -> str:
    vcores = data.get("vcores")
    parts = [f"{data['memory_mb']} MB"] if "memory_mb" in data else []
    parts += [f"{vcores} vcore{'s' * (vcores != 1)}"] if vcores is not None else []
    parts += [f"{amount} {name}" for name, amount in data.get("resources", {}).items()]
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def _listed(items: list[str]) -> str:
    more = f" and {len(items) - _MOST_LISTED:,} more" if len(items) > _MOST_LISTED else ""
    return ", ".join(items[:_MOST_LISTED]) + more
