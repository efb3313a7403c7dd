"""When a NodeManager or an AM calls the RM: at the times on record, and at its usual pace in between."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from copy import copy
from itertools import pairwise

_SAME_CALL_MS = 50
_FEWEST_GAPS = 10


class Heartbeats:
    """A call on record is waited for if it is a period or so away, and for longer if the record `is_complete`.

    One that is not on record granted nothing, so none is filled in just before any of the real `grants`.
    """

    def __init__(
        self,
        known: Iterable[int],
        period_ms: int,
        silences: Sequence[tuple[int, int]] = (),
        is_complete: bool = False,
        grants: Sequence[int] = (),
    ) -> None:
        self.period_ms, self._silences, self._is_complete = period_ms, sorted(silences), is_complete
        self._tolerance = 5 if is_complete else 1.5
        self.shift_ms, self._grants = 0, grants
        self._known: list[int] = []
        for ms in sorted(known):
            if not self._known or ms - self._known[-1] > min(_SAME_CALL_MS, period_ms // 4):
                self._known.append(ms)
        self._known = self._known or [0]

    def shifted(self, share: float) -> "Heartbeats":
        """Each call comes this share of a period later."""
        moved = copy(self)
        moved.shift_ms = int(share * self.period_ms)
        return moved

    def at_or_after(self, ms: int) -> int:
        heartbeat = self._unsilenced(ms - self.shift_ms) + self.shift_ms
        for start, end in self._silences:
            if start < heartbeat < end:
                heartbeat = self._unsilenced(end - self.shift_ms) + self.shift_ms
        return heartbeat

    def recorded(self) -> list[int]:
        """The times on record, if those are all that there were."""
        return [ms + self.shift_ms for ms in self._known] if self._is_complete else []

    def is_doubtful(self, ms: int) -> bool:
        """Whether a call at this time would be a guess, which may take what a real one was about to grant."""
        ahead, own = bisect_left(self._grants, ms), bisect_left(self._known, ms)
        is_near = ahead < len(self._grants) and self._grants[ahead] - ms <= self.period_ms
        return is_near and not self.shift_ms and self._known[own : own + 1] != [ms]

    def lead_ms(self, ms: int) -> int:
        """How long before a call at this time the thing that it reports most likely happened."""
        index = bisect_right(self._known, ms - _SAME_CALL_MS)
        return min(self.period_ms, ms - self._known[index - 1] if index else self.period_ms) // 2

    def _unsilenced(self, ms: int) -> int:
        known, period = self._known, self.period_ms
        index = bisect_left(known, ms)
        if index == len(known):
            return ms + (known[-1] - ms) % period
        if known[index] - ms <= self._tolerance * period:
            return known[index]
        if index == 0:
            return ms + (known[0] - ms) % period
        start, gap = known[index - 1], known[index] - known[index - 1]
        parts = max(1, round(gap / period))
        part = ((ms - start) * parts + gap - 1) // gap
        return start + part * gap // parts


def usual_gap(series: Iterable[Sequence[int]], quantile: float, default_ms: int) -> int:
    """A low quantile suits a log, which shows only the calls that changed something."""
    gaps = sorted(gap for times in series for a, b in pairwise(times) if (gap := b - a) > _SAME_CALL_MS)
    return gaps[int(len(gaps) * quantile)] if len(gaps) >= _FEWEST_GAPS else default_ms
