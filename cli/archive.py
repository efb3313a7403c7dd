"""Parses logs into an archive on Spark, and says what came of it."""

import shlex
import sys
from collections.abc import Sequence

import click

import clew
from clew.cli.options import json_option
from clew.cli.terminal import output
from clew.cli.terminal.output import Column, Row, local, safe

MOST_DAYS = 14


@click.command("archive")
@click.argument("logs", metavar="LOGS...", nargs=-1, required=True)
@click.argument("out", metavar="OUT")
@click.option("--master", metavar="URL", help="Spark's master, such as yarn. Default: spark-submit's, or local[*].")
@click.option("--cluster", metavar="NAME", default="default", help="Whose logs these are. Default: default.")
@click.option("--tz", metavar="ZONE", help="The timestamps' zone. Default: the offset that the logs prove, or UTC.")
@click.option("--encoding", metavar="NAME", default="utf-8", help="The logs' encoding. Default: utf-8.")
@json_option
def command(
    logs: Sequence[str], out: str, master: str | None, cluster: str, tz: str | None, encoding: str, as_json: bool
) -> None:
    """Parse months of one cluster's logs into Parquet, on Apache Spark.

    LOGS are files, folders or globs, and OUT is a folder, on any file system that Spark reads. Files may overlap, and
    a later run adds only what is new. It exits 1 if a file was unreadable, after archiving the others.
    """
    summary = clew.archive(logs, out, master=master, cluster=cluster, tz=tz, encoding=encoding)
    if as_json:
        output.print_json(summary)
    else:
        _print_summary(summary)
    for label, files in (("Skipped", summary["skipped"]), ("Unreadable", summary["unreadable"])):
        for file in files:
            click.echo(f"{label}: {safe(file['source'])}: {safe(file['reason'])}", err=True)
    output.warn(*summary["warnings"])
    if summary["unreadable"]:
        sys.exit(1)


def _print_summary(summary: Row) -> None:
    files, zone = len(summary["files"]), summary["zone"]
    output.heading(f"Added {output.counted(summary['new_events'], 'event')} from {output.counted(files, 'file')}")
    if not summary["first"]:
        return
    first, last = local(summary["first"], zone), local(summary["last"], zone)
    click.echo(f"Cluster {summary['cluster']} now holds {first} to {last} {zone}")
    if days := [day for day in summary["days"] if day["new_events"]]:
        columns = [
            Column("DAY (UTC)", lambda day: day["day"]),
            Column("EVENTS", lambda day: f"{day['events']:,}", right=True),
            Column("NEW", lambda day: f"{day['new_events']:,}", right=True),
        ]
        click.echo()
        output.print_table(columns, days[-MOST_DAYS:])
        if len(days) > MOST_DAYS:
            click.echo(f"and {len(days) - MOST_DAYS:,} earlier days, which --json lists")
    folder = shlex.quote(f"{summary['archive']}/cluster={summary['cluster']}")
    click.echo(f"\nNext: clew import window.db {safe(folder)} --from WHEN --to WHEN")
