"""The causes of waits over time. `why` of an application or a queue, the report and the page all read these spans."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise
from typing import Literal, NamedTuple

from clew.explain.moment import Moment
from clew.explain.why.asks import SCHEDULING_MS
from clew.explain.why.timeline.answers import UNNAMED
from clew.explain.why.timeline.sampling import BRIEF_MS, MOST_WORK, Sample, sample
from clew.explain.why.timeline.stages import Stage, Stretch

Phase = Literal["waiting", "starved", "running", "lost"]

USUAL_START_MS = 30_000
"""To launch an AM and hear from it takes seconds even when all is well."""

_LAUNCHING = "launch", "registration"
_BEFORE_ACTIVATION = "am-limit", "user-am-limit", "parallel-limit"


class Span(NamedTuple):
    """A time for which one cause held. Only the last of an open stretch can be of no length."""

    stretch: Stretch
    start_ms: int
    end_ms: int
    cause: str
    samples: Sequence[Sample] = ()  # The answers that gave this cause.
    is_followed: bool = False  # By another span of its stretch.

    @property
    def app(self) -> str:
        return self.stretch.app

    @property
    def length_ms(self) -> int:
        return self.end_ms - self.start_ms

    @property
    def phase(self) -> Phase:
        if self.stretch.stage != "running":
            return "waiting"
        return "running" if self.cause in UNNAMED else "starved"

    @property
    def is_open(self) -> bool:
        return self.stretch.is_open and self.end_ms == self.stretch.end_ms and not self.is_followed

    @property
    def is_delay(self) -> bool:
        """Whether it waited or starved, beyond the seconds that any start takes."""
        if self.cause == "launch-pending":
            return self.length_ms >= USUAL_START_MS
        if self.cause == "unknown" and self.phase == "waiting":
            return self.stretch.end_ms - self.stretch.start_ms >= BRIEF_MS or self.is_open
        return self.cause not in UNNAMED

    @property
    def is_unexamined(self) -> bool:
        """The events might tell its cause, but there was too much to look into."""
        return self.cause == "unknown" and self.stretch.is_seen and not self.samples

    @property
    def typical(self) -> Sample | None:
        """The answer that stood for longest."""
        return max(reversed(self.samples), key=lambda one: one.to_ms - one.from_ms, default=None)

    @property
    def detail(self) -> str | None:
        """A clause with the figures."""
        if not self.stretch.is_seen:
            return "the log does not cover that time" if self.cause == "unknown" else None
        is_usual_start = self.cause == "launch-pending" and self.phase == "waiting" and not self.is_delay
        if is_usual_start or (self.stretch.stage in _LAUNCHING and not self.samples):
            return "its AM had a container, and had yet to register"
        if self.is_unexamined:
            return "there was too much to look into"
        if self.cause == "none" or (typical := self.typical) is None:
            return None
        is_held = self.cause == "unknown" and self.phase == "waiting"  # One that runs may lack nothing.
        suspects = [one["cause"] for one in typical.answer.suspects[:1] if is_held]
        return typical.answer.clause + "".join(f" (likeliest: {cause})" for cause in suspects if cause != "none")

    @property
    def longest_step_ms(self) -> int:
        """The longest time in it at which nobody looked, so the longest for which another cause could have held."""
        times = [self.start_ms, *(ms for one in self.samples for ms in (one.from_ms, one.to_ms)), self.end_ms]
        return max(end_ms - start_ms for start_ms, end_ms in zip(times[::2], times[1::2], strict=True))

    def weighted_samples(self) -> list[tuple[Sample, int]]:
        """Each with the length of the part of the span that is nearest to it."""
        times = pairwise([self.start_ms, *_halfways(self.samples), self.end_ms])
        return [(one, end_ms - start_ms) for one, (start_ms, end_ms) in zip(self.samples, times, strict=False)]


def spans(moment: Moment, stretches: Sequence[Stretch], most_work: int = MOST_WORK) -> list[Span]:
    """They cover the stretches, in the same order."""
    asked = [one for one in stretches if one.is_seen and _given_cause(one) is None]
    asked.sort(key=lambda one: (one.stage == "running", one.start_ms - one.end_ms))  # The work may not reach all.
    samples = dict(zip(map(id, asked), sample(moment, asked, most_work), strict=True))
    found: list[Span] = []
    for stretch in stretches:
        own = _divided(stretch, samples.get(id(stretch), []))
        if found and _is_wait_from_before_the_log(moment, found[-1], own[0]):
            found[-1] = found[-1]._replace(cause=own[0].cause)
        found += own
    return found


def totals(found: Iterable[Span]) -> dict[str, int]:
    """The milliseconds of each cause, most first. Of equals, one that is known comes first."""
    sums: dict[str, int] = {}
    for span in found:
        sums[span.cause] = sums.get(span.cause, 0) + span.length_ms
    return dict(sorted(sums.items(), key=lambda pair: (-pair[1], pair[0] in UNNAMED)))


def length_ms(found: Iterable[Span]) -> int:
    return sum(span.length_ms for span in found)


def telling(found: Sequence[Span]) -> Span:
    """The one to quote for them all."""
    return max(found, key=lambda span: (bool(span.samples), span.length_ms))


def at_its_worst(found: Sequence[Span], app: str | None = None) -> tuple[Span, Sample | None]:
    """An answer from when most of them waited at once, whose remedy should be enough for all.

    With `app`, it is one about that application.
    """
    starts, ends = sorted(span.start_ms for span in found), sorted(span.end_ms for span in found)

    def rank(pair: tuple[Span, Sample]) -> tuple[int, int, bool, int]:
        span, one = pair
        waiting = bisect_right(starts, one.asked_ms) - bisect_left(ends, one.asked_ms)
        return waiting, span.length_ms, span.end_ms - one.asked_ms >= BRIEF_MS or span.is_open, one.to_ms - one.from_ms

    asked = [(span, one) for span in found if app in (None, span.app) for one in span.samples]
    return max(asked, key=rank) if asked else (telling(found), None)


def _halfways(samples: Sequence[Sample]) -> list[int]:
    return [(before.to_ms + after.from_ms) // 2 for before, after in pairwise(samples)]


def _given_cause(stretch: Stretch) -> str | None:
    """One that the stage alone tells."""
    if stretch.stage in _LAUNCHING and stretch.end_ms - stretch.start_ms < USUAL_START_MS:
        return "launch-pending"
    return "none" if stretch.end_ms - stretch.start_ms < BRIEF_MS and not stretch.is_open else None


def _divided(stretch: Stretch, samples: Sequence[Sample]) -> list[Span]:
    if not samples:
        cause = "launch-pending" if stretch.stage in _LAUNCHING else _given_cause(stretch)
        return [Span(stretch, stretch.start_ms, stretch.end_ms, cause if cause and stretch.is_seen else "unknown")]
    times = pairwise([stretch.start_ms, *_halfways(samples), stretch.end_ms])
    found = _joined(Span(stretch, *time, one.answer.cause, [one]) for time, one in zip(times, samples, strict=True))
    *earlier, last = _without_flickers(_with_lulls_filled(found))
    return [*(span._replace(is_followed=True) for span in earlier), last]


def _joined(found: Iterable[Span]) -> list[Span]:
    groups = [list(group) for _, group in groupby(found, key=lambda span: span.cause)]
    return [
        group[0]._replace(end_ms=group[-1].end_ms, samples=[one for span in group for one in span.samples])
        for group in groups
    ]


def _with_lulls_filled(found: list[Span]) -> list[Span]:
    """After room comes free, or a wait begins, `why` lets some heartbeats pass before it names a cause again."""
    filled: list[Span] = []
    lull: list[Span] = []
    for span in found:
        if span.cause in UNNAMED:
            lull.append(span)
            continue
        is_between = filled[-1].cause == span.cause if filled else span.phase == "waiting"
        if is_between and sum(one.length_ms for one in lull) <= SCHEDULING_MS and _is_lull(lull):
            lull = [one._replace(cause=span.cause, samples=[]) for one in lull]
        filled += [*lull, span]
        lull = []
    return _joined(filled + lull)


def _is_lull(found: Sequence[Span]) -> bool:
    """A running application that is known to have had all that it asked for was not starved meanwhile."""
    return all(span.phase == "waiting" or span.cause == "unknown" for span in found)


def _without_flickers(found: list[Span]) -> list[Span]:
    """One incident spreads over many events, and the states among them say nothing. They go to the span before."""
    kept = [span for span in found if span.length_ms >= BRIEF_MS or span.is_open]
    kept = kept or [max(found, key=lambda span: span.length_ms)]
    times = pairwise([found[0].start_ms, *(span.start_ms for span in kept[1:]), found[-1].end_ms])
    return _joined(span._replace(start_ms=start, end_ms=end) for span, (start, end) in zip(kept, times, strict=True))


def _is_wait_from_before_the_log(moment: Moment, earlier: Span, first_seen: Span) -> bool:
    """An attempt is activated once, so one that is not yet has been held back by such a limit all along."""
    stages: tuple[Stage, Stage] = earlier.stretch.stage, first_seen.stretch.stage
    meets = earlier.app == first_seen.app and earlier.end_ms == first_seen.start_ms == moment.extent[0]
    return meets and stages == ("container", "container") and first_seen.cause in _BEFORE_ACTIVATION
