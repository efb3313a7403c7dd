"""Why something waits, or why it ended."""

from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING

import click

import clew
from clew.cli.options import at_option, json_option, store_argument
from clew.cli.terminal import output, prose, timelines
from clew.cli.terminal.custom_resources import resource_columns
from clew.cli.terminal.output import Column, Row

if TYPE_CHECKING:
    from clew.explain.why import Explanation
    from clew.explain.why.answer import Suspect

MOST_ROWS = 5
_MOST_CHANGES = 10
_COLOURS = {"none": "green", "unknown": "yellow"}
_MEMORY = Column("MB", lambda row: row["memory_mb"], right=True)
_USER = Column("USER", lambda row: row["user"])
_HOLDERS = [Column("APPLICATION", lambda row: row["id"]), _USER, Column("QUEUE", lambda row: row["queue"]), _MEMORY]
_VICTIMS = [Column("CONTAINER", lambda row: row["id"]), _USER, _MEMORY, Column("", lambda row: "AM" * row["am"])]


@click.command("why")
@store_argument
@click.argument("name", metavar="ID")
@at_option
@click.option("--from", "start", metavar="WHEN", help="For a queue, where the span starts. Default: the log's start.")
@click.option("--to", "end", metavar="WHEN", help="Where it ends. Default: the log's end.")
@json_option
def command(store: "clew.Store", name: str, at: str | None, start: str | None, end: str | None, as_json: bool) -> None:
    """Say why an application was slow, waits or ended, why a queue was stuck, or what ended a container or a node.

    ID is any spelling of an id, an application's name or number, a queue or a host. Each reason is marked as seen,
    inferred, unknown or hindsight. Where the cause is unknown, it lists the suspects and what would settle each.
    """
    answer = store.why(name, at, start=start, end=end)
    output.note(answer["note"])
    if as_json:
        output.print_json(answer)
    else:
        print_answer(store, answer)


def print_answer(store: "clew.Store", answer: "Explanation") -> None:
    """It leads with where an application's time went, unless something holds it back at this very moment."""
    zone = store.zone
    cause = click.style(answer["cause"], fg=_COLOURS.get(answer["cause"], "red"), bold=True)
    moment = f" at {output.local(answer['time'], zone)[:19]} {zone}" if answer["time"] else ""
    life = answer.get("life")
    is_urgent = life and life["ongoing"] and answer["cause"] not in ("none", "unknown")
    if life and not is_urgent:
        output.heading(answer["id"])
        timelines.print_life(life, answer["phases"], zone)
        click.echo()
        click.echo(f"{moment.strip().replace('at', 'At', 1)}: {cause}")
    elif "from" in answer:
        click.echo(f"{output.safe(answer['id'])}, {timelines.span(answer['from'], answer['to'], zone)}: {cause}")
    else:
        click.echo(f"{output.safe(answer['id'])}{moment}: {cause}")
    prose.paragraph(answer["summary"], bold=True)
    if answer.get("causes"):
        timelines.print_causes(answer["causes"], answer["timeline"], zone)
    if answer["reasons"]:
        click.echo()
    for reason in answer["reasons"]:
        prose.paragraph(reason["text"], click.style(f"{reason['basis']:11}", dim=True), indent=2)
    if life and is_urgent and len(answer["phases"]) > 1:
        click.echo()
        timelines.print_life(life, answer["phases"], zone)
    _print_suspects(answer["suspects"])
    _print_some("Who waited", timelines.waiter_columns(answer, zone), answer.get("waits", []))
    holders = answer["holders"]
    _print_some(answer["holders_title"] or "", [*_HOLDERS, *resource_columns(holders, "resources")], holders)
    _print_some("Victims", _VICTIMS, answer["victims"])
    _print_some("What changed", timelines.change_columns(answer, zone), answer.get("changes", []), _MOST_CHANGES)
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


def _print_some(title: str, columns: Sequence[Column], rows: Sequence[Row], most: int = MOST_ROWS) -> None:
    _section(title, rows)
    if rows:
        output.print_table(columns, rows[:most], indent="  ")
    if len(rows) > most:
        click.echo("  and more, which --json lists")
