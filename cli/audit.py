"""Ready-made queries."""

from operator import itemgetter
from typing import TYPE_CHECKING

import click

from clew.cli import output
from clew.cli.options import at_option, format_options, store_argument
from clew.cli.sql import print_query

if TYPE_CHECKING:
    from clew import Store


@click.command("audit")
@store_argument
@click.argument("name", required=False)
@at_option
@click.option("--sql", "show_sql", is_flag=True, help="Print the query instead of running it.")
@format_options
def command(store: "Store", name: str | None, at: str | None, show_sql: bool, as_json: bool, as_csv: bool) -> None:
    """Run a ready-made audit query; without NAME, list them. Times are UTC."""
    if name is None and show_sql:
        click.echo("\n".join(audit["sql"] for audit in store.audits()))
    elif name is None:
        if not output.print_rows(store.audits(), ["name", "about", "sql"], as_json, as_csv):
            columns = [output.Column("NAME", itemgetter("name")), output.Column("SHOWS", itemgetter("about"))]
            output.print_table(columns, store.audits())
    elif show_sql:
        click.echo(store._audit_sql(name), nl=False)
    else:
        print_query(store, store._audit_sql(name), at, as_json, as_csv)
