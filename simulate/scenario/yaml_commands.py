"""Scenarios in YAML: a list of commands, read one at a time.

YAML would read `kernel: 6.10` as 6.1 and `user: no` as false. Here the field decides what a value is, not its looks.
"""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from clew.simulate.scenario.lines import MAX_VALUES, LineError
from clew.simulate.scenario.steps import field_types

MAX_CHARACTERS = 16 << 20
MAX_DEPTH = 16
MAX_ALIASED_CHARACTERS = 16 << 20

_VALUE_OVERHEAD = 16
_NUMBER = re.compile(r"[+-]?[0-9][0-9_]{0,30}(\.[0-9]{0,30})?([eE][+-]?[0-9]{1,3})?|\.[0-9]{1,30}")
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NULLS = ("", "~", "null", "Null", "NULL")
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


class _Unquoted(str):
    """A scalar that may stand for a number or a boolean."""


def yaml_commands(lines: Iterator[tuple[int, str]]) -> Iterator[tuple[int, object]]:
    """Each command with the line on which it starts."""
    text = _whole(lines)
    try:
        yield from _Builder(yaml.parse(text, _LOADER)).commands()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise LineError(line, f"is not valid YAML: {error.problem} {error.context or ''}".rstrip()) from None


def _whole(lines: Iterator[tuple[int, str]]) -> str:
    kept, size = [], 0
    for number, line in lines:
        size += len(line)
        if size > MAX_CHARACTERS:
            raise LineError(number, f"is past the limit of {MAX_CHARACTERS >> 20} MB for YAML; use JSON Lines")
        if control := yaml.reader.Reader.NON_PRINTABLE.search(line):
            raise LineError(number, f"is not UTF-8 text that YAML allows: it holds {control[0]!a}")
        kept.append(line)
    return "".join(kept)


class _Builder:
    def __init__(self, events: Iterator[Any]) -> None:
        self.events = events
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.size = 0  # Of all that has been built, with aliases written out.
        self.aliased = 0
        self.values = 0

    def commands(self) -> Iterator[tuple[int, object]]:
        listed = False
        for event in self.events:
            if isinstance(event, yaml.SequenceEndEvent) or (isinstance(event, yaml.SequenceStartEvent) and not listed):
                listed = not listed
            elif isinstance(event, yaml.NodeEvent):
                self.values = 0
                command = self._build(event, 0)
                if listed or command is not None:
                    yield _line(event), _typed(command, "", _line(event), 0)

    def _build(self, event: Any, depth: int) -> Any:
        self.values += 1
        if depth > MAX_DEPTH or self.values > MAX_VALUES:
            raise LineError(
                _line(event), f"is past the limit of {MAX_VALUES:,} values, {MAX_DEPTH} deep, for a command"
            )
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        before = self.size
        self.size += _VALUE_OVERHEAD
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            self.size += len(event.value)
            value = event.value if event.style else None if event.value in _NULLS else _Unquoted(event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._build(item, depth + 1) for item in self._until(yaml.SequenceEndEvent)]
        else:
            value = self._mapping(depth + 1)
        if event.anchor:
            self.anchors[event.anchor] = value, self.size - before
        return value

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self.anchors:
            raise LineError(_line(event), f"*{event.anchor[:80]} refers to no anchor above it")
        value, size = self.anchors[event.anchor]
        self.size += size
        self.aliased += size
        if self.aliased > MAX_ALIASED_CHARACTERS:
            raise LineError(_line(event), f"its aliases expand past the limit of {MAX_ALIASED_CHARACTERS >> 20} MB")
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for event in self._until(yaml.MappingEndEvent):
            name = self._build(event, depth)
            if not isinstance(name, str):
                raise LineError(_line(event), "the name of a field must be text")
            if name in mapping:
                hint = "; each command starts with a dash" if name == "op" else ""
                raise LineError(_line(event), f"{name[:80]!r}: is given twice{hint}")
            mapping[str(name)] = self._build(next(self.events), depth)
        merged = mapping.pop("<<", [])
        for defaults in merged if isinstance(merged, list) else [merged]:
            if not isinstance(defaults, dict):
                raise LineError(_line(event), "<<: can merge only a mapping")
            mapping = defaults | mapping
        return mapping

    def _until(self, end: type) -> Iterator[Any]:
        while not isinstance(event := next(self.events), end):
            yield event


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _typed(value: Any, kind: str, line: int, depth: int) -> Any:
    """A copy of `value`, as a field of the JSON type `kind` would have it."""
    if depth > MAX_DEPTH:
        raise LineError(line, f"its aliases nest past the limit of {MAX_DEPTH} deep")
    if isinstance(value, dict):
        kinds = {} if kind == "object" else field_types()
        return {name: _typed(item, kinds.get(name, ""), line, depth + 1) for name, item in value.items()}
    if isinstance(value, list):
        return [_typed(item, "", line, depth + 1) for item in value]
    if not isinstance(value, _Unquoted):
        return value
    if kind in ("integer", "number") and _NUMBER.fullmatch(value):
        digits = value.replace("_", "")
        return int(digits) if digits.lstrip("+-").isdigit() else float(digits)
    return _BOOLEANS.get(value.lower(), str(value)) if kind == "boolean" else str(value)
