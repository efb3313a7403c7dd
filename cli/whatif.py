"""Runs the same workload under other settings, and shows who gains and who loses."""

import shlex
from collections.abc import Callable, Sequence
from contextlib import closing

import click

import clew
from clew import ClewError
from clew.cli.options import json_option, store_argument
from clew.cli.terminal import output
from clew.cli.terminal.output import Column, Row, Styled, safe
from clew.cli.terminal.progress import Progress

MOST_APPS = 10
MOST_QUEUES = 20
NOTICEABLE_SHARE = 0.05
ROUGH_SHARE = 0.25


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
@click.option("--out", metavar="DB", help="Keep the changed run as a new store.")
@json_option
def command(
    store: "clew.Store",
    pairs: Sequence[str],
    conf: Sequence[str],
    add_nodes: Sequence[str],
    drop_node: Sequence[str],
    out: str | None,
    as_json: bool,
) -> None:
    """Run the same workload on the built-in ResourceManager under other settings, or on other nodes.

    The workload reacts: an application that starts earlier asks and ends earlier. It is also run with no change, and
    that baseline's error against what really happened says how far to trust the result.
    """
    settings = dict(map(_setting, pairs))
    with closing(Progress("Simulating")) as progress:
        result = store.whatif(
            settings, conf=conf, add_nodes=add_nodes, drop_nodes=drop_node, out=out, progress=progress.show
        )
    if as_json:
        output.print_json(result)
    else:
        _print_result(result)
    for note in result["notes"]:
        output.note(note)
    if not (pairs or conf or add_nodes or drop_node):
        output.note("nothing was changed; use --set, --conf, --add-nodes or --drop-node")


def _setting(pair: str) -> tuple[str, str]:
    name, equals, value = pair.partition("=")
    if not (equals and name.strip() and value.strip()):
        raise ClewError(f"--set {pair}: give a property and its value, as KEY=VALUE")
    return name, value


def _print_result(result: Row) -> None:
    gains = [(_gain_s(app, 2 * result["heartbeat_s"]), app) for app in result["apps"]]
    gainers = [app for gain, app in sorted(gains, key=lambda pair: -pair[0]) if gain > 0]
    losers = [app for gain, app in sorted(gains, key=lambda pair: pair[0]) if gain < 0]
    output.heading(f"Applications: {len(gains):,}. Better off: {len(gainers):,}. Worse off: {len(losers):,}.")
    _print_error(result)
    click.echo("\nEach change is from the baseline to the what-if. A wait with + had not ended.\n")
    queues = sorted(result["queues"], key=lambda queue: queue["baseline"] == queue["whatif"])
    output.print_first_rows(_QUEUE_COLUMNS, [{"id": "all", **result["total"]}, *queues], MOST_QUEUES)
    for title, apps in (("Better off", gainers), ("Worse off", losers)):
        if apps:
            click.echo()
            output.heading(title)
            output.print_first_rows(_APP_COLUMNS, apps, MOST_APPS)
    if result["out"]:
        click.echo(f"\nNext: {safe(shlex.join(['clew', 'report', result['out']]))}")


def _print_error(result: Row) -> None:
    errors = result["baseline_error"]
    source = "the recorded asks" if result["demand"] == "recorded" else "demand inferred from the log"
    parts = [
        f"{title} by {_seconds(error['mean_s'])}" + ("" if error["share"] is None else f" ({error['share']:.0%})")
        for title, error in (("waits", errors["wait"]), ("run times", errors["run"]))
        if error["apps"]
    ]
    verdict = f"misses real {' and '.join(parts)} on average" if parts else "has no real wait to be held against"
    click.echo(f"The baseline, with {source}, {verdict}.")
    if unfinished := errors["run"]["missing"]:
        click.echo(f"It never ends {unfinished:,} of the applications that ended in reality.")
    if any((e["share"] or 0) > ROUGH_SHARE and e["mean_s"] > 2 * result["heartbeat_s"] for e in errors.values()):
        click.secho("That is a poor fit: take only changes well beyond it seriously.", fg="yellow")


def _gain_s(app: Row, noise_s: float) -> float:
    """How much sooner it ends or, where it ends in neither, gets its AM. To get there at all outweighs any time."""
    before, after = app["baseline"], app["whatif"]
    for figure in ("wait_s", "run_s"):
        if (before[figure] is None) != (after[figure] is None):
            return float("inf" if before[figure] is None else "-inf")
    spent = [(side["waited_s"] or 0) + (side["run_s"] or 0) for side in (before, after)]
    gain: float = spent[0] - spent[1]
    return gain if before["wait_s"] is not None and abs(gain) > max(noise_s, NOTICEABLE_SHARE * spent[0]) else 0


def _seconds(value: float | None) -> str:
    return "-" if value is None else output.duration(round(value * 1000))


def _wait(side: Row) -> str:
    return _seconds(side["waited_s"]) + ("+" if side["wait_s"] is None and side["waited_s"] is not None else "")


def _change(title: str, shown: Callable[[Row], str]) -> Column:
    def cell(row: Row) -> Styled:
        before, after = shown(row["baseline"]), shown(row["whatif"])
        return Styled(safe(before) if before == after else f"{safe(before)} → {click.style(safe(after), bold=True)}")

    return Column(title, cell)


_USAGE = _change("GB-HOURS", lambda side: f"{side['memory_gb_s'] / 3600:,.2f}")
_PREEMPTED = _change("PREEMPTED", lambda side: f"{side['preempted']:,}")
_QUEUE_COLUMNS = [
    Column("QUEUE", lambda row: row["id"]),
    Column("APPS", lambda row: f"{row['apps']:,}", right=True),
    _change("ENDED", lambda side: f"{side['ended']:,}"),
    _change("MEAN WAIT", lambda side: _seconds(side["mean_wait_s"])),
    _change("MEAN RUN", lambda side: _seconds(side["mean_run_s"])),
    _USAGE,
    _PREEMPTED,
]
_APP_COLUMNS = [
    Column("APPLICATION", lambda row: row["id"]),
    Column("QUEUE", lambda row: row["queue"]),
    Column("USER", lambda row: row["user"]),
    Column("REAL WAIT", lambda row: _wait(row["actual"])),
    _change("WAIT", _wait),
    _change("RUN", lambda side: _seconds(side["run_s"])),
    _USAGE,
    _PREEMPTED,
]
