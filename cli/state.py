"""The cluster at a moment, on one screen."""

from collections.abc import Sequence

import click

import clew
from clew.cli.options import at_option, json_option, store_argument
from clew.cli.terminal import output
from clew.cli.terminal.output import Column, Row, local, size
from clew.cli.terminal.queue_tree import print_queue_tree

MOST_QUEUES = 14
MOST_ROWS = 5


@click.command("state")
@store_argument
@at_option
@json_option
def command(store: "clew.Store", at: str | None, as_json: bool) -> None:
    """Show the cluster at a moment. --json gives every queue, node, application, attempt and container."""
    from clew.replay.as_of import StateAsOf

    moment = StateAsOf(store.path, at)
    output.note(moment.note)
    if as_json:
        output.print_json(moment.tables())
    elif moment.seq is None:
        click.echo("Nothing has happened yet.")
    else:
        output.heading(f"After event {moment.seq}, at {local(moment.time, moment.zone)} {moment.zone}")
        _print_overview(moment.overview(), moment.zone)


def _print_overview(overview: Row, zone: str) -> None:
    _print_totals(overview, zone)
    _print_queues(overview["queues"])
    waiting = [
        Column("APPLICATION", lambda row: row["id"]),
        Column("USER", lambda row: row["user"]),
        Column("QUEUE", lambda row: row["queue"]),
        Column("FOR", lambda row: output.duration(row["waited_ms"]), right=True),
    ]
    _print_some("Waiting for an AM", waiting, sorted(overview["waiting"], key=lambda row: -row["waited_ms"]))
    nodes = [
        Column("NODE", lambda row: row["id"]),
        Column("STATE", lambda row: output.state(row["state"])),
        Column("SINCE", lambda row: local(row["since"], zone)),
        Column("HEALTH REPORT", lambda row: output.shorten(row["report"]) or ""),
    ]
    _print_some(
        "Nodes in trouble", nodes, sorted(overview["troubled_nodes"], key=lambda row: row["since"], reverse=True)
    )


def _print_totals(overview: Row, zone: str) -> None:
    first, last = (local(time, zone) for time in overview["span"])
    click.echo(f"Log           {first} to {last}")
    if overview["started"]:
        version = f", Hadoop {output.safe(overview['version'])}" if overview["version"] else ""
        click.echo(f"RM            started {local(overview['started'], zone)}{version}")
    elif overview["polled"]:
        version = f", Hadoop {output.safe(overview['version'])}" if overview["version"] else ""
        click.echo(f"RM            last polled {local(overview['polled'], zone)}{version}")
    else:
        click.echo(
            f"RM            started before the log or a gap in it, so some things are unknown ({output.UNKNOWN})"
        )
    if overview["memory_mb"] is not None:
        custom = "".join(f", {amount:,} {output.safe(name)}" for name, amount in overview["resources"].items())
        click.echo(f"Cluster       {size(overview['memory_mb'])}, {overview['vcores']:,} vcores{custom}")
    for table, title in (("nodes", "Nodes"), ("apps", "Applications"), ("containers", "Containers")):
        counts = [
            f"{count:,} {output.state(state or 'in an unknown state')}"
            for state, count in overview["counts"][table].items()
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
