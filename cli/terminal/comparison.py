"""A baseline beside a what-if, as `whatif` and `tune` show them."""

from collections.abc import Callable

import click

from clew.cli.terminal import output
from clew.cli.terminal.output import Column, Row, Styled, counted, safe

MOST_APPS = 10
MOST_QUEUES = 20
ROUGH_SHARE = 0.25

Bounds = tuple[float, float] | None

_SOURCES = {
    "recorded": "the recorded asks",
    "observed": "the asks that polls or DEBUG lines show",
    "inferred": "demand inferred from the log",
}


def is_poor_fit(result: Row) -> bool:
    errors = [result["baseline_error"][figure] for figure in ("wait", "run")]
    return any((one["share"] or 0) > ROUGH_SHARE and one["mean_s"] > 2 * result["heartbeat_s"] for one in errors)


def basis(result: Row) -> str:
    """How far to trust the rest."""
    errors = result["baseline_error"]
    parts = [
        f"{title} by {seconds(error['mean_s'])}" + ("" if error["share"] is None else f" ({error['share']:.0%})")
        for title, error in (("waits", errors["wait"]), ("run times", errors["run"]))
        if error["apps"]
    ]
    fit = f"misses real {' and '.join(parts)} on average" if parts else "has no real wait to be held against"
    used, real = (_gb_hours(errors["memory"][f"{side}_gb_s"]) for side in ("baseline", "actual"))
    sentences = [f"The baseline, with {_SOURCES[result['demand']]}, {fit}. It uses {used} GB-hours for a real {real}."]
    if unfinished := errors["run"]["missing"]:
        sentences.append(f"It never ends {unfinished:,} of the applications that ended in reality.")
    if result["repeats"] > 1:
        sentences.append(f"Each side ran {result['repeats']} times, and only a change beyond the ranges counts.")
        if hungry := result["hungry"]:
            who = counted(len(hungry), "application")
            sentences.append(
                f"In half of them, the {who} that may have wanted more than the log shows got to ask for it."
            )
    return " ".join(sentences)


def print_queues(result: Row) -> None:
    queues = sorted(result["queues"], key=lambda queue: not (queue["better"] or queue["worse"]))
    output.print_first_rows(_QUEUE_COLUMNS, [result["total"], *queues], MOST_QUEUES)


def print_apps(result: Row, verdict: str) -> None:
    if apps := [app for app in result["apps"] if app["verdict"] == verdict]:
        click.echo()
        output.heading(f"{verdict.capitalize()} off")
        apps.sort(key=lambda app: -abs(_spent_s(app["baseline"]) - _spent_s(app["whatif"])))
        output.print_first_rows(_APP_COLUMNS, apps, MOST_APPS)


def seconds(value: float | None) -> str:
    return "-" if value is None else output.duration(round(value * 1000))


def wait(side: Row) -> str:
    """With + if it had not ended."""
    return seconds(side["waited_s"]) + ("+" if side["wait_s"] is None and side["waited_s"] is not None else "")


def _spent_s(side: Row) -> float:
    return float((side["waited_s"] or 0) + (side["run_s"] or 0))


def _gb_hours(gb_s: float) -> str:
    return f"{gb_s / 3600:,.2f}" if gb_s < 36_000 else f"{gb_s / 3600:,.1f}"


def _times(bounds: Bounds) -> str:
    """Both in one unit, since two such ranges share a cell."""
    if bounds is None:
        return "-"
    unit_s, unit = next((one for one in ((3600, "h"), (60, "min")) if bounds[1] >= 2 * one[0]), (1, "s"))
    digits = 0 if unit == "s" and bounds[1] >= 10 else 1
    return "-".join(dict.fromkeys(f"{value / unit_s:.{digits}f}" for value in bounds)) + f" {unit}"


def _amounts(bounds: Bounds) -> str:
    return "-".join(dict.fromkeys(map(_gb_hours, bounds))) if bounds else "-"


def _change(title: str, shown: Callable[[Row, str], str]) -> Column:
    def cell(row: Row) -> Styled:
        before, after = shown(row, "baseline"), shown(row, "whatif")
        return Styled(safe(before) if before == after else f"{safe(before)} → {click.style(safe(after), bold=True)}")

    return Column(title, cell)


def _ranged(title: str, figure: str, shown: Callable[[Bounds], str] = _times) -> Column:
    return _change(title, lambda row, side: shown(row["ranges"][side][figure]))


def _wait_range(row: Row, side: str) -> str:
    is_open = row[side]["wait_s"] is None and row[side]["waited_s"] is not None
    return _times(row["ranges"][side]["waited_s"]) + "+" * is_open


_USAGE = _ranged("GB-HOURS", "memory_gb_s", _amounts)
_PREEMPTED = _change("PREEMPTED", lambda row, side: f"{row[side]['preempted']:,}")
_QUEUE_COLUMNS = [
    Column("QUEUE", lambda row: row["id"]),
    Column("APPS", lambda row: f"{row['apps']:,}", right=True),
    _change("ENDED", lambda row, side: f"{row[side]['ended']:,}"),
    _ranged("MEAN WAIT", "mean_wait_s"),
    _ranged("MEAN RUN", "mean_run_s"),
    _USAGE,
    _PREEMPTED,
]
_APP_COLUMNS = [
    Column("APPLICATION", lambda row: row["id"]),
    Column("QUEUE", lambda row: row["queue"]),
    Column("REAL WAIT", lambda row: wait(row["actual"])),
    _change("WAIT", _wait_range),
    _ranged("RUN", "run_s"),
    _USAGE,
    _PREEMPTED,
]
