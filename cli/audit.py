"""Ready-made queries."""

from operator import itemgetter

import click

import clew
from clew.cli.options import at_option, format_options, note_on, store_argument
from clew.cli.sql import print_query
from clew.cli.terminal import output


@click.command("audit")
@store_argument
@click.argument("name", required=False)
@at_option
@click.option("--sql", "show_sql", is_flag=True, help="Print the query instead of running it.")
@format_options
def command(store: "clew.Store", name: str | None, at: str | None, show_sql: bool, as_json: bool, as_csv: bool) -> None:
    """Run a ready-made audit query; without NAME, list them."""
    from clew.explain.audits import audit_named

    if name is not None and not show_sql:
        print_query(store, audit_named(name).sql, at, as_json, as_csv, zone=store.zone)
        return
    output.note(note_on(store, at))  # It also refuses `clew audit NAME`, which would take the name for the store.
    audits = store.audits() if name is None else [audit_named(name)._asdict()]
    if output.print_rows(audits, ["name", "about", "sql"], as_json, as_csv):
        return
    if show_sql:
        click.echo("\n".join(audit["sql"] for audit in audits), nl=False)
    else:
        columns = [output.Column("NAME", itemgetter("name")), output.Column("SHOWS", itemgetter("about"))]
        output.print_table(columns, audits)
