"""Why applications waited in a queue, over a span of time."""

from collections.abc import Sequence
from typing import NamedTuple, TypedDict

from clew.core.state.entities import App
from clew.events.text.durations import duration
from clew.events.text.times import utc_text
from clew.explain.moment import Moment
from clew.explain.why import sources
from clew.explain.why.answer import Answer
from clew.explain.why.asks import SCHEDULING_MS, has_asks
from clew.explain.why.holders import Holder
from clew.explain.why.timeline import causes, queue_waits
from clew.explain.why.timeline.causes import USUAL_START_MS, Span
from clew.explain.why.timeline.changes import Change, changes
from clew.explain.why.timeline.life import TAKEN_AWAY
from clew.explain.why.timeline.queue_waits import CauseOfWaiting, Slice, Waiter
from clew.explain.wording import count, listing
from clew.replay.gaps import gaps
from clew.replay.sql.filters import APP_FAILED
from clew.store.search import AMONG, as_json

_MOST_ADVISED = 3

Bounds = TypedDict("Bounds", {"from": str | None, "to": str | None}, total=False)


class QueueWaiting(Bounds, total=False):
    """What `why` adds for a queue."""

    causes: list[CauseOfWaiting]
    waits: list[Waiter]
    timeline: list[Slice]
    changes: list[Change]
    unknown_seconds: float  # Of waiting whose cause is unknown.
    unchecked_seconds: float  # Of running, in which an application may have starved unseen.


class QueueAnswer(NamedTuple):
    answer: Answer
    holders_title: str | None
    holders: list[Holder]
    waiting: QueueWaiting


def explain_queue(moment: Moment, queue: str, from_ms: int | None) -> QueueAnswer:
    """From then, or from the log's start, to the moment, which the tables must show."""
    found, apps = queue_waits.spans_in(moment, queue, from_ms)
    delays = [span for span in found if span.is_delay]
    unchecked = [span for span in found if span.phase == "running" and span.cause == "unknown"]
    unchecked = [span for span in unchecked if span.length_ms >= SCHEDULING_MS or span.is_open]
    start_ms = min([max(from_ms or 0, moment.extent[0]), moment.now, *(span.start_ms for span in delays)])
    where = f"in {queue} {moment.span(start_ms, moment.now)}"
    answer = _waited(moment, where, delays) if delays else _undelayed(moment, where, found, unchecked, start_ms)
    _add_losses(moment, answer, list({span.app for span in found}), start_ms)
    _add_unknowns(moment, answer, delays, unchecked, start_ms)

    blamed = [span for span in delays if span.cause == answer.cause]
    holders = queue_waits.mean_holders(blamed)
    typical = causes.telling(blamed).typical if blamed else None
    whose = typical and typical.answer.holder_filter
    began_ms = min((span.start_ms for span in blamed), default=start_ms)
    ended_ms = max((span.end_ms for span in delays), default=moment.now)
    waiting: QueueWaiting = {
        "from": utc_text(start_ms),
        "to": utc_text(moment.now),
        "causes": queue_waits.by_cause(delays),
        "waits": queue_waits.waiters(delays, apps),
        "timeline": queue_waits.slices(delays, start_ms, moment.now),
        "changes": changes(moment, queue, began_ms, ended_ms, holders),
        "unknown_seconds": causes.totals(delays).get("unknown", 0) / 1000,
        "unchecked_seconds": causes.length_ms(unchecked) / 1000,
    }
    return QueueAnswer(answer, f"{whose.title}, on average" if whose and holders else None, holders, waiting)


