"""Why something waits, or why it ended."""

from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING

import click

import clew
from clew.cli.options import at_option, json_option, store_argument
from clew.cli.terminal import output, prose
from clew.cli.terminal.output import Column, Row

if TYPE_CHECKING:
    from clew.explain.why import Explanation
    from clew.explain.why.answer import Suspect

MOST_ROWS = 5
_COLOURS = {"none": "green", "unknown": "yellow"}
_MEMORY = Column("MB", lambda row: row["memory_mb"], right=True)
_USER = Column("USER", lambda row: row["user"])
_HOLDERS = [Column("APPLICATION", lambda row: row["id"]), _USER, Column("QUEUE", lambda row: row["queue"]), _MEMORY]
_VICTIMS = [Column("CONTAINER", lambda row: row["id"]), _USER, _MEMORY, Column("", lambda row: "AM" * row["am"])]


@click.command("why")
@store_argument
@click.argument("name", metavar="ID")
@at_option
@json_option
def command(store: "clew.Store", name: str, at: str | None, as_json: bool) -> None:
    """Say why an application waits, or why it, an attempt, a container or a node ended.

    ID is any spelling of an id, an application's name or number, or a host. Each reason is marked as seen, inferred,
    unknown or hindsight. Where the cause is unknown, it lists the suspects and what would settle each.
    """
    answer = store.why(name, at)
    output.note(answer["note"])
    if as_json:
        output.print_json(answer)
    else:
        print_answer(store, answer)


def print_answer(store: "clew.Store", answer: "Explanation") -> None:
    zone = store.zone
    cause = click.style(answer["cause"], fg=_COLOURS.get(answer["cause"], "red"), bold=True)
    moment = f" at {output.local(answer['time'], zone)[:19]} {zone}" if answer["time"] else ""
    click.echo(f"{output.safe(answer['id'])}{moment}: {cause}")
    prose.paragraph(answer["summary"], bold=True)
    if answer["reasons"]:
        click.echo()
    for reason in answer["reasons"]:
        prose.paragraph(reason["text"], click.style(f"{reason['basis']:11}", dim=True), indent=2)
    _print_suspects(answer["suspects"])
    _print_some(answer["holders_title"] or "", _HOLDERS, answer["holders"])
    _print_some("Victims", _VICTIMS, answer["victims"])
    _section("What would help", answer["remedies"])
    for remedy in answer["remedies"]:
        prose.paragraph(remedy, "- ", indent=2)
    _section("Evidence", answer["evidence"])
    prose.print_evidence(answer["evidence"], zone, answer["time"], indent=2)
    _section("Next", answer["next"])
    prose.print_commands(store, answer["next"], indent=2)


def _print_suspects(suspects: Sequence["Suspect"]) -> None:
    """Those that one step would settle share its line."""
    _section("Suspects, likeliest first", suspects)
    for settled_by, group in groupby(suspects, key=lambda suspect: suspect["settled_by"]):
        for suspect in group:
            prose.paragraph(suspect["reason"], f"{suspect['cause']:17}", indent=2)
        prose.paragraph(settled_by, click.style(f"{'  settled by':17}", dim=True), indent=2)


def _section(title: str, content: Sequence[object]) -> None:
    if content:
        click.echo()
        output.heading(title)


def _print_some(title: str, columns: Sequence[Column], rows: Sequence[Row]) -> None:
    _section(title, rows)
    if rows:
        output.print_table(columns, rows[:MOST_ROWS], indent="  ")
    if len(rows) > MOST_ROWS:
        click.echo("  and more, which --json lists")
