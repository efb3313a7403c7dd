"""Scenarios in YAML: a list of commands, read one at a time.

YAML would read `kernel: 6.10` as 6.1 and `user: no` as false. Here the field decides what a value is, not its looks.
"""

import re
from collections.abc import Iterator

import yaml
from yaml.composer import Composer

from clew.simulate.scenario.lines import MAX_VALUES, LineError
from clew.simulate.scenario.steps import field_types

MAX_CHARACTERS = 16 << 20
MAX_DEPTH = 16
MAX_ALIASED_CHARACTERS = 16 << 20

_VALUE_OVERHEAD = 16
_NUMBER = re.compile(r"[+-]?[0-9][0-9_]{0,30}(\.[0-9]{0,30})?([eE][+-]?[0-9]{1,3})?|\.[0-9]{1,30}")
_NULLS = ("", "~", "null", "Null", "NULL")


def yaml_commands(lines: Iterator[tuple[int, str]]) -> Iterator[tuple[int, object]]:
    """Each command with the line on which it starts."""
    try:
        yield from _Loader(_whole(lines)).commands()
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


class _Loader(yaml.CBaseLoader, Composer):
    """PyYAML's composer over libyaml's parser. The one in C takes a whole document, and has no bound on depth."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        Composer.__init__(self)
        self._line = self._values = self._depth = self._aliased = self._read_to = 0

    def commands(self) -> Iterator[tuple[int, object]]:
        listed = False
        while event := self.peek_event():
            if isinstance(event, yaml.SequenceEndEvent) or (isinstance(event, yaml.SequenceStartEvent) and not listed):
                listed = not listed
            elif isinstance(event, yaml.NodeEvent):
                self._line, self._values = event.start_mark.line + 1 if event.start_mark else 1, 0
                command = self._value(self.compose_node(None, None), str, 0)
                if listed or command is not None:
                    yield self._line, command
                continue
            self.get_event()

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        self._values += 1
        if self._depth > MAX_DEPTH or self._values > MAX_VALUES:
            raise LineError(self._line, f"is past the limit of {MAX_VALUES:,} values, {MAX_DEPTH} deep, for a command")
        event = self.peek_event()
        if isinstance(event, yaml.NodeEvent) and event.anchor and not isinstance(event, yaml.AliasEvent):
            self.anchors.pop(event.anchor, None)  # YAML lets an anchor be set again, and PyYAML does not.
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node

    def _value(self, node: yaml.Node, kind: type, depth: int) -> object:
        """The node as a field of the type `kind` would have it."""
        if node.start_mark.index < self._read_to:  # Only an alias leads back.
            self._aliased += _VALUE_OVERHEAD + len(node.value)
        if self._aliased > MAX_ALIASED_CHARACTERS or depth > MAX_DEPTH:
            limit = f"{MAX_ALIASED_CHARACTERS >> 20} MB, {MAX_DEPTH} deep"
            raise LineError(self._line, f"its aliases expand past the limit of {limit}")
        if isinstance(node, yaml.ScalarNode):
            value = node.value if node.style else _unquoted(node.value, kind)
        elif isinstance(node, yaml.SequenceNode):
            value = [self._value(item, kind, depth + 1) for item in node.value]
        else:
            value = self._mapping(node, kind, depth + 1)
        self._read_to = max(self._read_to, node.end_mark.index)
        return value

    def _mapping(self, node: yaml.Node, kind: type, depth: int) -> dict[str, object]:
        kinds = {} if kind is dict else field_types()
        mapping: dict[str, object] = {}
        for key, item in node.value:
            if not isinstance(name := self._value(key, str, depth), str):
                raise LineError(key.start_mark.line + 1, "the name of a field must be text")
            if name in mapping:
                hint = "; each command starts with a dash" if name == "op" else ""
                raise LineError(key.start_mark.line + 1, f"{name[:80]!r}: is given twice{hint}")
            mapping[name] = self._value(item, kind if name == "<<" else kinds.get(name, str), depth)
        merged = mapping.pop("<<", [])
        for defaults in merged if isinstance(merged, list) else [merged]:
            if not isinstance(defaults, dict):
                raise LineError(node.start_mark.line + 1, "<<: can merge only a mapping")
            mapping = defaults | mapping
        return mapping


def _unquoted(text: str, kind: type) -> object:
    if kind in (int, float) and _NUMBER.fullmatch(text):
        digits = text.replace("_", "")
        return int(digits) if digits.lstrip("+-").isdigit() else float(digits)
    if text in _NULLS:
        return None
    return yaml.SafeLoader.bool_values.get(text.lower(), text) if kind is bool else text
