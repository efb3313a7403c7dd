"""Derives everything again."""

import click

import clew
from clew.cli.options import json_option, store_argument
from clew.cli.terminal import output


@click.command("rebuild")
@store_argument
@click.option(
    "--purge", is_flag=True, help="First take out credentials that clew 0.1.0 stored. This changes the digest."
)
@json_option
def command(store: "clew.Store", purge: bool, as_json: bool) -> None:
    """Drop every snapshot and table, and derive them again from the log."""
    events = store.rebuild(purge)
    if as_json:
        output.print_json({"events": events})
    else:
        click.echo(f"Rebuilt the tables and snapshots from {events:,} events.")
