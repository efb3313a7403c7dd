"""Checks a store."""

import click

import clew
from clew.cli.options import json_option, store_argument
from clew.cli.terminal import output


@click.command("verify")
@store_argument
@click.option("--digest", metavar="HEX", help="Fail unless the store has this digest, from an earlier verify.")
@click.option("--grown", is_flag=True, help="With --digest, accept a store that has only been appended to since.")
@json_option
def command(store: "clew.Store", digest: str | None, grown: bool, as_json: bool) -> None:
    """Check the log's hash chain, and every text, snapshot and table. A run is decided again.

    Keep the digest somewhere else. Only --digest can show that a log was cut short or wholly rewritten.
    """
    result = store.verify(digest, grown)
    for note in result["notes"]:
        output.note(note)
    if as_json:
        output.print_json(result)
    elif result["ok"]:
        decided = ", and the scheduler decides the same again" if result["decided_again"] else ""
        click.echo(f"OK: {result['events']:,} events match their seals, all that is derived matches them{decided}.")
        click.echo(f"Digest: {result['digest']}")
    else:
        for problem in result["problems"]:
            click.echo(f"FAILED: {output.safe(problem)}")
    if not result["ok"]:
        raise SystemExit(1)
