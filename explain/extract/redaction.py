"""Rewrites a window so that nothing in it is the cluster's own but ids, times and figures.

Each event is built anew along its type, so no string is copied unless `fields` says that it is a fixed word.
"""

import re
from collections.abc import Callable
from functools import cache, partial
from itertools import chain
from operator import itemgetter
from typing import Any

import msgspec
from msgspec import inspect

from clew.core.inference.checkpoint_details import Details
from clew.core.observations.checkpoints import PollNotes
from clew.core.state.hindsight import GivenMarks
from clew.core.state.inference import Inference
from clew.events import checkpoint_facts, observations
from clew.events.catalogue import CATALOGUE, validate_encoded
from clew.events.memo import Memo
from clew.explain.extract.fields import FIELDS, Entry, Kind, kind_of_subject
from clew.explain.extract.free_text import FreeText
from clew.explain.extract.settings import Settings
from clew.explain.extract.stand_ins import StandIns
from clew.replay.evidence import NEXT_RECORD
from clew.replay.writing.cutting import Rewriting, Window
from clew.store.reader import Reader, Text, decode_data
from clew.store.rows import Rows

Rewrite = Callable[[Any], Any]

_NOTES: dict[str, type[msgspec.Struct]] = {
    checkpoint_facts.CONTEXT_RESTATED: Inference,
    checkpoint_facts.DETAILS_RESTATED: Details,
    checkpoint_facts.WINDOW_ENDED: GivenMarks,
    observations.POLLS_RESTATED: PollNotes,
}
_WITHOUT_TEXT = (inspect.IntType, inspect.FloatType, inspect.BoolType, inspect.NoneType, inspect.LiteralType)
_VERSION = re.compile(r"([0-9]{1,3}(?:\.[0-9]{1,4}){1,7}(?:-(?:cdh|amzn-|alpha|beta)?[0-9.]{1,12})?)(.*)", re.DOTALL)
_NAMES_IN_TABLES = """SELECT 'user', user FROM apps UNION SELECT 'job', name FROM apps
    UNION SELECT 'queue', id FROM queues UNION SELECT 'node', id FROM nodes ORDER BY 1 DESC"""


class Fields:
    """Rewrites events' subjects and data. Without `free`, it only shows their names to the stand-ins."""

    def __init__(self, names: StandIns, free: FreeText | None) -> None:
        settings = Settings(names)
        self._names, self.unclassed = names, set[str]()
        self._others: dict[Kind, Rewrite] = {
            "fixed": _unchanged,
            "words": free.words if free else _unchanged,
            "text": free.text if free else _unchanged,
            "version": _version,
            "settings": settings.all,
            "queue_settings": settings.of_queue,
            "property": settings.name,
        }
        self.of_type, self.of_kind = cache(self._of_type), cache(self._of_kind)

    def _of_kind(self, kind: Kind) -> Rewrite:
        return self._others.get(kind) or Memo(getattr(self._names, kind)).__getitem__

    def _of_type(self, name: str) -> Rewrite:
        return self._along(inspect.type_info(CATALOGUE[name].data), name, None)

    def _along(self, shape: inspect.Type, place: str, entry: Entry | None) -> Rewrite:
        match shape:
            case inspect.TypedDictType() | inspect.StructType():
                return self._object(shape, place)
            case inspect.UnionType():
                (only,) = [one for one in shape.types if not isinstance(one, _WITHOUT_TEXT)] or [inspect.NoneType()]
                return partial(_if_no_number, self._along(only, place, entry))
            case inspect.ListType() | inspect.VarTupleType():
                return partial(_each, self._along(shape.item_type, place, entry))
            case inspect.TupleType():
                return partial(_in_turn, [self._along(one, place, entry) for one in shape.item_types])
            case inspect.DictType() if entry and entry[0] in ("settings", "queue_settings"):
                return self.of_kind(entry[0])
            case inspect.DictType():
                keys = self._along(shape.key_type, place, entry and (entry[0], entry[0]))
                return partial(_items, keys, self._along(shape.value_type, place, entry))
        if isinstance(shape, _WITHOUT_TEXT):
            return _unchanged
        if entry is None:
            self.unclassed.add(place)
        return partial(_strings, self.of_kind(entry[1] if entry else "thing"))

    def _object(self, shape: inspect.TypedDictType | inspect.StructType, place: str) -> Rewrite:
        parts = {}
        for field in shape.fields:
            name = f"{shape.cls.__name__}.{field.name}"
            inner = inspect.type_info(_NOTES[place]) if field.name == "notes" and place in _NOTES else field.type
            parts[field.encode_name] = self._along(inner, name, FIELDS.get(name) or FIELDS.get(field.name))
        if isinstance(shape, inspect.StructType) and shape.array_like:
            return partial(_in_turn, list(parts.values()))
        return partial(_by_name, {name: None if part is _unchanged else part for name, part in parts.items()})


