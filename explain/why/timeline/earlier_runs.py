"""An application beside the earlier runs of the same job."""

from collections.abc import Sequence
from statistics import median
from typing import TypedDict

from clew.core.state.entities import App
from clew.events.text.durations import duration
from clew.events.text.times import utc_text
from clew.explain.grouping import grouped, job_of
from clew.explain.moment import Moment
from clew.explain.why.timeline import stages
from clew.explain.why.timeline.stages import Stretch
from clew.explain.wording import count, listing, sentence
from clew.store.search import AMONG, as_json

MOST_RUNS = 20
_NOTABLE_MS, _NOTABLE_SHARE = 10_000, 0.2


class Comparison(TypedDict):
    """The usual figures are medians."""

    summary: str
    runs: list[str]  # Newest first.
    usual_seconds: float
    usual_waiting_seconds: float
    extra_seconds: float  # Below 0 if it was quicker.
    extra_waiting_seconds: float


def compared(moment: Moment, app: App, own: Sequence[Stretch], starved_ms: int, lost_ms: int) -> Comparison | None:
    """With the same user's runs that succeeded. None if the store shows no whole one."""
    runs = _earlier_runs(moment, app)
    lives = grouped(stages.stretches(moment, runs), lambda one: one.app)
    runs = [
        run for run in runs if _length_ms(lives.get(run.id, [])) >= 0.99 * ((run.ended or 0) - (run.submitted or 0))
    ]
    if not (runs := [run for run in runs if run.id in lives]):
        return None
    usual_ms = median(_length_ms(lives[run.id]) for run in runs)
    usual_waiting_ms = median(_waiting_ms(lives[run.id]) for run in runs)
    extra_ms, extra_waiting_ms = _length_ms(own) - usual_ms, _waiting_ms(own) - usual_waiting_ms
    basis = "its one earlier run" if len(runs) == 1 else f"the median of {count(len(runs), 'earlier run')}"
    usual = f"{duration(usual_ms)}, {basis}"
    is_notable = abs(extra_ms) >= max(_NOTABLE_MS, _NOTABLE_SHARE * usual_ms)
    if is_notable and extra_ms > 0:
        reasons = _reasons(extra_ms, extra_waiting_ms, starved_ms, lost_ms)
        clause = (
            f"it is {'already ' * own[-1].is_open}{duration(extra_ms)} slower than usual{reasons}. Usual is {usual}"
        )
    elif app.final_status != "SUCCEEDED":
        clause = f"it usually takes {usual}"
    elif is_notable:
        clause = f"it is {duration(-extra_ms)} quicker than usual. Usual is {usual}"
    else:
        clause = f"it took about as long as usual, which is {usual}"
    return {
        "summary": sentence(clause),
        "runs": [run.id for run in runs],
        "usual_seconds": usual_ms / 1000,
        "usual_waiting_seconds": usual_waiting_ms / 1000,
        "extra_seconds": extra_ms / 1000,
        "extra_waiting_seconds": extra_waiting_ms / 1000,
    }


def _reasons(extra_ms: float, extra_waiting_ms: float, starved_ms: int, lost_ms: int) -> str:
    """The earlier runs may have starved too, so only the wait is a part of the difference."""
    least_ms = max(extra_ms / 10, 1000)
    if extra_waiting_ms >= 0.99 * extra_ms:
        return ", all of that waiting for an AM"
    waiting = f", {duration(extra_waiting_ms)} of that waiting for an AM" if extra_waiting_ms >= least_ms else ""
    others = [
        text.format(duration(ms))
        for text, ms in (("starved for {}", starved_ms), ("lost {} of work", lost_ms))
        if ms >= least_ms
    ]
    if others:
        return f"{waiting}. It {'also ' * bool(waiting)}{listing(others)}"
    return waiting or ", and not for waiting for an AM"


def _earlier_runs(moment: Moment, app: App) -> list[App]:
    if not app.name:
        return []
    job = job_of(app.name)
    sql = """SELECT id, name FROM apps WHERE user IS ? AND name NOT NULL AND submitted < ? AND ended NOT NULL
        AND final_status = 'SUCCEEDED' ORDER BY submitted DESC"""
    rows = moment.reader.rows(sql, app.user, utc_text(app.submitted))
    alike = {name for name in {row["name"] for row in rows} if job_of(name) == job}
    ids = [row["id"] for row in rows if row["name"] in alike][:MOST_RUNS]
    return moment.select(App, f"id {AMONG} ORDER BY submitted DESC", as_json(ids))


def _length_ms(found: Sequence[Stretch]) -> int:
    return sum(one.end_ms - one.start_ms for one in found)


def _waiting_ms(found: Sequence[Stretch]) -> int:
    return _length_ms([one for one in found if one.stage != "running"])
