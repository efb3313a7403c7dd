"""What reaches the terminal, a pipe or a spreadsheet. Text from logs stays text in each."""

import re
import shlex
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

import click

import clew
from clew.events.text import durations
from clew.events.text.control_characters import spelt_out
from clew.events.text.times import utc_ms

Row = Mapping[str, Any]

UNKNOWN = "?"

_TABLE_BATCH = 2000  # Rows stream, so a column can only widen from one batch to the next.
_TABLE_TIME = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3}")
_STATE_COLOURS = {
    **dict.fromkeys(["FAILED", "KILLED", "LOST", "UNHEALTHY", "EXPIRED"], "red"),
    **dict.fromkeys(["ACCEPTED", "RESERVED", "DECOMMISSIONING", "FORGOTTEN"], "yellow"),
    "RUNNING": "green",
}


class Styled(str):
    """A cell that is already safe, and may hold our own colours."""


class Column(NamedTuple):
    title: str
    cell: Callable[[Row], object]
    right: bool = False


def safe(text: object, keep_lines: bool = False) -> str:
    """Spells out control characters, so that no escape sequence reaches the terminal."""
    plain = str(text).replace("\t", " ") if keep_lines else " ".join(str(text).replace("\t", " ").split("\n"))
    return spelt_out(plain)


def note(message: str | None) -> None:
    if message:
        click.echo(f"Note: {safe(message)}", err=True)


def warn(*messages: str) -> None:
    for message in messages:
        click.echo(f"Warning: {safe(message)}", err=True)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def heading(text: str) -> None:
    click.secho(safe(text), bold=True)


def command_line(store: "clew.Store", command: str, *arguments: str) -> str:
    """A command to suggest, quoted so that it can be pasted."""
    from clew.cli.terminal.program import program

    return safe(shlex.join([*program(), command, str(store.path), *arguments]))


def size(memory_mb: int | None) -> str:
    if memory_mb is None:
        return UNKNOWN
    value = float(memory_mb)
    for unit in ("MB", "GB", "TB"):
        if abs(value) < 1024:
            return f"{round(value, 1):g} {unit}"
        value /= 1024
    return f"{round(value, 1):g} PB"


def duration(ms: float | None) -> str:
    return UNKNOWN if ms is None else durations.duration(ms, fractions=True)


def local(utc_text: str | None, zone: str) -> str:
    """A time from a table, in the store's zone."""
    if utc_text is None or zone == "UTC":
        return utc_text or UNKNOWN
    from clew.replay.when import local_text

    return local_text(utc_ms(utc_text), zone)


def state(name: str | None) -> Styled:
    return Styled(click.style(safe(name or UNKNOWN), fg=_STATE_COLOURS.get(name or "")))


def shorten(text: str | None, width: int = 60) -> str | None:
    return text if text is None or len(text) <= width else text[: width - 1] + "…"


def print_json(value: object) -> None:
    import json

    click.echo(json.dumps(value, indent=2 if sys.stdout.isatty() else None))


def print_csv(header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    from clew.events.text.csv_text import csv_lines

    sys.stdout.writelines(csv_lines(header, rows))


def print_table(columns: Sequence[Column], rows: Iterable[Row], indent: str = "") -> None:
    """None shows as unknown. Nothing is cut to the terminal's width, so that ids can always be copied."""
    header = [Styled(click.style(safe(column.title), bold=True)) for column in columns]
    lines = chain([header], ([_cell(column.cell(row)) for column in columns] for row in rows))
    widths = [0] * len(columns)
    while batch := [[(cell, _width(cell)) for cell in line] for line in islice(lines, _TABLE_BATCH)]:
        widths = [max(width, *(line[index][1] for line in batch)) for index, width in enumerate(widths)]
        click.echo("\n".join(indent + _align(columns, widths, line) for line in batch))


def print_first_rows(columns: Sequence[Column], rows: Sequence[Row], most: int) -> None:
    print_table(columns, rows[:most])
    if len(rows) > most:
        click.echo(f"and {len(rows) - most:,} more, which --json lists")


def print_query_rows(names: Sequence[str], rows: Iterator[Row], zone: str = "UTC") -> bool:
    """Columns that start with numbers are set to the right, and times are shown in `zone`. True if there was a row."""
    first = list(islice(rows, 20))
    numeric = {name for row in first for name in names if isinstance(row[name], int | float)}
    times = {name for row in first for name in names if _is_time(row[name])}

    def cell(name: str, row: Row) -> object:
        if not _is_time(value := row[name]):
            return value
        return local(value, zone) if name in times else f"{local(value, zone)} {zone}"

    columns = [
        Column(f"{name} ({zone})" if name in times else name, partial(cell, name), name in numeric) for name in names
    ]
    print_table(columns, chain(first, rows))
    return bool(first)


def _is_time(value: object) -> bool:
    return isinstance(value, str) and _TABLE_TIME.fullmatch(value) is not None


def print_found(rows: Sequence[Row]) -> None:
    if rows:
        print_query_rows([name for name in rows[0] if name != "settled" or len(rows[0]) == 1], iter(rows))


def check_one_format(as_json: bool, as_csv: bool) -> None:
    if as_json and as_csv:
        raise click.UsageError("choose either --json or --csv")


def print_rows(rows: Sequence[Row], header: Sequence[str], as_json: bool, as_csv: bool) -> bool:
    """Prints a list in the format that a flag asked for, and tells whether one did."""
    check_one_format(as_json, as_csv)
    if as_json:
        print_json(rows)
    elif as_csv:
        print_csv(header, ([row[name] for name in header] for row in rows))
    return as_json or as_csv


def _align(columns: Sequence[Column], widths: Sequence[int], line: Sequence[tuple[str, int]]) -> str:
    return "  ".join(
        " " * (width - used) + cell if column.right else cell + " " * (width - used)
        for column, width, (cell, used) in zip(columns, widths, line, strict=True)
    ).rstrip()


def _cell(value: object) -> Styled:
    return value if isinstance(value, Styled) else Styled(UNKNOWN if value is None else safe(value))


def _width(cell: str) -> int:
    plain = click.unstyle(cell) if "\x1b" in cell else cell
    if plain.isascii() or max(plain) < "\u2e80":
        return len(plain)
    from rich.cells import cell_len

    return cell_len(plain)
