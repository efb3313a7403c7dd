"""Running applications that a limit kept from what they asked for. Only polls, DEBUG lines and runs show asks."""

from collections.abc import Sequence

from clew.events import debug_facts, observations, rm_facts
from clew.events.text.durations import duration
from clew.explain.grouping import grouped
from clew.explain.report.finding import Finding
from clew.explain.report.findings.long_waits import add_causes, main_cause, with_causes
from clew.explain.report.window import Window
from clew.explain.why.asks import SCHEDULING_MS, has_asks, outstanding
from clew.explain.why.timeline import causes, stages
from clew.explain.why.timeline.answers import Answers
from clew.explain.why.timeline.causes import Span
from clew.explain.why.timeline.stages import Stretch
from clew.explain.wording import count, sentence

LONG_MS = 60_000


def stretches(window: Window) -> list[Stretch]:
    """Those that could give a finding: the long ones, and those that may be starved at the end."""
    running = [one for one in window.stretches if one.stage == "running"] if has_asks(window) else []
    long = {
        app for app, own in grouped(running, lambda one: one.app).items() if own[-1].end_ms - own[0].start_ms >= LONG_MS
    }
    answers = Answers(window)
    kept = [one for one in running if one.app in long or (one.is_open and not _is_satisfied(window, answers, one))]
    return stages.clipped(kept, window.from_ms)


def _is_satisfied(window: Window, answers: Answers, stretch: Stretch) -> bool:
    """At the end. Those that ask for nothing share one answer; the others' would each take work."""
    app = window.cluster.apps.get(stretch.app)
    if app is None or not window.known.asks(app.id) or outstanding(window, app):
        return False
    return answers.at(window, stretch).answer.cause == "none"


def findings(window: Window, spans: Sequence[Span]) -> list[Finding]:
    """An invalid ask has a finding of its own."""
    starved = [span for span in spans if span.phase == "starved" and span.cause != "invalid-ask"]
    by_app = sorted(grouped(starved, lambda span: span.app).values(), key=lambda own: -causes.length_ms(own))
    notable = [own for own in by_app if _is_notable(window, own)]
    return [finding for group in grouped(notable, main_cause).values() if (finding := _starved(window, group))]


def _is_notable(window: Window, own: Sequence[Span]) -> bool:
    """One poll may be all that there is, and it cannot show for how long."""
    least_ms = LONG_MS if not own[-1].is_open else SCHEDULING_MS if window.known.all_asks else 0
    return causes.length_ms(own) >= least_ms


def _starved(window: Window, group: list[list[Span]]) -> Finding | None:
    """The longest comes first."""
    own, everyone = group[0], [span for spans in group for span in spans]
    cause, app, length_ms = main_cause(own)[0], own[0].app, causes.length_ms(own)
    sample = causes.at_its_worst([span for span in everyone if span.cause == cause], app)[1]
    if sample is None:
        return None
    asks = observations.APP_POLLED, debug_facts.ASK_INTRODUCED, rm_facts.ASKS_CHANGED
    event = window.latest_of(app, *asks, until_ms=sample.asked_ms) or next(
        iter(sample.answer.cited), own[0].stretch.event
    )
    if event is None:
        return None
    who = app if len(group) == 1 else count(len(group), "running application")
    if length_ms < 1000:
        opening = f"{who} {'is' if len(group) == 1 else 'are'} starved at the end ({cause})"
    else:
        opening = f"{who} starved for {'up to ' * (len(group) > 1)}{duration(length_ms)}{with_causes(own, group)}"
    which = "it" if len(group) == 1 else app
    summary = sentence(f"{opening}. At {window.clock(sample.asked_ms)}, {which} {sample.answer.clause}")
    first = event._replace(ms=min(span.start_ms for span in everyone))
    finding = Finding("starved", first, app, summary, max(span.end_ms for span in everyone), len(group), cited=[event])
    finding.apps, finding.lost_ms = [spans[0].app for spans in group], causes.length_ms(everyone)
    if length_ms >= 1000 and (still := sum(spans[-1].is_open for spans in group)):
        finding.details.append(f"{'It was' if len(group) == 1 else f'{still:,} were'} still starved at the end.")
    add_causes(window, finding, app, sample, everyone)
    return finding
