"""The span of time that a report covers, and the events that its findings are made of, fetched in one pass."""

from collections.abc import Sequence
from functools import cached_property

from clew.core.state.cluster import Cluster
from clew.core.state.entities import App, Attempt, Container
from clew.events import facts, log_facts, rm_facts
from clew.events.definition import D, EventType
from clew.events.ids import host_and_port
from clew.events.shapes import AnyEvent, Event
from clew.events.times import utc_text
from clew.explain.grouping import grouped
from clew.explain.moment import Moment
from clew.replay.gaps import gaps
from clew.store.reader import Reader
from clew.store.search import Having

StateChange = Event[facts.AppState] | Event[facts.AttemptState]

# fmt: off
RM_EVENTS = (
    log_facts.RM_LAUNCHED, facts.RM_STARTED, log_facts.RM_ACTIVE, log_facts.RM_STANDBY, log_facts.RM_SIGNALLED,
    log_facts.RM_STOPPED, rm_facts.RM_CRASHED, log_facts.RM_PROBLEM, log_facts.RM_PAUSED, log_facts.RM_BACKLOG,
)
_OTHER_EVENTS = (
    facts.APP_STATE, facts.ATTEMPT_STATE, log_facts.ATTEMPT_LAUNCHED, log_facts.ATTEMPT_REGISTERED,
    facts.NODE_STATE, facts.NODE_REGISTERED, log_facts.NODE_REPORTED, facts.TOKEN_EXPIRED,
    log_facts.ASK_REFUSED, rm_facts.COMMAND_REFUSED, log_facts.OPERATION_DENIED,
    facts.LIVENESS_EXPIRED, log_facts.NODE_TURNED_AWAY, log_facts.ATTEMPT_BLACKLISTED,
)
# fmt: on
_FIRST_RANDOM_PORT = 32768


class Window(Moment):
    """The moment at the span's end. Its events reach back before its start, as the causes of what is in it do."""

    def __init__(self, reader: Reader, cluster: Cluster, from_ms: int, to_ms: int) -> None:
        super().__init__(reader, cluster, to_ms)
        self.from_ms, self.start = from_ms, utc_text(from_ms)
        self.timeline = self.find(*RM_EVENTS, *_OTHER_EVENTS, Having(facts.CONTAINER_STATE, "new", ["RESERVED"]))
        self.gaps = [gap for gap in gaps(reader) if gap.step <= cluster.step]
        self._by_type = grouped(self.timeline, lambda event: event.type)
        changes: list[StateChange] = [*self.every(facts.APP_STATE), *self.every(facts.ATTEMPT_STATE)]
        self.state_changes = grouped(changes, lambda event: event.subject or "")

    def every(self, kind: EventType[D]) -> list[Event[D]]:
        return self._by_type.get(kind, [])

    def within(self, kind: EventType[D]) -> list[Event[D]]:
        return [event for event in self.every(kind) if event.ms >= self.from_ms]

    def before(self, event: AnyEvent) -> AnyEvent | None:
        """The event that precedes this one in the replay, whatever its type."""
        step = self.reader.step_of(event.seq) or 0
        return next(self.reader.events(step - 2, step - 1), None) if step > 1 else None

    def node_manager(self, node: str) -> tuple[str, int | None]:
        """The same for a NodeManager that came back on another port, and different for two that share a host.

        Its web port tells, being fixed. Without that, a port that the system chose at random says nothing.
        """
        host, port = host_and_port(node)
        own = self._web_ports.get(host, {})
        if node in own:
            return host, own[node]
        if port is not None and 0 < port < _FIRST_RANDOM_PORT:
            return host, port
        return host, min(own.values(), default=None)

    @cached_property
    def _web_ports(self) -> dict[str, dict[str, int]]:
        by_host: dict[str, dict[str, int]] = {}
        for event in self.every(facts.NODE_REGISTERED):
            if event.subject and "http_port" in event.data:
                by_host.setdefault(host_and_port(event.subject)[0], {})[event.subject] = event.data["http_port"]
        return by_host

    def span_of(self, events: Sequence[AnyEvent]) -> str:
        return self.span(events[0].ms, events[-1].ms)

    def span_of_ends(self, ended: Sequence[App | Container]) -> str:
        return self.span(ended_ms(ended[0]), ended_ms(ended[-1]))


def ended_ms(thing: App | Attempt | Container) -> int:
    return thing.ended or 0