class Redaction(Rewriting):
    def __init__(self, reader: Reader, window: Window) -> None:
        """It reads the window once for its names, since a text can have one before any field does."""
        self.names, self._is_run = StandIns(), reader.source == "run"
        self._use(Fields(self.names, None))
        for kind, name in reader.connection.execute(_NAMES_IN_TABLES).fetchall():
            self._fields.of_kind(kind)(name or "")
        for rows in chain([window.checkpoint], map(itemgetter(1), window.parts(again=True)), [window.ending]):
            self._rewritten(rows)
        self.names.settle()
        self._free = FreeText(self.names)
        self._use(Fields(self.names, self._free))

    def _use(self, fields: Fields) -> None:
        self._fields, self._data = fields, Memo(self._rewritten_data)
        self._of_subject = Memo[str, Rewrite](lambda kind: fields.of_kind(kind_of_subject(kind)))

    def _rewritten_data(self, typed: tuple[str, str]) -> str:
        return msgspec.json.encode(self._fields.of_type(typed[0])(decode_data(typed[1]))).decode()

    def _rewritten(self, rows: Rows) -> Rows:
        rewrites = map(self._of_subject.__getitem__, rows.types)
        return rows.replace(
            subjects=[subject and rewrite(subject) for rewrite, subject in zip(rewrites, rows.subjects, strict=True)],
            data=list(map(self._data.__getitem__, zip(rows.types, rows.data, strict=True))),
        )

    def rows(self, rows: Rows) -> Rows:
        rows = self._rewritten(rows)
        validate_encoded(zip(rows.types, rows.subjects, rows.data, strict=True))
        return rows

    def text(self, text: Text, lines: list[str], cited: set[int]) -> tuple[Text, list[str]]:
        """Only records that gave an event are kept. A scenario is not, so its commands are their own evidence."""
        kept, is_cited = [], False
        for index, line in enumerate(() if self._is_run else lines):
            is_cited = index in cited or (is_cited and not NEXT_RECORD.match(line))
            kept.append(line if is_cited else "")
        return text._replace(source=self.names.name(text.source, "file")), self._free.text("\n".join(kept)).split("\n")


def _unchanged(value: Any) -> Any:
    return value


def _version(text: str) -> str:
    """A vendor's build stays one, but not whose."""
    found = _VERSION.fullmatch(text)
    return found[1] + "-vendor" * bool(found[2]) if found else "unknown"


def _if_no_number(rewrite: Rewrite, value: Any) -> Any:
    return value if value is None or isinstance(value, int) else rewrite(value)


def _each(rewrite: Rewrite, values: list[Any]) -> list[Any]:
    return list(map(rewrite, values))


def _in_turn(rewrites: list[Rewrite], values: list[Any]) -> list[Any]:
    return [rewrite(value) for rewrite, value in zip(rewrites, values, strict=False)]


def _by_name(rewrites: dict[str, Rewrite | None], fields: dict[str, Any]) -> dict[str, Any]:
    """Most fields are numbers, which are spared a call. One that the type does not have is dropped."""
    return {
        name: rewrite(value) if (rewrite := rewrites[name]) else value
        for name, value in fields.items()
        if name in rewrites
    }


def _items(of_key: Rewrite, of_value: Rewrite, items: dict[Any, Any]) -> dict[Any, Any]:
    return {of_key(key): of_value(value) for key, value in items.items()}


def _strings(rewrite: Rewrite, value: Any) -> Any:
    """A size has numbers, and the names of custom resources alone or as keys."""
    if isinstance(value, str):
        return rewrite(value)
    if isinstance(value, dict):
        return _items(rewrite, partial(_strings, rewrite), value)
    return _each(partial(_strings, rewrite), value) if isinstance(value, list) else value
