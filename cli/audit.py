"""Ready-made queries."""

from operator import itemgetter

import click

import clew
from clew.cli.options import at_option, format_options, note_on, store_argument, window_options
from clew.cli.sql import print_query
from clew.cli.terminal import output


@click.command("audit")
@store_argument
@click.argument("name", required=False)
@at_option
@window_options
@click.option("--sql", "show_sql", is_flag=True, help="Print the query instead of running it.")
@format_options
def command(
    store: "clew.Store",
    name: str | None,
    at: str | None,
    start: str | None,
    end: str | None,
    show_sql: bool,
    as_json: bool,
    as_csv: bool,
) -> None:
    """Run a ready-made audit query; without NAME, list them."""
    from clew.explain.audits import audit_named, in_window
    from clew.replay.opening import reading

    audit = None
    if name is not None:
        with reading(store.path) as reader:
            audit, moment = in_window(reader, audit_named(name), at, start, end)
        if not show_sql:
            print_query(store, audit.sql, moment, as_json, as_csv, zone=store.zone)
            return
    output.note(note_on(store, at))  # It also refuses `clew audit NAME`, which would take the name for the store.
    audits = store.audits() if audit is None else [audit._asdict()]
    if output.print_rows(audits, ["name", "about", "sql"], as_json, as_csv):
        return
    if show_sql:
        click.echo("\n".join(audit["sql"] for audit in audits), nl=False)
    else:
        columns = [output.Column("NAME", itemgetter("name")), output.Column("SHOWS", itemgetter("about"))]
        output.print_table(columns, audits)
