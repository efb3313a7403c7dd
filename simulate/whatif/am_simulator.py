"""An AM that follows its plan. Like a node, it calls the RM only when there is something to say or to collect."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from clew.core.state.entities import ANYWHERE, Container, Size
from clew.core.state.sizes import size_fields, stated_size
from clew.events import commands
from clew.events.rm_facts import BlacklistChanged
from clew.simulate.whatif.nm_simulator import NMSimulator
from clew.simulate.whatif.simulated_rm import SimulatedRM
from clew.simulate.whatif.variation import AMVariation
from clew.simulate.workload.model import TAKEN_AWAY, Ending, Plan, RelativeTime, Task, TaskKind

_HUNGER = 10_000
"""How many more containers a hungry AM asks for."""


class AMSimulator:
    def __init__(self, rm: SimulatedRM, nodes: NMSimulator, name: str, plan: Plan, variation: AMVariation) -> None:
        self._rm, self._nodes, self._name, self.plan = rm, nodes, name, plan
        self._variation, self._calls = variation, plan.calls.shifted(variation.phase)
        self._hunger: Task | None = None
        self.is_over = False
        self.am_container: Container | None = None
        kinds = sorted({task.kind for _, tasks in plan.asks for task in tasks})
        kinds += [plan.hunger[1].kind] if plan.hunger and plan.hunger[1].kind not in kinds else []
        # Asks at one priority have to be alike, so each kind gets its own, in the same order.
        self._priorities = {kind: priority for priority, kind in enumerate(kinds, 1)}
        self._waiting = defaultdict[int, deque[Task]](deque)
        self._tasks: dict[str, Task] = {}
        self._counts = {"granted": 0, "done": 0}
        self._deferred = defaultdict[tuple[str, int], list[tuple[int, Callable[[], None]]]](list)
        self._registered_ms = 0
        self._call_due_ms: int | None = None
        self._changed: dict[TaskKind, None] = {}
        self._request: commands.AmAllocate = {"app": name}

    def begin(self, am_container: Container | None) -> None:
        """It has its container, or as an unmanaged AM needs none."""
        self.am_container, plan = am_container, self.plan
        if plan.launch_delay_ms is not None:
            self._later(plan.launch_delay_ms, self._launch)
        if plan.silence_ms is not None and am_container:
            self._later(plan.silence_ms, partial(self._exit, 1))

    def resume(self, am_container: Container | None, notice_asks: Callable[[], None]) -> None:
        """Takes the containers that it had when the workload began. Its plan goes on from that time."""
        self.am_container = am_container
        if am_container:
            self._rm.send(commands.AM_LAUNCH, {"app": self._name})
            self._nodes.start(am_container.node or "", am_container.id)
        self._rm.send(commands.AM_REGISTER, {"app": self._name})
        held = defaultdict[TaskKind, defaultdict[str, list[Task]]](lambda: defaultdict(list))
        for task in (task for _, tasks in self.plan.asks for task in tasks if task.held_on):
            held[task.kind][task.held_on or ""].append(task)
        placed: list[tuple[str, str]] = []
        for kind, by_node in held.items():
            self._ask_now(kind, [task for tasks in by_node.values() for task in tasks])
            notice_asks()
            for node, tasks in by_node.items():
                placed += self._ask_now(kind, tasks)
                while self._waiting[self._priorities[kind]] and self._nodes.offer(node, kind.size):
                    pass
            placed += self._ask_now(kind, [])
        for container, node in placed:
            self._rm.at(0, self._act, partial(self._start, container, node))
        self._rm.at(0, self._act, partial(self._follow_plan, set(self._tasks.values())))

    def _ask_now(self, kind: TaskKind, tasks: list[Task]) -> list[tuple[str, str]]:
        """In place of what it asked for before. Gives the containers since its last call, with their nodes."""
        self._waiting[self._priorities[kind]] = deque(tasks)
        reply = self._rm.send(commands.AM_ALLOCATE, {"app": self._name, "ask": list(self._asks(kind))})
        return [(granted["container"], granted["node"]) for granted in reply.get("allocated", ())]

    def granted(self, container: Container) -> None:
        if waiting := self._waiting.get(container.priority or 0):
            self._tasks[container.id] = waiting.popleft()
            self._count("granted")
        elif self._hunger and container.priority == self._priorities[self._hunger.kind]:
            self._tasks[container.id] = self._hunger
        self.call_soon()

    def ended(self, container: Container) -> None:
        task = self._tasks.pop(container.id, None)
        if task and task is self._hunger:
            self._ask_for_more(task)
        elif task and container.cause in TAKEN_AWAY:
            self._counts["granted"] -= 1
            if task.retry_ms is not None:
                self._later(task.retry_ms, partial(self._ask, [task.retry or task]))
        elif task and task.awaited:
            self._count("done")

    def call_soon(self) -> None:
        if self._rm.now >= self._rm.opening_ms:
            now = self._rm.now - self._registered_ms
            self._call_at(self._registered_ms + self._calls.at_or_after(now))

    def _later(self, delay_ms: int, action: Callable[[], None]) -> None:
        self._rm.at(max(self._rm.now, self._rm.opening_ms) + delay_ms, self._act, action)

    def _act(self, action: Callable[[], None]) -> None:
        if not self.is_over:
            action()

    def _on(self, when: RelativeTime, action: Callable[[], None]) -> None:
        if self._counts[when.after] >= when.number:
            self._later(when.delay_ms, action)
        else:
            self._deferred[when.after, when.number].append((when.delay_ms, action))

    def _count(self, what: str) -> None:
        self._counts[what] += 1
        for delay_ms, action in self._deferred.pop((what, self._counts[what]), ()):
            self._later(delay_ms, action)

    def _launch(self) -> None:
        if self.am_container and self.plan.launch_fails:
            self._rm.send(commands.AM_LAUNCH, {"app": self._name, "error": "as it did in the recorded workload"})
        elif self.am_container:
            self._rm.send(commands.AM_LAUNCH, {"app": self._name})
            self._nodes.start(self.am_container.node or "", self.am_container.id)
        if self.plan.register_delay_ms is not None:
            self._later(self.plan.register_delay_ms, self._register)

    def _register(self) -> None:
        self._rm.send(commands.AM_REGISTER, {"app": self._name})
        self._follow_plan(set())

    def _follow_plan(self, placed: set[Task]) -> None:
        self._registered_ms = self._rm.now
        for when, tasks in self.plan.asks:
            if wanted := [task for task in tasks if task not in placed]:
                late_ms = int(self._variation.lateness * min(task.slack_ms for task in wanted))
                self._on(when._replace(delay_ms=when.delay_ms + late_ms), partial(self._ask, wanted))
        if self._variation.is_hungry and self.plan.hunger:
            self._on(self.plan.hunger[0], partial(self._ask_for_more, self.plan.hunger[1]))
        for when, task in self.plan.withdrawals:
            self._on(when, partial(self._withdraw, task))
        for when, change in self.plan.blacklists:
            self._on(when, partial(self._blacklist, change))
        if ending := self.plan.ending:
            self._on(ending.when, lambda: self._on(RelativeTime("done", ending.done, 0), partial(self._end, ending)))

    def _end(self, ending: Ending) -> None:
        if ending.status:
            self._rm.send(commands.AM_FINISH, {"app": self._name, "status": ending.status})
        self._later(ending.exit_delay_ms, partial(self._exit, ending.exit_status))

    def _exit(self, exit_status: int) -> None:
        if self.am_container:
            if self.plan.launch_delay_ms is None:  # A node can report the end only of what it has started.
                self._nodes.start(self.am_container.node or "", self.am_container.id)
            self._nodes.exit(self.am_container.node or "", self.am_container.id, exit_status)

    def _ask(self, tasks: list[Task]) -> None:
        for task in tasks:
            self._waiting[self._priorities[task.kind]].append(task)
            self._changed[task.kind] = None
        self._call_at(self._rm.now)

    def _ask_for_more(self, task: Task) -> None:
        self._hunger, self._changed[task.kind] = task, None
        self._call_at(self._rm.now)

    def _withdraw(self, task: Task) -> None:
        with suppress(ValueError):
            self._waiting[self._priorities[task.kind]].remove(task)
            self._changed[task.kind] = None
            self._call_at(self._rm.now)

    def _blacklist(self, change: BlacklistChanged) -> None:
        if change["added"]:
            self._request.setdefault("blacklist", []).extend(change["added"])
        if change["removed"]:
            self._request.setdefault("unblacklist", []).extend(change["removed"])
        self._call_at(self._rm.now)

    def _resize(self, change: commands.ResizeRequest) -> None:
        if change["container"] in self._tasks:
            self._request.setdefault("resize", []).append(change)
            self._call_at(self._rm.now)

    def _release(self, container: str) -> None:
        self._request.setdefault("release", []).append(container)
        self._call_at(self._rm.now)

    def _call_at(self, ms: int) -> None:
        if self._call_due_ms is None or ms < self._call_due_ms:
            self._call_due_ms = ms
            self._rm.at(ms, self._act, self._call)

    def _call(self) -> None:
        if self._call_due_ms != self._rm.now:
            return
        request, self._request = self._request, {"app": self._name}
        if self._changed:
            request["ask"] = [ask for kind in self._changed for ask in self._asks(kind)]
        self._call_due_ms, self._changed = None, {}
        reply = self._rm.send(commands.AM_ALLOCATE, request)
        for granted in reply.get("allocated", ()):
            self._start(granted["container"], granted["node"])
        for changed in reply.get("resized", ()):
            self._confirm(changed["container"], stated_size(changed))

    def _asks(self, kind: TaskKind) -> Iterator[commands.Ask]:
        priority = self._priorities[kind]
        count = len(self._waiting[priority]) + (_HUNGER if self._hunger and self._hunger.kind == kind else 0)
        for place, relax in kind.places:
            ask: commands.Ask = size_fields(kind.size, priority=priority, count=count) | {"relax": relax}
            yield {**ask, "partition": kind.partition} if place == ANYWHERE else {**ask, "location": place}

    def _start(self, container: str, node: str) -> None:
        task = self._tasks.get(container)
        if task is None:
            self._release(container)
            return
        if task.starts:
            self._nodes.start(node, container)
        for delay_ms, size in task.resizes:
            change: commands.ResizeRequest = size_fields(size, container=container)
            self._later(delay_ms, partial(self._resize, change))
        if task.released and task.length_ms is not None:
            self._later(task.length_ms, lambda: self._release(container) if container in self._tasks else None)
        if (exit_ms := task.exit_ms if task.released else task.length_ms) is not None:
            self._rm.at(self._rm.now + exit_ms, self._nodes.exit, node, container)

    def _confirm(self, container: str, size: Size) -> None:
        cluster = self._rm.cluster
        if container in cluster.rm.timers[commands.TIMER_TOKENS].watched:
            self._nodes.grow(cluster.containers[container].node or "", container, size)
