"""The cluster at a moment, on one screen."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from clew.cli.options import at_option, json_option, store_argument
from clew.cli.terminal import output
from clew.cli.terminal.output import Column, Row, local, size
from clew.cli.terminal.queue_tree import print_queue_tree

if TYPE_CHECKING:
    from clew import Store

MOST_QUEUES = 14
MOST_ROWS = 5


@click.command("state")
@store_argument
@at_option
@json_option
def command(store: "Store", at: str | None, as_json: bool) -> None:
    """Show the cluster at a moment. --json gives every queue, node, application, attempt and container."""
    if as_json:
        moment = store.state(at)
        output.note(moment.note)
        output.print_json(moment.as_dict())
    else:
        print_overview(store, at)


def print_overview(store: "Store", at: str | None) -> None:
    moment = store.state(at)
    output.note(moment.note)
    if moment.seq is None:
        click.echo("Nothing has happened yet.")
        return
    figures, zone = moment._overview(), moment._zone
    output.heading(f"After event {moment.seq}, at {local(moment.time, zone)} {zone}")
    _print_totals(figures, zone)
    _print_queues(figures["queues"])
    waiting = [
        Column("APPLICATION", lambda row: row["id"]),
        Column("USER", lambda row: row["user"]),
        Column("QUEUE", lambda row: row["queue"]),
        Column("FOR", lambda row: output.duration(row["waited_ms"]), right=True),
    ]
    _print_some("Waiting for an AM", waiting, sorted(figures["waiting"], key=lambda row: -row["waited_ms"]))
    nodes = [
        Column("NODE", lambda row: row["id"]),
        Column("STATE", lambda row: output.state(row["state"])),
        Column("SINCE", lambda row: local(row["since"], zone)),
        Column("HEALTH REPORT", lambda row: output.shorten(row["report"]) or ""),
    ]
    _print_some(
        "Nodes in trouble", nodes, sorted(figures["troubled_nodes"], key=lambda row: row["since"], reverse=True)
    )


def _print_totals(figures: Row, zone: str) -> None:
    first, last = (local(time, zone) for time in figures["span"])
    click.echo(f"Log           {first} to {last}")
    if figures["started"]:
        version = f", Hadoop {output.safe(figures['version'])}" if figures["version"] else ""
        click.echo(f"RM            started {local(figures['started'], zone)}{version}")
        click.echo(f"Cluster       {size(figures['memory_mb'])}, {figures['vcores']:,} vcores")
    else:
        click.echo(f"RM            started before the log, so what it held by then is unknown ({output.UNKNOWN})")
    for table, title in (("nodes", "Nodes"), ("apps", "Applications"), ("containers", "Containers")):
        counts = [
            f"{count:,} {output.state(state or 'in an unknown state')}"
            for state, count in figures["counts"][table].items()
        ]
        click.echo(f"{title:14}{', '.join(counts) or 'none'}")


def _print_queues(queues: list[Row]) -> None:
    if queues:
        click.echo()
        busiest = sorted(queues, key=lambda row: (-(row["used_mb"] or 0), len(row["id"])))[:MOST_QUEUES]
        print_queue_tree(sorted(busiest, key=lambda row: row["id"]))
    if len(queues) > MOST_QUEUES:
        click.echo(f"and {len(queues) - MOST_QUEUES:,} queues that use less")


def _print_some(title: str, columns: Sequence[Column], rows: list[Row]) -> None:
    if rows:
        click.echo()
        output.heading(f"{title} ({len(rows):,})")
        output.print_table(columns, rows[:MOST_ROWS])
