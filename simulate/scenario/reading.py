"""A scenario, checked from end to end before any of it runs."""

import io
import itertools
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from os import PathLike
from pathlib import Path
from typing import cast

import msgspec

from clew.events.commands import START
from clew.events.errors import ClewError
from clew.simulate.scenario.blocks import DEFAULT_GAP_MS, Step, packed, unpacked
from clew.simulate.scenario.lines import MAX_VALUES, LineError, numbered_lines
from clew.simulate.scenario.steps import read_step

_BLOCK_STEPS = 4096

OnBlock = Callable[["Scenario"], None]
"""Is shown the scenario as far as it has been checked."""


class Scenario:
    """Holds its steps compressed: a pipe cannot be read twice, and a file may change between check and run."""

    def __init__(self, name: str, commands: Iterable[tuple[int, object]], on_block: OnBlock | None = None) -> None:
        self.name = name
        self.count = 0
        self.first: Step | None = None
        self.blocks: list[bytes] = []
        steps = _in_order(_steps(commands))
        try:
            while block := list(itertools.islice(steps, _BLOCK_STEPS)):
                self.count, self.first = self.count + len(block), self.first or block[0]
                self.blocks.append(packed(block))
                if on_block:
                    on_block(self)
        except LineError as fault:
            raise self.fault(fault.line, str(fault)) from None

    def __iter__(self) -> Iterator[Step]:
        return unpacked(self.blocks)

    def fault(self, line: int, reason: str) -> ClewError:
        return ClewError(f"{self.name}, line {line}: {reason}" if self.name else reason)


def read_scenario(path: str | PathLike[str], on_block: OnBlock | None = None) -> Scenario:
    """JSON Lines or YAML, plain or gzip. `-` is standard input."""
    piped = str(path) == "-"
    try:
        with nullcontext(cast(io.BufferedReader, sys.stdin.buffer)) if piped else Path(path).open("rb") as file:
            return Scenario("stdin" if piped else str(path), _commands(Path(path), numbered_lines(file)), on_block)
    except OSError as error:
        raise ClewError(f"{path}: {error.strerror}") from None


def scenario_of(commands: Iterable[object], name: str = "") -> Scenario:
    """From Python values, which are taken as the JSON that they would be written as."""
    return Scenario(name, _as_json(commands))


def _as_json(commands: Iterable[object]) -> Iterator[tuple[int, object]]:
    for number, command in enumerate(commands, 1):
        try:
            yield number, msgspec.json.decode(msgspec.json.encode(command))
        except (TypeError, ValueError, RecursionError) as error:
            raise LineError(number, f"cannot be written as JSON: {error}") from None


def too_early(at_ms: int, previous_ms: int, previous: str) -> str:
    return f"at: {at_ms / 1000:.10g} is before {previous}, at {previous_ms / 1000:.10g}"


def _commands(path: Path, lines: Iterator[tuple[int, str]]) -> Iterator[tuple[int, object]]:
    """The name decides the format, or else the first character. A JSON list is YAML too."""
    first = next((numbered for numbered in lines if not _is_blank(numbered[1])), None)
    if first is None:
        return
    if re.match(r"\d[\d/-]{7,9}[ T]\d\d:\d\d:\d\d", first[1]):
        raise LineError(first[0], "this is a log, not a scenario; use `clew import`")
    suffix, opening = Path(path.name.lower().removesuffix(".gz")).suffix, first[1].lstrip()[0]
    if opening == "[" or suffix in (".yaml", ".yml") or (suffix not in (".jsonl", ".ndjson") and opening != "{"):
        from clew.simulate.scenario.yaml_commands import yaml_commands

        yield from yaml_commands(itertools.chain([(first[0], "\n" * (first[0] - 1) + first[1])], lines))
    else:
        yield from _json_commands(itertools.chain([first], lines))


def _is_blank(line: str) -> bool:
    return line.lstrip()[:1] in ("", "#")


def _json_commands(lines: Iterator[tuple[int, str]]) -> Iterator[tuple[int, object]]:
    decode = msgspec.json.Decoder().decode
    for number, line in lines:
        if line[0] != "{" and _is_blank(line):
            continue
        if len(line) > MAX_VALUES and line.count(",") >= MAX_VALUES:  # Each fault in a value costs a kilobyte.
            raise LineError(number, f"is past the limit of {MAX_VALUES:,} values for a command")
        try:
            command = decode(line.lstrip("\ufeff"))  # Files joined by `cat` keep their byte order marks.
        except UnicodeError:
            raise LineError(number, "is not UTF-8 text") from None
        except RecursionError:
            raise LineError(number, "is nested past the limit for JSON") from None
        except msgspec.DecodeError as error:
            reason = str(error).removeprefix("JSON is malformed: ")
            raise LineError(number, f"is not one whole JSON object: {reason}") from None
        yield number, command


def _steps(commands: Iterable[tuple[int, object]]) -> Iterator[Step]:
    for line, typed in commands:
        try:
            yield read_step(line, typed)
        except ClewError as error:
            raise LineError(line, str(error)) from None


def _in_order(steps: Iterator[Step]) -> Iterator[Step]:
    earliest_ms = 0
    for position, step in enumerate(steps):
        if step.op == START:
            if position:
                raise LineError(step.line, "op: start can only come first; rm.restart starts the RM again")
        elif step.at_ms is None:
            earliest_ms += DEFAULT_GAP_MS
        elif step.at_ms < earliest_ms:
            raise LineError(step.line, too_early(step.at_ms, earliest_ms, "the command before it"))
        else:
            earliest_ms = step.at_ms
        yield step
