"""An application's life as a bar, and a queue's waiting as one line of heights for each cause."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import click

from clew.cli.terminal import output, prose
from clew.cli.terminal.output import Column
from clew.events.text.durations import duration
from clew.events.text.times import utc_ms

if TYPE_CHECKING:
    from clew.explain.why import Explanation
    from clew.explain.why.timeline.life import AppPhase, Life
    from clew.explain.why.timeline.queue_waits import CauseOfWaiting, Slice

_WIDTH = 60
_MARKS = {"waiting": ("░", "red"), "starved": ("▒", "yellow"), "running": ("█", "green"), "lost": ("x", "magenta")}
_HEIGHTS = "▁▂▃▄▅▆▇█"


def print_life(life: "Life", phases: Sequence["AppPhase"], zone: str) -> None:
    prose.paragraph(life["summary"], bold=True)
    if life["usual"]:
        prose.paragraph(life["usual"]["summary"])
    clock = _clock(phases[0]["start"], phases[-1]["end"], zone)
    first, last = clock(phases[0]["start"]), clock(phases[-1]["end"])
    click.echo(f"\n  {first} {_phase_bar(phases)} {last}")
    for row in (row for row in life["spent"] if row["seconds"] >= 1):
        cause = "" if row["cause"] == "none" else row["cause"]
        label = f"{_mark(row['phase'])} {row['phase']:8}{duration(1000 * row['seconds']):>12}  {cause:17}"
        _print_row(label, row["detail"])


def print_causes(causes: Sequence["CauseOfWaiting"], slices: Sequence["Slice"], zone: str) -> None:
    click.echo()
    for row in causes:
        label = f"{row['cause']:17}{duration(1000 * row['seconds']):>13}{output.counted(len(row['apps']), 'app'):>11}  "
        _print_row(label, row["detail"])
    if highest := max((number for one in slices for number in one["waiting"].values()), default=0):
        click.echo()
        for cause in (row["cause"] for row in causes):
            numbers = [one["waiting"].get(cause, 0) for one in slices]
            click.echo(f"  {cause:17}{_heights(numbers, highest)}  up to {max(1, round(max(numbers))):,} at once")
        clock = _clock(slices[0]["start"], slices[-1]["end"], zone)
        first, last = clock(slices[0]["start"]), clock(slices[-1]["end"])
        click.secho(f"  {'':17}{first} {last:>{max(len(slices) - len(first) - 1, 0)}}", dim=True)


def waiter_columns(answer: "Explanation", zone: str) -> list[Column]:
    clock = _clock(answer.get("from"), answer.get("to"), zone)
    return [
        Column("APPLICATION", lambda row: row["id"]),
        Column("NAME", lambda row: output.shorten(row["name"], 24)),
        Column("USER", lambda row: row["user"]),
        Column("FROM", lambda row: clock(row["start"])),
        Column("WAITED", lambda row: duration(1000 * row["seconds"]) + "+" * row["still_waiting"], right=True),
        Column("CAUSES", lambda row: ", ".join(row["causes"])),
    ]


def change_columns(answer: "Explanation", zone: str) -> list[Column]:
    clock = _clock(answer.get("from"), answer.get("to"), zone)
    return [Column("TIME", lambda row: clock(row["time"])), Column("WHAT", lambda row: row["summary"])]


def span(start: str | None, end: str | None, zone: str) -> str:
    first, last = output.local(start, zone)[:19], output.local(end, zone)[:19]
    return f"{first} to {last.removeprefix(first[:11])} {zone}"


def _print_row(label: str, detail: str | None) -> None:
    if detail:
        prose.paragraph(detail, label, indent=2)
    else:
        click.echo(f"  {label.rstrip()}")


def _clock(start: str | None, end: str | None, zone: str) -> Callable[[str | None], str]:
    """It gives the month and day too, unless the span lies within one day."""
    is_one_day = output.local(start, zone)[:10] == output.local(end, zone)[:10]
    return lambda time: output.local(time, zone)[11 if is_one_day else 5 : 19]


def _mark(phase: str | None) -> str:
    """Each phase has its own character, so that a bar can be read without colour."""
    character, colour = _MARKS.get(phase or "", ("?", None))
    return click.style(character, fg=colour)


def _phase_bar(phases: Sequence["AppPhase"]) -> str:
    """Each cell shows the phase that has most of its time."""
    times = [(utc_ms(one["start"] or ""), utc_ms(one["end"] or ""), one["phase"]) for one in phases]
    first_ms, cell_ms = times[0][0], (times[-1][1] - times[0][0]) / _WIDTH
    cells = []
    for from_ms in (first_ms + number * cell_ms for number in range(_WIDTH)):
        shares: dict[str | None, float] = {}
        for start_ms, end_ms, phase in times:
            shares[phase] = shares.get(phase, 0) + max(min(end_ms, from_ms + cell_ms) - max(start_ms, from_ms), 0)
        shares[None] = cell_ms - sum(shares.values())
        cells.append(_mark(max(shares, key=lambda phase: shares[phase])))
    return "".join(cells)


def _heights(values: Sequence[float], highest: float) -> str:
    return "".join(
        _HEIGHTS[min(int(len(_HEIGHTS) * value / highest), len(_HEIGHTS) - 1)] if value else "·" for value in values
    )
