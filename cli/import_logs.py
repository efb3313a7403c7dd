"""Appends RM logs, and says what came of it."""

import signal
from collections.abc import Generator, Sequence
from contextlib import closing

import click

import clew
from clew.cli.options import json_option, store_argument
from clew.cli.terminal import output
from clew.cli.terminal.output import Column, Row, counted, local
from clew.cli.terminal.progress import Progress

MOST_ROWS = 10
MOST_MESSAGES = 5
ZONE_BASES = {
    "epoch times": "which the log's own epoch times prove",
    "timestamps": "which the log's timestamps carry",
    "assumed": "since nothing in the log shows its zone; --tz gives another",
}


@click.command("import")
@store_argument
@click.argument("paths", metavar="PATH...", nargs=-1)
@click.option("--tz", metavar="ZONE", help="The timestamps' zone, such as Europe/Berlin. Default: what the log proves.")
@click.option("--conf", metavar="FILE", multiple=True, help="Scheduler settings that hold from the start of the log.")
@click.option("--encoding", metavar="NAME", default="utf-8", help="The logs' encoding. Default: utf-8.")
@click.option("--from", "since", metavar="WHEN", help="Take only a window of the logs or of an archive, from here.")
@click.option("--to", "until", metavar="WHEN", help="Where that window ends.")
@click.option("--follow", is_flag=True, help="Go on with what is added to the logs, until Ctrl-C.")
@json_option
def command(
    store: "clew.Store",
    paths: Sequence[str],
    tz: str | None,
    conf: Sequence[str],
    encoding: str,
    since: str | None,
    until: str | None,
    follow: bool,
    as_json: bool,
) -> None:
    """Append ResourceManager logs to a store, which is made if need be.

    A PATH is a file, a folder, a glob, a zip or tar, or - for stdin. Files may come in any order and may overlap, in
    any log4j layout, or as JSON lines or CSV. NodeManagers' logs and saved REST replies are read too.
    """
    if not paths and not conf:
        raise click.UsageError("Missing argument 'PATH...'. The store comes first, and then the logs.")
    if follow and (since or until):
        raise click.UsageError("--follow cannot go with --from or --to")
    with closing(Progress("Importing", logged=True)) as progress:
        if follow:
            looks = store.follow(*paths, tz=tz, conf=conf, encoding=encoding, progress=progress.show)
            summary = _follow(looks, progress)
        else:
            summary = store.import_logs(
                *paths, tz=tz, conf=conf, encoding=encoding, since=since, until=until, progress=progress.show
            )
    if as_json:
        output.print_json(summary)
    else:
        print_summary(store, summary)
    if not follow:
        output.warn(*summary["warnings"])


def print_summary(store: "clew.Store", summary: Row) -> None:
    files, zone = summary["files"], summary["zone"]
    records = counted(sum(file["records"] for file in files), "record")
    added = f"Added {counted(summary['new_events'], 'event')}" if summary["new_events"] > 0 else "Added no events"
    output.heading(f"{added} from {records} in {counted(len(files), 'file')}")
    if summary["first"]:
        click.echo(f"Log     {local(summary['first'], zone)} to {local(summary['last'], zone)} {zone}")
    read_as = summary.get("read_as")
    if read_as and read_as["basis"] in ZONE_BASES and (read_as["zone"], read_as["basis"]) != ("UTC", "epoch times"):
        click.echo(f"Zone    {read_as['zone']}, {ZONE_BASES[read_as['basis']]}")
    nouns = {"apps": "application", "containers": "container", "nodes": "node", "queues": "queue"}
    click.echo(f"Found   {', '.join(counted(summary['found'][table], noun) for table, noun in nouns.items())}")
    if len(files) > 1:
        columns = [
            Column("FILE", lambda row: row["source"]),
            Column(f"FROM ({zone})", lambda row: local(row["first"], zone)),
            Column("TO", lambda row: local(row["last"], zone)),
            Column("NEW EVENTS", lambda row: f"{row['new_events']:,}", right=True),
        ]
        _print_some("Read", columns, files, MOST_ROWS)
    skipped = [Column("FILE", lambda row: row["source"]), Column("WHAT", lambda row: row["reason"])]
    _print_some("Skipped", skipped, summary["skipped"], MOST_ROWS)
    unknown = [
        Column("TIMES", lambda row: f"{row['count']:,}", right=True),
        Column("FIRST AT", lambda row: f"{row['source'].rpartition('/')[2]}:{row['line']}"),
        Column("MESSAGE", lambda row: output.shorten(f"{row['logger']}: {row['example']}", 100)),
    ]
    _print_some("RM messages that were not understood", unknown, summary["not_understood"], MOST_MESSAGES)
    click.echo(f"\nNext: {output.command_line(store, 'report')}")


def _print_some(title: str, columns: Sequence[Column], rows: Sequence[Row], most: int) -> None:
    if rows:
        click.echo()
        output.heading(title)
        output.print_first_rows(columns, rows, most)


def _follow(looks: Generator[Row], progress: Progress) -> Row:
    """Being stopped is how following ends, so it is no failure."""
    with closing(looks):
        summary = next(looks)
        progress.close()
        output.warn(*summary["warnings"])
        before = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            click.echo(f"Following, with {counted(summary['events'], 'event')} so far. Ctrl-C stops.", err=True)
            for latest in looks:
                output.warn(*[warning for warning in latest["warnings"] if warning not in summary["warnings"]])
                summary = latest
                if summary["last"]:
                    time_shown = local(summary["last"], summary["zone"])
                    progress.status(
                        f"{counted(summary['events'], 'event')}, the last at {time_shown} {summary['zone']}"
                    )
        except KeyboardInterrupt:
            pass
        finally:
            signal.signal(signal.SIGTERM, before)
    return summary
