"""The first event after which a query returns a row."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from operator import itemgetter
from time import monotonic

import click

import clew
from clew.cli.diff import print_event
from clew.cli.options import json_option, note_on, parameters_option, store_argument
from clew.cli.terminal import output


@click.command("bisect", context_settings={"ignore_unknown_options": True})  # A query may start with a -- comment.
@store_argument
@click.argument("sql")
@click.option("--from", "start", metavar="WHEN", help="Search from this moment on.")
@click.option("--to", "end", metavar="WHEN", help="Search up to this moment.")
@parameters_option
@json_option
def command(
    store: "clew.Store", sql: str, start: str | None, end: str | None, parameters: dict[str, object], as_json: bool
) -> None:
    """Find the first event after which a query returns a row, even if the condition comes and goes.

    The query sees every table as it was after each event; `-` reads it from stdin. Exits 1 if it never has a row.

    \b
    clew bisect night.db "SELECT * FROM queues WHERE id = 'root.etl' AND used_mb > 65536"
    """
    for when in filter(None, (start, end)):
        output.note(note_on(store, when))
    with progress_line() as progress:
        query = sys.stdin.read() if sql == "-" else sql
        found = store.bisect(query, start=start, end=end, parameters=parameters, progress=progress)
    if found is None:
        if as_json:
            output.print_json({"seq": None, "time": None})
        click.echo(f"The query returns no row after any event{' in that span' if start or end else ''}.", err=True)
        sys.exit(1)
    if found["already"]:
        output.note("the query already returns a row at the start of the search")
    if as_json:
        output.print_json(found)
        return
    print_event(found, store.zone)
    click.echo()
    print_rows(found["rows"])
    click.echo(f"\nLook around: {output.command_line(store, 'debug', '--at', '@' + str(found['seq']))}")


def print_rows(rows: Sequence[output.Row]) -> None:
    if rows:
        numeric = {name for row in rows[:20] for name, value in row.items() if isinstance(value, int | float)}
        names = [name for name in rows[0] if name != "settled" or len(rows[0]) == 1]
        output.print_table([output.Column(name, itemgetter(name), name in numeric) for name in names], rows)


@contextmanager
def progress_line() -> Iterator[Callable[[float], None] | None]:
    """Shows how far a search has come, on a terminal, once it has taken a second."""
    due, shown = monotonic() + 1, False

    def show(fraction: float) -> None:
        nonlocal due, shown
        if monotonic() > due:
            click.echo(f"\rSearching: {fraction:.0%} (Ctrl-C stops)\x1b[K", nl=False, err=True)
            due, shown = monotonic() + 0.2, True

    try:
        yield show if sys.stderr.isatty() else None
    finally:
        if shown:
            click.echo("\r\x1b[K", nl=False, err=True)
