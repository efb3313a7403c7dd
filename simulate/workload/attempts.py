"""What one attempt asked for and was granted."""

from collections import defaultdict, deque
from dataclasses import dataclass, field

from clew.core.state.entities import ANYWHERE, App, Attempt, Container, Demand, Size
from clew.events.rm_facts import BlacklistChanged
from clew.simulate.workload.model import TaskKind

MOST_ASKED = 100_000
"""Of one ask. An AM that wants all it can get may name any count."""

Line = tuple[int, Size | None]
"""A priority, and for a real RM's asks the size, since its containers do not show their priority."""

AM_LINE: Line = (0, None)


@dataclass(slots=True)
class Work:
    """One container's worth of demand. An INFO log does not show its ask, and only a granted one has a container."""

    kind: TaskKind | None = None
    asked: int | None = None
    container: Container | None = None
    granted: int = 0
    acquired: int | None = None
    ran: bool = False
    freed: int | None = None
    size: Size | None = None
    resizes: tuple[tuple[int, Size], ...] = ()
    node: str | None = None
    beats: tuple[int, ...] = ()  # Its node's heartbeats that it shows, for as long as no line has named the node.
    held_on: str | None = None  # Its node, if it ran when the period began.
    slack_ms: int = 0  # How much later than `asked` the ask may have come.


@dataclass
class AttemptHistory:
    """One attempt. `reached` has the time at which it first got to each step."""

    attempt: Attempt
    first_ms: int
    reached: dict[str, int] = field(default_factory=dict)
    calls: list[int] = field(default_factory=list)
    work: list[Work] = field(default_factory=list)
    waiting: defaultdict[Line, deque[Work]] = field(default_factory=lambda: defaultdict(deque))
    reserved: list[int] = field(default_factory=list)
    withdrawn: list[tuple[int, Work]] = field(default_factory=list)
    blacklists: list[tuple[int, BlacklistChanged]] = field(default_factory=list)
    blacklist: set[str] = field(default_factory=set)
    asks_seen_ms: int | None = None  # When its asks were last known.
    state_at_start: str | None = None  # If it was there when the period began.

    def set_asks(self, line: Line, demand: Demand | None, ms: int) -> None:
        """An ask replaces the count, so the difference is new demand, or demand that is taken back."""
        ask, waiting = demand.asks.get(ANYWHERE) if demand else None, self.waiting[line]
        count = min(max(ask.count, 0), MOST_ASKED) if ask else 0
        while len(waiting) > count:
            self.withdrawn.append((ms, waiting.pop()))
        if demand and ask:
            places = tuple((place, one.relax) for place, one in demand.asks.items() if one.count > 0)
            kind = TaskKind(line[0], ask.size, demand.partition, places)
            waiting.extend(Work(asked=ms) for _ in range(count - len(waiting)))
            for work in waiting:
                work.kind = kind

    def observe_asks(self, app: App, ms: int, increases: set[Size]) -> None:
        """As a poll or a DEBUG log has them. Real AMs ask at priority 0 too, which here is the AM's own.

        The increase of a container is listed as an ask for the difference, and is replayed as a resize instead.
        """
        demands: dict[Line, Demand] = {
            (demand.priority + 1, ask.size): demand
            for demand in app.demands.values()
            if (ask := demand.asks.get(ANYWHERE)) and 0 not in ask.size[:2] and ask.size not in increases
        }
        for line in dict.fromkeys([*self.waiting, *demands]):
            self.set_asks(line, demands.get(line), ms)
        self.observe_blacklist(app, ms)
        self.asks_seen_ms = ms

    def observe_blacklist(self, app: App, ms: int) -> None:
        if (places := set(app.blacklist)) != self.blacklist:
            change = BlacklistChanged(added=sorted(places - self.blacklist), removed=sorted(self.blacklist - places))
            self.blacklists.append((ms, change))
            self.blacklist = places

    def match_observed_ask(self, work: Work, memory_mb: int) -> None:
        """A grant uses up the first ask of its size. One that a poll lists late had seemed to be taken back."""
        if work.granted < (self.asks_seen_ms or 0):
            for index, (ms, ask) in enumerate(self.withdrawn):
                if ms >= work.granted and ask.kind and ask.kind.size[0] == memory_mb:
                    work.kind, work.asked = ask.kind, ask.asked
                    del self.withdrawn[index]
                    break
            return
        lines = [line for line, waiting in self.waiting.items() if waiting and line[1] and line[1][0] == memory_mb]
        if lines:
            ask = self.waiting[min(lines)].popleft()
            work.kind, work.asked = ask.kind, ask.asked
