"""How the debugger prints a stop and a value."""

from collections.abc import Sequence

import click

from clew.cli.diff import print_event, spell_change, spell_value
from clew.cli.history import coloured_sentence
from clew.cli.terminal import output
from clew.cli.terminal.output import Column, Row

MOST_CHANGES = 8


def print_stop(stop: Row, zone: str, whole: bool = False) -> None:
    for hit in stop["hit"]:
        if hit["kind"] == "breakpoint":
            click.secho(output.safe(f"Breakpoint {hit['number']}: {hit['on']}"), fg="cyan")
    if stop["seq"] is None:
        click.echo("Before the first event.")
    else:
        print_event(stop, zone, with_fields=whole)
    changes = stop["changes"] if whole else _main_changes(stop["changes"])
    for change in changes:
        title = " ".join(filter(None, [{"added": "new", "removed": "gone"}.get(change["change"]), change["id"]]))
        click.echo(f"  {change['table']:11} {output.safe(title)}: {spell_change(change, zone)}".rstrip(": "))
    if len(changes) < len(stop["changes"]):
        click.secho(f"  and {len(stop['changes']) - len(changes):,} more; `where` lists all", dim=True)
    for finding in stop["findings"]:
        click.secho(f"  ! {output.safe(finding)}", fg="red")
    for watch in stop["watches"]:
        _print_watch(watch, zone)


def print_value(value: object, zone: str) -> None:
    if isinstance(value, dict):
        width = max(map(len, value))
        for name, cell in value.items():
            shown = output.safe(cell) if name in ("diagnostics", "report") and cell else spell_value(name, cell, zone)
            click.echo(f"{output.safe(name):{width}}  {shown}")
    elif isinstance(value, list):
        output.print_found([row if isinstance(row, dict) else {"value": row} for row in value])
    else:
        click.echo(f"{output.UNKNOWN} (unknown, or not there yet)" if value is None else output.safe(value))


def print_events(rows: Sequence[Row], current: int | None, zone: str) -> None:
    columns = [
        Column("", lambda row: "=>" if row["seq"] == current else ""),
        Column("EVENT", lambda row: f"@{row['seq']}", right=True),
        Column("TIME", lambda row: output.local(row["time"], zone)[11:]),
        Column("OF", lambda row: row["subject"] or ""),
        Column("WHAT", coloured_sentence),
    ]
    output.print_table(columns, rows)


def _main_changes(changes: list[Row]) -> list[Row]:
    """One container moves the limits of most other queues a little."""
    direct = [change for change in changes if not all(name.endswith("limit_mb") for name in change["fields"])]
    return (direct or changes)[:MOST_CHANGES]


def _print_watch(watch: Row, zone: str) -> None:
    old, new = watch["old"], watch["new"]
    if isinstance(old, dict) and isinstance(new, dict) and old != new:
        differing = [name for name in new if old[name] != new[name]]
        old, new = ({name: side[name] for name in differing} for side in (old, new))
    shown = " → ".join(_brief(value, zone) for value in ([new] if old == new else [old, new]))
    title = output.safe(f"Watch {watch['number']}: {watch['on']}" if watch["number"] else watch["on"])
    line = f"{title} = {output.safe(watch['error']) if watch['error'] else shown}"
    click.secho(line, fg="cyan", dim=old == new)


def _brief(value: object, zone: str) -> str:
    return f"{len(value):,} rows" if isinstance(value, list) else spell_value("", value, zone)
