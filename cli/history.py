"""One thing's timeline."""

import re
from collections.abc import Sequence
from pathlib import PurePath

import click

import clew
from clew.cli.options import format_options, store_argument
from clew.cli.terminal import output
from clew.cli.terminal.output import Column, Row, Styled

SENTENCE_WIDTH = 160

_CSV = "seq time type subject summary old_state new_state lasted_ms ongoing count until cause source line sentence"
_KINDS = {"app": "Application"}


@click.command("history")
@store_argument
@click.argument("name", metavar="ID")
@click.option("--containers", is_flag=True, help="Include all of its containers, not only those of AMs.")
@click.option("-v", "--verbose", is_flag=True, help="Print the log's record under each event.")
@format_options
def command(store: "clew.Store", name: str, containers: bool, verbose: bool, as_json: bool, as_csv: bool) -> None:
    """Show everything that happened to one thing, with sources, and how long each state lasted.

    ID is an application, attempt, container, node, host or queue, in any of its spellings. Heartbeats that led to
    nothing in the timeline are counted, not listed.
    """
    from clew.replay.histories.history import history as history_of
    from clew.replay.names import identify
    from clew.replay.opening import reading

    with reading(store.path) as reader:
        history = history_of(reader, identify(reader, name), containers, texts=verbose or as_json)
    if as_json and not as_csv:
        output.print_json(history)
    elif not output.print_rows(history["events"], _CSV.split(), as_json, as_csv):
        print_history(history, store.zone, verbose)
        if count := history["containers_left_out"]:
            output.note(f"--containers adds the events of {output.counted(count, 'container')}")


def print_history(history: Row, zone: str, verbose: bool = False) -> None:
    rows, title = history["events"], f"{_KINDS.get(history['kind'], history['kind'].title())} {history['id']}"
    if not rows:
        click.echo(f"{output.safe(title)} is named by other events, but has none of its own.")
        return
    days = sorted({output.local(row["time"], zone)[:10] for row in (rows[0], rows[-1])})
    output.heading(f"{title}, {' to '.join(days)} {zone}")
    columns = _columns(history, zone, with_day=len(days) > 1)
    if not verbose:
        output.print_table(columns, rows)
        return
    for row, following in zip(rows, [*rows[1:], None], strict=True):
        cells = [cell if isinstance(cell := column.cell(row), Styled) else output.safe(cell) for column in columns]
        click.echo("  ".join(filter(None, cells)))
        if row["line"] and (following is None or source_of(following) != source_of(row)):
            print_record(row)


def print_record(row: Row) -> None:
    for line in output.safe(row["text"], keep_lines=True).split("\n"):
        click.secho(f"    {line}", dim=True)


def source_of(row: Row) -> str:
    name = PurePath(row["source"]).name if row["source"] else ""
    return f"{name}:{row['line']}" if name and row["line"] else name


def coloured_sentence(row: Row) -> Styled:
    text = output.safe(output.shorten(row["sentence"], SENTENCE_WIDTH))
    return Styled(re.sub(r"(?<=→ )\w+", lambda state: output.state(state[0]), text, count=1))


def _columns(history: Row, zone: str, with_day: bool) -> Sequence[Column]:
    rows = history["events"]
    listed = {row["seq"] for row in rows}
    columns = [
        Column("TIME", lambda row: output.local(row["time"], zone)[0 if with_day else 11 :]),
        Column("EVENT", lambda row: f"@{row['seq']}", right=True),
        Column("SOURCE", source_of),
        Column("OF", lambda row: _relative(row["subject"], history)),
        Column("LASTED", _lasted, right=True),
        Column("WHAT", lambda row: _what(row, zone, listed)),
    ]
    return [column for column in columns if column.title != "OF" or any(map(column.cell, rows))]


def _relative(subject: str | None, history: Row) -> str:
    """Inside one application, an id's last numbers tell it from the others."""
    if subject is None or subject == history["id"]:
        return ""
    if history["kind"] in ("app", "attempt", "container"):
        parts = subject.split("_")
        if parts[0] == "appattempt":
            return f"attempt {parts[-1].lstrip('0')}"
        if parts[0] == "container":
            return f"container {parts[-2]}_{parts[-1]}"
    return subject


def _lasted(row: Row) -> str:
    return "" if row["lasted_ms"] is None else output.duration(row["lasted_ms"]) + "+" * row["ongoing"]


def _what(row: Row, zone: str, listed: set[int]) -> Styled:
    if row["count"] > 1:
        until = output.local(row["until"], zone)[11:]
        routine = f"{row['count']:,} routine heartbeats and calls, until {until}"
        return Styled(click.style(output.safe(routine), dim=True))
    words = [coloured_sentence(row)]
    if row["cause"] and row["cause"] not in listed:
        words.append(Styled(click.style(f"(from @{row['cause']})", dim=True)))
    words += [Styled(click.style(f"! {output.safe(finding)}", fg="red")) for finding in row["findings"]]
    return Styled(" ".join(filter(None, words)))
