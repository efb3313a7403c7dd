"""The first event after which a query returns a row."""

import sys
from contextlib import closing

import click

import clew
from clew.cli.diff import print_event
from clew.cli.options import json_option, note_on, parameters_option, store_argument
from clew.cli.terminal import output
from clew.cli.terminal.progress import Progress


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
    with closing(Progress("Searching")) as progress:
        query = sys.stdin.read() if sql == "-" else sql
        found = store.bisect(query, start=start, end=end, parameters=parameters, progress=progress.show)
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
    output.print_found(found["rows"])
    click.echo(f"\nLook around: {output.command_line(store, 'debug', '--at', '@' + str(found['seq']))}")
