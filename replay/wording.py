"""An event in a few words."""

import msgspec

from clew.events import facts
from clew.events.shapes import Data, Event

STATE_CHANGES: frozenset[str] = frozenset(
    {facts.APP_STATE, facts.ATTEMPT_STATE, facts.CONTAINER_STATE, facts.NODE_STATE}
)


def summarise(event: Event) -> str:
    """Its fields, without its type and subject. A change of state comes first."""
    fields = {name: value for name, value in event.data.items() if value != event.subject}
    if event.type not in STATE_CHANGES:
        return _pairs(fields)
    old, new, trigger = (fields.pop(name, None) for name in ("old", "new", "trigger"))
    return " ".join(filter(None, [f"{old} → {new}", trigger and f"on {trigger}", _pairs(fields)]))


def _pairs(fields: Data) -> str:
    """The longest go last, since a terminal may cut the line."""
    pairs = [f"{name}={_spelt(value)}" for name, value in fields.items()]
    return " ".join(sorted(pairs, key=lambda pair: len(pair) > 50))


def _spelt(value: object) -> str:
    is_word = isinstance(value, str) and value.split() == [value]
    return str(value) if is_word else msgspec.json.encode(value).decode()