def _waited(moment: Moment, where: str, delays: Sequence[Span]) -> Answer:
    totals = causes.totals(delays)
    cause, whole_ms = next(iter(totals)), sum(totals.values())
    apps, phases = {span.app for span in delays}, {span.phase for span in delays}
    what = " or ".join(text for phase, text in (("waiting", "an AM"), ("starved", "containers")) if phase in phases)
    share = "All" if totals[cause] == whole_ms else f"{min(round(100 * totals[cause] / whole_ms), 99)}%"
    length = f"{duration(whole_ms)}{' in all' * (len(apps) > 1)}"
    blame = "has a cause that the log does not show" if cause == "unknown" else f"was for {cause}"
    summary = f"{count(len(apps), 'application')} waited {length} for {what} {where}. {share} of that {blame}."
    answer = Answer(cause, summary=summary)
    for one in list(totals)[:_MOST_ADVISED]:
        span, sample = causes.at_its_worst([span for span in delays if span.cause == one])
        if sample is None:
            answer.next.append(["why", span.app, *moment.at((span.start_ms + span.end_ms) // 2)])
            continue
        told = sample.answer
        answer.cite(span.stretch.event, *told.cited[:2])
        answer.remedies += told.remedies if span.is_open and one == cause else told.remedies[:1]
        answer.suspects += told.suspects if one == "unknown" else []
        answer.next.append(["why", span.app, *moment.at(sample.asked_ms)])
        answer.next += [_for_queue(step, span.stretch.queue) for step in told.next[:1] if one == cause]
    return answer


def _for_queue(step: list[str], queue: str | None) -> list[str]:
    """The settings to look for are those that would serve all who waited."""
    return ["tune", "--queue", queue, *step[3:]] if queue and step[:2] == ["tune", "--app"] else step


def _undelayed(moment: Moment, where: str, found: Sequence[Span], unchecked: Sequence[Span], from_ms: int) -> Answer:
    """`none` is a claim, so it takes a log that would have shown every wait."""
    if not found:
        gap = moment.cluster.known.gap
        summary = (
            f"The log shows {'nothing of what went on' if gap and gap[0] <= from_ms else 'no application'} {where}."
        )
        is_whole = moment.known.all_apps and not moment.known.filtered and not _gaps_since(moment, from_ms)
        return Answer("none" if is_whole else "unknown", summary=summary)
    apps = count(len({span.app for span in found}), "application")
    summary = f"Of {apps} {where}, none waited for an AM for longer than a start takes"
    if not unchecked and not _gaps_since(moment, from_ms):
        return Answer("none", summary=f"{summary}, and none was held back while it ran.")
    answer = Answer("unknown", summary=f"{summary}. The log cannot show whether each got all that it asked for.")
    if unchecked and (typical := (span := causes.telling(unchecked)).typical):
        answer.suspects = typical.answer.suspects
        answer.next.append(["why", span.app, *moment.at(typical.asked_ms)])
    return answer


def _add_losses(moment: Moment, answer: Answer, apps: Sequence[str], from_ms: int) -> None:
    """They are no waiting, but may be why the queue seemed slow."""
    within = as_json(apps), utc_text(from_ms)
    sql = f"SELECT cause, count(*) AS lost FROM containers WHERE app {AMONG} AND ended >= ? AND cause IN {TAKEN_AWAY}"
    if rows := moment.reader.rows(f"{sql} GROUP BY cause ORDER BY lost DESC", *within):
        lost = listing((f"{count(row['lost'], 'container')} ({row['cause']})" for row in rows), len(rows))
        answer.seen(f"Its applications lost {lost}.")
    if failed := moment.select(App, f"id {AMONG} AND ended >= ? AND {APP_FAILED} ORDER BY id", *within):
        answer.seen(f"{listing(app.id for app in failed)} failed.")


def _add_unknowns(
    moment: Moment, answer: Answer, delays: Sequence[Span], unchecked: Sequence[Span], from_ms: int
) -> None:
    step_ms = max((span.longest_step_ms for span in delays if span.samples), default=0)
    if step_ms > max(USUAL_START_MS, (moment.now - from_ms) / 20):
        answer.inferred(f"The causes were sampled up to {duration(step_ms)} apart. A shorter span looks closer.")
    unknown = [span for span in delays if span.cause == "unknown"]
    if unseen := [span for span in unknown if not span.stretch.is_seen]:
        answer.unknown(
            f"The cause of {duration(causes.length_ms(unseen))} of waiting, at times that the log does not cover."
        )
    if examined := [span for span in unknown if span.samples]:
        typical = causes.telling(examined).typical
        lacking = [text for basis, text in typical.answer.reasons if basis == "unknown"] if typical else []
        answer.unknown(" ".join([f"The cause of {duration(causes.length_ms(examined))} of waiting.", *lacking[-1:]]))
    if skipped := [span for span in unknown if span.is_unexamined]:
        length = duration(causes.length_ms(skipped))
        answer.unknown(f"The cause of {length} of shorter waits. There were too many to look into: narrow the span.")
    if (unchecked_ms := causes.length_ms(unchecked)) >= 1000:
        apps = count(len({span.app for span in unchecked}), "running application")
        remedy = " There was too much to look into: narrow the span." * any(span.is_unexamined for span in unchecked)
        if not has_asks(moment):
            remedy = f" An INFO log has no asks. This would tell from now on: {sources.RECORD}."
        answer.unknown(f"Whether {apps} got all that was asked for, during {duration(unchecked_ms)} in all.{remedy}")
    if missing := _gaps_since(moment, from_ms):
        answer.unknown(f"Who waited while the log has a gap, {listing(missing)}.")
    if not moment.known.all_apps:
        answer.unknown("Applications that have no line in the log, since they only waited or ran all through it.")


def _gaps_since(moment: Moment, from_ms: int) -> list[str]:
    within = (gap for gap in gaps(moment.reader) if gap.from_ms < moment.now and (gap.to_ms or moment.now) > from_ms)
    return [moment.span(gap.from_ms, gap.to_ms or moment.now) for gap in within]
