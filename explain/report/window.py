"""The span of time that a report covers, and the events that its findings are made of, fetched in one pass."""

from collections.abc import Sequence
from functools import cached_property

from clew.core.state.cluster import Cluster
from clew.core.state.entities import App, Attempt, Container
from clew.events import facts, log_facts, rm_facts
from clew.events.definition import D, EventType
from clew.events.ids import app_of, host_and_port
from clew.events.shapes import AnyEvent, Event
from clew.events.text.times import utc_text
from clew.explain.grouping import grouped
from clew.explain.moment import Moment, Stored
from clew.explain.report.scope import EVERYONE, Scope
from clew.explain.why.timeline import stages
from clew.explain.why.timeline.queue_waits import is_under
from clew.explain.why.timeline.stages import Stretch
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

    def __init__(self, reader: Reader, cluster: Cluster, from_ms: int, to_ms: int, scope: Scope = EVERYONE) -> None:
        super().__init__(reader, cluster, to_ms)
        self.scope = scope
        self.from_ms, self.start = from_ms, utc_text(from_ms)
        self.timeline = self.find(*RM_EVENTS, *_OTHER_EVENTS, Having(facts.CONTAINER_STATE, "new", ["RESERVED"]))
        self.gaps = [gap for gap in gaps(reader) if gap.step <= cluster.step]
        self._by_type = grouped(self.timeline, lambda event: event.type)

    @cached_property
    def state_changes(self) -> dict[str, list[StateChange]]:
        changes: list[StateChange] = [*self.every(facts.APP_STATE), *self.every(facts.ATTEMPT_STATE)]
        return grouped(changes, lambda event: event.subject or "")

    def every(self, kind: EventType[D]) -> list[Event[D]]:
        return self._by_type.get(kind, [])

    def within(self, kind: EventType[D]) -> list[Event[D]]:
        return [event for event in self.every(kind) if event.ms >= self.from_ms and self.concerns(event.subject)]

    def select(self, kind: type[Stored], condition: str, *parameters: object) -> list[Stored]:
        """Those in the scope. `get` finds any."""
        return [row for row in super().select(kind, condition, *parameters) if self.concerns(row.id)]

    def concerns(self, subject: str | None) -> bool:
        """False only for what belongs to an application outside the scope."""
        return not self.scope or (app := app_of(subject or "")) is None or app in self.apps_in_scope

    @cached_property
    def apps_in_scope(self) -> set[str]:
        """With those that were in the queue until they were moved."""
        queue, user = self.scope
        apps = stages.with_queues(self, super().select(App, "?1 IS NULL OR user = ?1", user))
        moved = stages.moved_apps(self, apps) if queue else set()
        visits = stages.stretches(self, [app for app in apps if app.id in moved])
        places = [
            *((app.id, stages.path_of(self, app.queue)) for app in apps),
            *((one.app, one.queue) for one in visits),
        ]
        return {app for app, path in places if queue is None or is_under(path, queue)}

    @cached_property
    def stretches(self) -> list[Stretch]:
        """The stages of the applications that were alive in the span."""
        changes = (event for event in self.timeline if event.type in stages.CHANGES)
        found = stages.stretches(self, stages.apps_between(self, self.from_ms), changes)
        return [one for one in found if is_under(one.queue, self.scope.queue or "root")]

    def before(self, event: AnyEvent) -> AnyEvent | None:
        """The event that precedes this one in the replay, whatever its type."""
        step = self.reader.step_of(event.seq) or 0
        return next(self.reader.events(step - 2, step - 1), None) if step > 1 else None

    def seen_ms(self, event: AnyEvent) -> int:
        """From when `why` knows of it. What only a poll saw is dated as the RM says, which is before that poll."""
        return max(event.ms, (self.reader.event(event.seq) or event).ms)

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
