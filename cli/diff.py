"""What changed between two moments, or where two stores first differ."""

from collections.abc import Sequence

import click

import clew
from clew.cli.history import SENTENCE_WIDTH, coloured_sentence, print_record, source_of
from clew.cli.options import json_option, store_argument
from clew.cli.terminal import output
from clew.cli.terminal.output import Row, Styled

MOST_ROWS = 10

_TABLES = ("settings", "queues", "queue_users", "nodes", "attributes", "apps", "attempts", "containers", "resizes")
_IMPLIED = {"app", "attempt", "host", "port", "parent", "container", "started", "ended", "submitted", "requested"}


@click.command("diff")
@store_argument
@click.argument("start", metavar="[WHEN", required=False)
@click.argument("end", metavar="[WHEN]]", required=False)
@click.option("--against", metavar="OTHER", help="Compare with another store.")
@click.option("--all", "everything", is_flag=True, help=f"List every change, not the {MOST_ROWS} largest of a table.")
@json_option
def command(
    store: "clew.Store", start: str | None, end: str | None, against: str | None, everything: bool, as_json: bool
) -> None:
    """Show what changed between two moments, largest changes first. The second defaults to the end of the log.

    With --against and no WHEN, find the first event at which two stores differ. With --against and a WHEN, compare
    the two stores' tables at that moment.
    """
    from clew.replay.diff import diff_files

    if start is None and against is None:
        raise click.UsageError("give one moment or two, or --against OTHER")
    if against is None and start and start.endswith(".db"):
        raise click.UsageError(f"to compare two stores, give --against {output.safe(start)}")
    other = None if against is None else clew.open(against)
    result = diff_files(
        store.path, start, end, other.path if other else None, None if everything or as_json else MOST_ROWS
    )
    for note in dict.fromkeys(result[side]["note"] for side in ("from", "to") if side in result):
        output.note(note)
    if as_json:
        output.print_json(result)
    elif other and start is None:
        _print_first_difference(result, [store, other])
    else:
        _print_diff(result, store.zone)


def _print_diff(result: Row, zone: str) -> None:
    first, last = (_moment(result[side], zone) for side in ("from", "to"))
    if result["events"] is None:
        output.heading(f"From this store at {first} to the other at {last} {zone}")
    else:
        output.heading(f"From {first} to {last} {zone}: {output.counted(result['events'], 'event')}")
    if not result["changes"]:
        click.echo("No table differs.")
    for table in _TABLES:
        if changes := [change for change in result["changes"] if change["table"] == table]:
            counts, width = result["counts"][table], max(len(change["id"]) for change in changes)
            click.echo()
            output.heading(f"{table}: {', '.join(f'{count:,} {kind}' for kind, count in counts.items())}")
            for change in changes:
                click.echo(f"  {_mark(change)} {output.safe(change['id']):{width}}  {spell_change(change, zone)}")
            if more := sum(counts.values()) - len(changes):
                click.echo(f"  and {more:,} more")


def spell_change(change: Row, zone: str) -> Styled:
    fields = change["fields"]
    if change["change"] == "changed":
        shown = {name: field for name, field in fields.items() if name not in _IMPLIED} or fields
        words = [_moved(name, field["old"], field["new"], zone) for name, field in shown.items()]
    else:
        values = {name: field["new" if change["change"] == "added" else "old"] for name, field in fields.items()}
        stated = {name: value for name, value in values.items() if value and name not in _IMPLIED}
        words = [f"{name} {spell_value(name, value, zone)}" for name, value in stated.items() if value != "UNDEFINED"]
    return Styled(", ".join(words))


def spell_value(column: str, value: object, zone: str) -> str:
    if value is None:
        return output.UNKNOWN
    if column == "state":
        return output.state(str(value))
    if column in ("started", "ended", "submitted", "requested", "am_granted", "token_deadline"):
        return output.local(str(value), zone)
    if isinstance(value, dict):
        value = "{" + ", ".join(f"{name}={text}" for name, text in value.items()) + "}"
    return output.safe(output.shorten(str(value), 80)) or '""'


def print_event(event: Row, zone: str, with_fields: bool = False) -> None:
    """`with_fields` adds what its sentence leaves out: the type that `break` takes, and all of its data."""
    title = click.style(f"@{event['seq']}", bold=True)
    time = f"{output.local(event['time'], zone)} {zone}"
    click.echo("  ".join(filter(None, [title, time, output.safe(event["subject"] or ""), coloured_sentence(event)])))
    if source := source_of(event):
        command = event.get("command")
        cause = f", caused by @{event['cause']}" if event["cause"] else ""
        said = f": {' '.join(filter(None, [command['subject'], command['sentence']]))}" if command else ""
        click.secho(output.safe(f"  at {source}{cause}{output.shorten(said, SENTENCE_WIDTH)}"), dim=True)
        if not event["text"].startswith(event["type"]):  # A run has no records, and its text only spells the event.
            print_record(event)
    if with_fields:
        click.secho(output.safe(f"  stored as {event['type']} {event['summary']}".rstrip()), dim=True)


def _moved(column: str, old: object, new: object, zone: str) -> str:
    if old is None and not column.endswith(("_mb", "_vcores", "_apps", "state")):
        return f"{column} {spell_value(column, new, zone)}"
    by = f" ({new - old:+})" if column.endswith("_mb") and isinstance(old, int) and isinstance(new, int) else ""
    return f"{column} {spell_value(column, old, zone)} → {spell_value(column, new, zone)}{by}"


def _mark(change: Row) -> str:
    return {"added": click.style("+", fg="green"), "removed": click.style("-", fg="red")}.get(change["change"], "~")


def _moment(moment: Row, zone: str) -> str:
    return f"@{moment['seq']}, {output.local(moment['time'], zone)}" if moment["seq"] else "the start"


def _print_first_difference(result: Row, stores: Sequence["clew.Store"]) -> None:
    if result["same"]:
        click.echo(f"The two stores hold the same {result['shared_events']:,} events.")
        return
    click.echo(f"The stores differ after {result['shared_events']:,} equal events.")
    for store, event in zip(stores, (result["event"], result["other"]), strict=True):
        click.echo()
        output.heading(f"{store.path} ({store.zone})")
        if event:
            print_event(event, store.zone, with_fields=True)
        else:
            click.echo("ends here.")
