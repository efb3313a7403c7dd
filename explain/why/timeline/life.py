"""Where an application's time went."""

from collections.abc import Sequence
from typing import NamedTuple, TypedDict

from clew.core.state.entities import App, Attempt, Container
from clew.events.text.durations import duration
from clew.events.text.times import utc_ms, utc_text
from clew.explain.grouping import grouped
from clew.explain.moment import Moment
from clew.explain.why.asks import SCHEDULING_MS
from clew.explain.why.timeline import causes, stages
from clew.explain.why.timeline.causes import Phase, Span
from clew.explain.why.timeline.earlier_runs import Comparison, compared
from clew.explain.why.timeline.sampling import BRIEF_MS
from clew.explain.wording import count, listing, sentence

_MOST_WORK = 120_000
TAKEN_AWAY = "preempted", "node-lost", "node-unhealthy", "node-decommissioned"
_ONE_LOSS_MS = 30_000
_DOING = {"waiting": "waiting for an AM", "starved": "starved", "running": "running", "lost": "on work that was lost"}


class AppPhase(TypedDict):
    start: str | None
    end: str | None
    seconds: float
    phase: Phase
    cause: str


class TimeSpent(TypedDict):
    """The phases of one kind and cause, together."""

    phase: Phase
    cause: str
    seconds: float
    detail: str | None
    at: str | None  # A moment at which `why` says more.


class Life(TypedDict):
    summary: str
    seconds: float  # From its submission, or from the log's start if that is not shown.
    ongoing: bool
    complete: bool  # Whether the phases cover all of its life.
    unknown_seconds: float  # In no phase, or in one whose cause is unknown.
    spent: list[TimeSpent]
    usual: Comparison | None


class _Part(NamedTuple):
    start_ms: int
    end_ms: int
    phase: Phase
    cause: str
    detail: str | None = None
    asked_ms: int | None = None
    stage: stages.Stage | None = None

    @property
    def length_ms(self) -> int:
        return self.end_ms - self.start_ms


def life_of(moment: Moment, app: App) -> tuple[list[AppPhase], Life | None]:
    """Up to the moment, which the tables must show."""
    stretches = stages.stretches(moment, [app])
    parts = [_part(span) for span in causes.spans(moment, stretches, _MOST_WORK)]
    for loss in (*_lost_containers(moment, app), *_lost_attempts(moment, app)):
        parts = [piece for part in parts for piece in _overlaid(part, loss)]
    parts = _without_formalities([part for part in parts if part.length_ms > 0])
    if not parts:
        return [], None
    is_live = stretches[-1].is_open
    start_ms, end_ms = min(app.submitted or parts[0].start_ms, parts[0].start_ms), app.ended or parts[-1].end_ms
    whole_ms = max(end_ms, parts[-1].end_ms) - start_ms
    unseen_ms = whole_ms - sum(part.length_ms for part in parts)
    is_complete = app.submitted is not None and unseen_ms < BRIEF_MS and (is_live or app.ended is not None)
    lost_ms = sum(part.length_ms for part in parts if part.phase == "lost")
    starved_ms = sum(part.length_ms for part in parts if part.phase == "starved")
    return _phases(parts), {
        "summary": _summary(parts, whole_ms, unseen_ms, is_live, app.submitted is None or not (is_live or app.ended)),
        "seconds": whole_ms / 1000,
        "ongoing": is_live,
        "complete": is_complete,
        "unknown_seconds": (unseen_ms + sum(part.length_ms for part in parts if part.cause == "unknown")) / 1000,
        "spent": _spent(parts),
        "usual": compared(moment, app, stretches, starved_ms, lost_ms) if is_complete else None,
    }


def next_steps(moment: Moment, app: App, life: Life) -> list[list[str]]:
    """To the figures and remedies of its longest delay, if that is over, and to what else went on in its queue."""
    delays = [row for row in life["spent"] if row["phase"] in ("waiting", "starved") and row["cause"] != "none"]
    longest = max(delays, key=lambda row: row["seconds"] * bool(row["at"]), default=None)
    if not longest or not longest["at"] or 1000 * longest["seconds"] < SCHEDULING_MS:
        return []
    steps = [["why", app.id, *moment.at(ms)]] if (ms := utc_ms(longest["at"])) != moment.now else []
    span = "--from", moment.when(app.submitted or moment.extent[0]), "--to", moment.when(app.ended or moment.now)
    return steps + [["why", queue, *span] for queue in [app.queue] if queue]


def _part(span: Span) -> _Part:
    asked_ms = span.typical.asked_ms if span.typical else None
    return _Part(span.start_ms, span.end_ms, span.phase, span.cause, span.detail, asked_ms, span.stretch.stage)


def _lost_attempts(moment: Moment, app: App) -> list[_Part]:
    """All that an attempt did is lost when it fails, or when a restart replaces it."""
    attempts, found, start_ms = moment.select(Attempt, "app = ? ORDER BY id", app.id), [], 0
    for attempt, following in zip(attempts, [*attempts[1:], None], strict=False):
        end_ms = (following.started if following else None) or attempt.ended
        if end_ms and (following or attempt.state == "FAILED"):
            number = int(attempt.id.rpartition("_")[2])
            ending = "failed" if attempt.state == "FAILED" else "was replaced"
            detail = f"attempt {number} {ending} at {moment.clock(attempt.ended or end_ms)}"
            last_ms = end_ms if following else app.ended or end_ms
            am = moment.get(Container, attempt.am_container)
            cause = am.cause if am and am.cause in TAKEN_AWAY else attempt.cause
            found.append(_Part(start_ms, last_ms, "lost", cause or "unknown", detail))
        start_ms = end_ms or start_ms
    return found


