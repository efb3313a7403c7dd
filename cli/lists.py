"""One table at a moment: queues, nodes, apps, containers and attributes."""

import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Unpack

import click

import clew
from clew.cli.options import at_option, format_options, sort_option, store_argument
from clew.cli.terminal import output
from clew.cli.terminal.custom_resources import resource_columns
from clew.cli.terminal.output import Column, Row, shorten, size
from clew.cli.terminal.queue_tree import LEGEND, print_queue_tree

if TYPE_CHECKING:
    from clew.replay.sql.filters import Filters

SCREEN_ROWS = 500

_FILTERS = {
    "state": click.option("--state", multiple=True, help="Only in this state. Repeat it, or use commas."),
    "live": click.option("--live", is_flag=True, help="Leave out what has ended."),
    "queue": click.option("--queue", help="Only this queue and those below it, by path or name."),
    "user": click.option("--user", help="Only this user's."),
    "node": click.option("--node", help="Only this node, or this host's."),
    "app": click.option("--app", help="Only this application, by id or name."),
}


def _list_command(
    table: str, about: str, filters: Sequence[str], draw: Callable[[Sequence[Row], str], None]
) -> click.Command:
    def show(store: "clew.Store", at: str | None, as_json: bool, as_csv: bool, **wanted: "Unpack[Filters]") -> None:
        from clew.core.projections.tables import TABLES
        from clew.replay.as_of import StateAsOf

        moment = StateAsOf(store.path, at)
        output.note(moment.note)
        rows = moment.rows(table, wanted)
        if output.print_rows(rows, TABLES[table].columns, as_json, as_csv):
            return
        if not rows:
            output.note(
                f"no {table} {'match' if any((wanted | {'sort': None}).values()) else 'are known'} at that moment"
            )
        elif sys.stdout.isatty() and len(rows) > SCREEN_ROWS and table != "queues":
            draw(rows[:SCREEN_ROWS] if wanted.get("sort") else rows[-SCREEN_ROWS:], moment.zone)
            which = "first" if wanted.get("sort") else "last"
            output.note(f"these are the {which} {SCREEN_ROWS} of {len(rows):,}; filter, or pipe the output to get all")
        else:
            draw(rows, moment.zone)

    command = sort_option(format_options(show))
    for name in reversed(filters):
        command = _FILTERS[name](command)
    return click.command(table, help=about)(store_argument(at_option(command)))


def _text(title: str, name: str | None = None) -> Column:
    return Column(title, lambda row: row[name or title.lower()])


def _size(title: str, name: str) -> Column:
    return Column(title, lambda row: size(row[name]), right=True)


def _time(name: str, zone: str) -> Column:
    return Column(f"{name.upper()} ({zone})", lambda row: output.local(row[name], zone) if row[name] else "")


_STATE = Column("STATE", lambda row: output.state(row["state"]))


def _draw_queues(rows: Sequence[Row], zone: str) -> None:
    print_queue_tree(rows)
    click.secho(f"\n{LEGEND}\n{output.UNKNOWN} means that the events do not show it.", dim=True, err=True)


def _draw_nodes(rows: Sequence[Row], zone: str) -> None:
    columns = [
        *(_text("NODE", "id"), _STATE, _size("USED", "used_mb"), _size("MEMORY", "memory_mb")),
        Column("VCORES", lambda row: "/".join(_number(row[name]) for name in ("used_vcores", "vcores")), right=True),
        *resource_columns(rows, "used_resources", "resources"),
        *(_size("RESERVED", "reserved_mb"), _text("PARTITION")),
        Column(
            "ATTRIBUTES", lambda row: " ".join(f"{key}={value}" for key, value in (row["attributes"] or {}).items())
        ),
        Column("HEALTH REPORT", lambda row: shorten(row["report"]) or ""),
    ]
    output.print_table(columns, rows)


def _draw_apps(rows: Sequence[Row], zone: str) -> None:
    columns = [
        *(_text("APPLICATION", "id"), _STATE, _text("STATUS", "final_status"), _text("USER"), _text("QUEUE")),
        *(_size("ALLOCATED", "allocated_mb"), _size("PENDING", "pending_mb"), _time("submitted", zone)),
        Column("NAME", lambda row: shorten(row["name"], 40)),
    ]
    output.print_table(columns, rows)


def _draw_containers(rows: Sequence[Row], zone: str) -> None:
    columns = [
        *(_text("CONTAINER", "id"), _STATE, _text("NODE"), _size("MEMORY", "memory_mb")),
        *(Column("VCORES", lambda row: row["vcores"], right=True), *resource_columns(rows, "resources")),
        *(_time("started", zone), _time("ended", zone)),
        Column("EXIT", lambda row: row["exit_status"] if row["ended"] else "", right=True),
        Column("CAUSE", lambda row: row["cause"] or ""),
    ]
    output.print_table(columns, rows)


def _draw_attributes(rows: Sequence[Row], zone: str) -> None:
    output.print_table([_text(title) for title in ("HOST", "PREFIX", "NAME", "TYPE", "VALUE")], rows)


def _number(value: int | None) -> str:
    return output.UNKNOWN if value is None else str(value)


queues = _list_command(
    "queues", "Draw the queue tree, with usage against guarantee and maximum.", ["queue", "user"], _draw_queues
)
nodes = _list_command(
    "nodes",
    "List nodes. --queue, --user and --app keep those that hold such containers.",
    list(_FILTERS),
    _draw_nodes,
)
apps = _list_command("apps", "List applications, ended ones included.", list(_FILTERS), _draw_apps)
containers = _list_command("containers", "List containers, ended ones included.", list(_FILTERS), _draw_containers)
attributes = _list_command("attributes", "List the attributes of each host.", ["node"], _draw_attributes)
