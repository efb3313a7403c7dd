"""Read-only SQL."""

import json
import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import click

import clew
from clew.cli.options import at_option, format_options, parameters_option, store_argument
from clew.cli.terminal import output

if TYPE_CHECKING:
    from clew.replay.when import When


@click.command("sql", context_settings={"ignore_unknown_options": True})  # A query may start with a -- comment.
@store_argument
@click.argument("sql")
@at_option
@parameters_option
@click.option("--timeout", type=click.FloatRange(0), default=60, metavar="SECONDS", help="Default: 60; 0 for none.")
@format_options
def command(
    store: "clew.Store",
    sql: str,
    at: str | None,
    parameters: dict[str, object],
    timeout: float,
    as_json: bool,
    as_csv: bool,
) -> None:
    """Run a read-only query. With --at, every table is as it was then. Times in SQL are UTC; `-` reads stdin.

    The main tables are events, transitions, queues, nodes, apps, attempts and containers.

    \b
    clew sql night.db "SELECT id, used_mb, max_mb FROM queues" --at 03:12:07
    clew sql night.db "PRAGMA table_info(apps)"
    """
    print_query(store, sys.stdin.read() if sql == "-" else sql, at, as_json, as_csv, parameters, timeout)


def print_query(
    store: "clew.Store",
    sql: str,
    at: "When",
    as_json: bool,
    as_csv: bool,
    parameters: Mapping[str, object] | None = None,
    timeout_s: float = 60,
    zone: str = "UTC",
) -> None:
    from clew.replay.as_of import tables_as_of
    from clew.replay.sql.queries import query

    output.check_one_format(as_json, as_csv)
    with tables_as_of(store.path, at) as (reader, note), query(reader, sql, parameters, timeout_s) as (columns, rows):
        output.note(note)
        if as_csv:
            output.print_csv(columns, rows)
        elif as_json:
            _print_json(dict(zip(columns, row, strict=True)) for row in rows)
        elif not output.print_query_rows(columns, (dict(zip(columns, row, strict=True)) for row in rows), zone):
            output.note("no rows")


def _print_json(rows: Iterable[output.Row]) -> None:
    separator = "["
    for row in rows:
        sys.stdout.write(separator + json.dumps(row))
        separator = ",\n "
    sys.stdout.write("[]\n" if separator == "[" else "]\n")