def _lost_containers(moment: Moment, app: App) -> list[_Part]:
    """The rest of the application worked on, so a loss counts for the time in which all of it would do that work.

    A quarter of its memory, lost after 8 minutes, makes the 2 minutes before the loss.
    """
    if not moment.reader.value(f"SELECT 1 FROM containers WHERE app = ? AND cause IN {TAKEN_AWAY}", app.id):
        return []
    is_task = "id NOT IN (SELECT am_container FROM attempts WHERE app = ?1 AND am_container NOT NULL)"
    tasks = moment.select(Container, f"app = ?1 AND {is_task} AND started NOT NULL ORDER BY ended", app.id)
    losses: list[list[Container]] = []
    for one in (one for one in tasks if one.cause in TAKEN_AWAY and one.ended and one.started):
        first = losses[-1][0] if losses else None
        if not first or first.cause != one.cause or (one.ended or 0) - (first.ended or 0) > _ONE_LOSS_MS:
            losses.append([])
        losses[-1].append(one)
    found, free_ms = [], moment.now
    for lost in reversed(losses):
        first_ms, last_ms = lost[0].ended or 0, lost[-1].ended or 0
        since_ms = min(one.started or 0 for one in lost)
        share = _work(lost, since_ms, last_ms) / (_work(tasks, since_ms, last_ms) or 1)
        end_ms = min(last_ms, free_ms)  # Losses that follow closely must not hide each other.
        free_ms = end_ms - round(share * (last_ms - since_ms))
        detail = f"it lost {count(len(lost), 'container')} {moment.span(first_ms, last_ms)}"
        found.append(_Part(free_ms, end_ms, "lost", lost[0].cause or "unknown", detail))
    return found


def _work(containers: Sequence[Container], from_ms: int, to_ms: int) -> int:
    """Memory times time. One whose size is not shown counts as one of the least."""
    times = ((one, min(one.ended or to_ms, to_ms) - max(one.started or from_ms, from_ms)) for one in containers)
    return sum((one.memory_mb or 1024) * ms for one, ms in times if ms > 0)


def _overlaid(part: _Part, loss: _Part) -> list[_Part]:
    start_ms, end_ms = max(part.start_ms, loss.start_ms), min(part.end_ms, loss.end_ms)
    is_work = part.phase != "waiting" or (part.stage == "registration" and loss.cause == "am-failed")
    if not is_work or start_ms >= end_ms:
        return [part]
    lost = loss._replace(start_ms=start_ms, end_ms=end_ms)
    return [part._replace(end_ms=start_ms), lost, part._replace(start_ms=end_ms)]


def _without_formalities(parts: Sequence[_Part]) -> list[_Part]:
    """The instants that the RM takes to accept an attempt go with the wait that follows."""
    kept: list[_Part] = []
    for part in reversed(parts):
        is_formality = (part.phase, part.cause) == ("waiting", "none") and part.length_ms < 1000
        if is_formality and kept and (kept[-1].phase, kept[-1].start_ms) == ("waiting", part.end_ms):
            kept[-1] = kept[-1]._replace(start_ms=part.start_ms)
        else:
            kept.append(part)
    return kept[::-1]


def _phases(parts: Sequence[_Part]) -> list[AppPhase]:
    joined: list[_Part] = []
    for part in parts:
        last = joined[-1] if joined and (joined[-1].end_ms, joined[-1].phase) == (part.start_ms, part.phase) else None
        if last and last.cause == part.cause:
            joined[-1] = part._replace(start_ms=last.start_ms)
        else:
            joined.append(part)
    return [
        {
            "start": utc_text(part.start_ms),
            "end": utc_text(part.end_ms),
            "seconds": part.length_ms / 1000,
            "phase": part.phase,
            "cause": part.cause,
        }
        for part in joined
    ]


def _spent(parts: Sequence[_Part]) -> list[TimeSpent]:
    """In the order in which each first came."""
    rows: list[TimeSpent] = []
    for (phase, cause), group in grouped(parts, lambda part: (part.phase, part.cause)).items():
        told = max(group, key=lambda part: (part.asked_ms is not None, part.length_ms))
        detail = listing(part.detail or "" for part in group) if phase == "lost" else told.detail
        seconds = sum(part.length_ms for part in group) / 1000
        rows.append(
            {"phase": phase, "cause": cause, "seconds": seconds, "detail": detail, "at": utc_text(told.asked_ms)}
        )
    return rows


def _summary(parts: Sequence[_Part], whole_ms: int, unseen_ms: int, is_live: bool, is_longer: bool) -> str:
    lengths = {
        _DOING[phase]: sum(part.length_ms for part in group)
        for phase, group in grouped(parts, lambda part: part.phase).items()
    }
    lengths["that the log does not show"] = unseen_ms
    ranked = sorted((pair for pair in lengths.items() if pair[1] >= 1000), key=lambda pair: -pair[1])
    opening = f"it {'has taken' if is_live else 'took'} {'at least ' * is_longer}{duration(whole_ms)}"
    opening += " so far" * is_live
    if len(ranked) < 2:
        return sentence(opening + "".join(f", all of it {doing}" for doing, _ in ranked))
    return sentence(f"{opening}: {listing((f'{duration(ms)} {doing}' for doing, ms in ranked), 5)}")
