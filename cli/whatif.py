"""Runs the same workload under other settings, and shows who gains and who loses."""

import shlex
from collections.abc import Sequence
from contextlib import closing

import click

import clew
from clew import ClewError
from clew.cli.options import json_option, store_argument, window_options
from clew.cli.terminal import comparison, output, prose
from clew.cli.terminal.output import Column, Row, safe
from clew.cli.terminal.progress import Progress

MOST_DIFFERENCES = 20


@click.command("whatif")
@store_argument
@click.option("--set", "pairs", metavar="KEY=VALUE", multiple=True, help="Give a Hadoop property another value.")
@click.option("--conf", metavar="FILE", multiple=True, help="Take settings from this file.")
@click.option(
    "--add-nodes",
    metavar="COUNT[:MB:VCORES[:PARTITION]]",
    multiple=True,
    help="Add nodes. Without a size they are like the most common one.",
)
@click.option("--drop-node", metavar="NODE", multiple=True, help="Run without this node or host.")
@click.option("--scale", metavar="QUEUE=FACTOR", multiple=True, help="Give a queue so many times its work.")
@window_options
@click.option("--baseline-conf", metavar="FILE", multiple=True, help="The settings that held, if the store lacks them.")
@click.option("--repeats", type=int, metavar="N", help="Run each side so often. Default: 20, or fewer if it is large.")
@click.option("--out", metavar="DB", help="Keep the changed run as a new store.")
@json_option
def command(
    store: "clew.Store",
    pairs: Sequence[str],
    conf: Sequence[str],
    add_nodes: Sequence[str],
    drop_node: Sequence[str],
    scale: Sequence[str],
    start: str | None,
    end: str | None,
    baseline_conf: Sequence[str],
    repeats: int | None,
    out: str | None,
    as_json: bool,
) -> None:
    """Run the same workload on the built-in ResourceManager under other settings, or on other nodes.

    The workload reacts: an application that starts earlier asks and ends earlier. It is also run with no change, and
    that baseline's error against what really happened says how far to trust the result. It begins with the state at
    --from, and a change counts only if it is beyond the range of repeated runs.
    """
    settings = dict(_pair(pair, "--set", "a property and its value, as KEY=VALUE") for pair in pairs)
    factors = dict(_pair(pair, "--scale", "a queue and a factor, as QUEUE=1.5") for pair in scale)
    with closing(Progress("Simulating")) as progress:
        result = store.whatif(
            settings,
            conf=conf,
            add_nodes=add_nodes,
            drop_nodes=drop_node,
            scale=factors,
            start=start,
            end=end,
            baseline_conf=baseline_conf,
            repeats=repeats,
            out=out,
            progress=progress.show,
        )
    if as_json:
        output.print_json(result)
    else:
        _print_result(result)
    for note in result["notes"]:
        output.note(note)
    if not (result["differences"] or add_nodes or drop_node or scale):
        same = "those settings are the ones that held"
        output.note(
            same if pairs or conf else "nothing was changed; use --set, --conf, --add-nodes, --drop-node or --scale"
        )


def _pair(pair: str, option: str, wanted: str) -> tuple[str, str]:
    name, equals, value = pair.partition("=")
    if not (equals and name.strip() and value.strip()):
        raise ClewError(f"{option} {pair}: give {wanted}")
    return name, value


def _print_result(result: Row) -> None:
    total = result["total"]
    if comparison.is_poor_fit(result):
        click.secho("The baseline fits poorly: take only changes well beyond its error seriously.", fg="yellow")
    output.heading(f"Applications: {total['apps']:,}. Better off: {total['better']:,}. Worse off: {total['worse']:,}.")
    prose.paragraph(comparison.basis(result))
    if result["differences"]:
        click.echo()
        output.print_first_rows(_DIFFERENCE_COLUMNS, result["differences"], MOST_DIFFERENCES)
    click.echo()
    comparison.print_queues(result)
    comparison.print_apps(result, "better")
    comparison.print_apps(result, "worse")
    if copies := [copy["whatif"] for copy in result["copies"]]:
        longest = comparison.wait(max(copies, key=lambda copy: copy["waited_s"] or 0))
        added = output.counted(len(copies), "added application")
        used = sum(one["memory_gb_s"] for one in copies) / 3600
        click.echo(f"\nThe tables leave out the {added}: {used:,.2f} GB-hours, and waits of up to {longest}.")
    if result["out"]:
        click.echo(f"\nNext: {safe(shlex.join(['clew', 'report', result['out']]))}")


_DIFFERENCE_COLUMNS = [
    Column("PROPERTY", lambda row: row["name"]),
    Column("BASELINE", lambda row: output.shorten(row["baseline"]) or "(not set)"),
    Column("WHAT-IF", lambda row: output.shorten(row["whatif"]) or "(not set)"),
]
