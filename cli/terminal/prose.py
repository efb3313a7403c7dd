"""Paragraphs, cited records and suggested commands, as `why` and `report` print them."""

import re
import shutil
import sys
import textwrap
from collections.abc import Sequence
from pathlib import PurePath

import click

import clew
from clew.cli.terminal import output
from clew.cli.terminal.output import Row, safe

_WIDEST = 120
_BEFORE_UNIT = re.compile(r"(?<=\d) (?=(?:MB|vcores?|s|min|h)\b)")
_HEADER = re.compile(r".{0,40}?\b(?:INFO|WARN|ERROR|FATAL|DEBUG) .*?(?:\)\) -|\d -|:) ")


def width() -> int:
    return max(60, min(shutil.get_terminal_size().columns, _WIDEST)) if sys.stdout.isatty() else _WIDEST


def paragraph(text: str, label: str = "", indent: int = 0, bold: bool = False) -> None:
    """The label hangs to the left of the text. Ids and property names are never broken, so that they can be copied."""
    margin = indent + len(click.unstyle(label))
    bound = _BEFORE_UNIT.sub("\0", safe(text))
    lines = textwrap.wrap(bound, width() - margin, break_long_words=False, break_on_hyphens=False)
    for number, line in enumerate(line.replace("\0", " ") for line in lines):
        click.echo(
            (" " * margin if number else " " * indent + label) + (click.style(line, bold=True) if bold else line)
        )


def print_evidence(items: Sequence[Row], zone: str, near: str | None, indent: int) -> None:
    """Where each is, and the start of its message. The date is left out if all share it with the time `near`."""
    days = {output.local(time, zone)[:10] for time in (near, *(item["time"] for item in items))}
    shown = slice(11 if len(days) == 1 else 0, 19)
    places = [safe(_place(item)) for item in items]
    for item, place in zip(items, places, strict=True):
        opening = f"{' ' * indent}{place:{max(map(len, places))}}  {output.local(item['time'], zone)[shown]}  "
        message = safe(
            " ".join(item["text"][header.end() if (header := _HEADER.match(item["text"])) else 0 :][:999].split())
        )
        click.secho(opening + (output.shorten(message, max(width() - len(opening), 40)) or ""), dim=True)


def print_commands(store: "clew.Store", commands: Sequence[Sequence[str]], indent: int) -> None:
    for command in dict.fromkeys(output.command_line(store, *words) for words in commands):
        click.secho(" " * indent + command, fg="cyan")


def _place(item: Row) -> str:
    line = f":{item['line']}" if item["line"] else ""
    return f"{PurePath(item['source']).name}{line} @{item['seq']}" if item["source"] else f"@{item['seq']}"
