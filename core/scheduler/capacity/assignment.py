"""One walk down the queues on behalf of one node, to the first application that can use it."""

from clew.core.config.capacity.model import QueueConfig
from clew.core.scheduler.capacity import limits, users
from clew.core.scheduler.capacity.container_allocator import ContainerAllocator, Proposal
from clew.core.scheduler.capacity.context import SchedulerContext
from clew.core.scheduler.capacity.ordering import fair_order, queue_rank
from clew.core.scheduler.capacity.state import LeafQueue
from clew.core.scheduler.resource_calculator import minus, plus
from clew.core.scheduler.usage import pending, reserved, size_of, used
from clew.core.state.cluster import ROOT, Cluster
from clew.core.state.entities import NOTHING, App, Node, Size
from clew.core.state.sizes import stored_size
from clew.events import rm_facts

Outcome = Proposal | Size | None
"""A size is room that a queue could not use because its next container is larger. Later siblings may not take it."""


class QueueSearch(ContainerAllocator):
    """Changes no state. What Hadoop's walk would have left behind is in `notes`."""

    def __init__(self, cluster: Cluster, context: SchedulerContext, node: Node, borrowing: bool = False) -> None:
        super().__init__(cluster, context, node, borrowing)
        self.state, self.partition = self.scheduler.capacity, node.partition
        self.leaf_limits: dict[str, Size] = {}
        self.sorted: list[str] = []
        self.considered: list[str] = []
        self.user_limit = NOTHING  # It matters only beside an `excess`.

    def run(self) -> Proposal | None:
        outcome = self._in_parent(self.context.config.queues[ROOT], self.context.total(self.wanted_partition))
        return outcome if isinstance(outcome, Proposal) else None

    def admits(self, proposal: Proposal) -> bool:
        """The last check, which sees the container's size: the walk only asks whether a limit is already reached."""
        context, partition, growth, excess = self.context, self.partition, proposal.size, self.excess
        if proposal.instead_of:
            freed = size_of(self.cluster.containers[proposal.instead_of])
            growth, held = minus(growth, freed), minus(plus(self.user_limit, excess), freed)
            if excess != NOTHING and context.calculator.compare(context.whole, held, self.user_limit) > 0:
                return False
        elif excess != NOTHING:
            return False
        path = proposal.app.queue
        while path:
            queue = self.cluster.queues[path]
            most = context.total(partition) if self.borrowing else context.maximum(path, partition)
            if not context.calculator.fits(plus(used(queue.usage, partition), growth), most):
                return False
            path = queue.parent
        return True

    def notes(self) -> rm_facts.SchedulerSearched:
        """The data of a `scheduler.searched` fact, with only what differs from the state."""
        notes: rm_facts.SchedulerSearched = {}
        if self.leaf_limits:
            notes["reach"] = {path: stored_size(limit) for path, limit in self.leaf_limits.items()}
            if self.borrowing:
                notes["borrowing"] = True
        if self.sorted:
            notes["sorted"] = self.sorted
        if self.considered:
            notes["considered"] = self.considered
        for app, counters in self.counters.items():
            known = self.scheduler.attempts[app].counters
            for key, (missed, declined, renewed) in counters.items():
                if (missed, declined, renewed) != known.get(key, (0, 0, 0)):
                    notes.setdefault("tallies", {}).setdefault(app, {})[key] = missed, declined, renewed
        return notes

    def _in_parent(self, queue: QueueConfig, inherited: Size) -> Outcome:
        context, usage = self.context, self.cluster.queues[queue.path].usage
        held, limit = used(usage, self.partition), limits.queue_limit(context, queue.path, self.partition, inherited)
        if not limits.queue_is_open(context, held, self._ceiling(limit), reserved(usage, "")):
            return None
        blocked = None
        for path in self._children(queue):
            child, child_used = context.config.queues[path], used(self.cluster.queues[path].usage, self.partition)
            passed_on = limits.child_limit(context, minus(limit, blocked) if blocked else limit, held, child_used)
            outcome = self._in_leaf(child, passed_on) if child.leaf else self._in_parent(child, passed_on)
            if isinstance(outcome, Proposal):
                return outcome
            if outcome is not None:
                blocked = plus(blocked or NOTHING, context.calculator.larger(context.whole, outcome, NOTHING))
        return blocked

    def _children(self, queue: QueueConfig) -> list[str]:
        """Those that ask for the partition and may use it, in the order in which they are served."""
        queues, wanted, config = self.cluster.queues, self.wanted_partition, self.context.config
        children = [
            path
            for path in self.state.children[queue.path]
            if wanted in (usage := queues[path].usage)
            and (usage[wanted].pending_mb or (config.dominant and usage[wanted].pending_vcores))
            and config.queues[path].can_access(wanted)
        ]
        if len(children) > 1:
            by_priority = queue.ordering_policy == "priority-utilization"
            children.sort(key=lambda path: queue_rank(self.cluster, self.context, path, self.partition, by_priority))
        return children

    def _ceiling(self, limit: Size) -> Size:
        return self.context.total(self.partition) if self.borrowing else limit

    def _in_leaf(self, queue: QueueConfig, inherited: Size) -> Outcome:
        context, leaf, attempts = self.context, self.state.leaves[queue.path], self.scheduler.attempts
        held = used(self.cluster.queues[queue.path].usage, self.partition)
        limit = self._ceiling(limits.queue_limit(context, queue.path, self.partition, inherited))
        self.queue_room = minus(limit, held)
        is_open = False
        for position, app_id in enumerate(self._apps(queue, leaf)):
            app, attempt = self.cluster.apps[app_id], attempts[app_id]
            if not is_open:
                own = reserved(app.usage, "")
                if not limits.queue_is_open(context, held, limit, own):
                    return None
                is_open = own == NOTHING
            if not position:
                self._note_current_limit(queue, leaf, inherited)
            if self.state.headroom_queue.get(app_id) != queue.path or app_id in self.state.headroom_used:
                self.considered.append(app_id)
            if (
                attempt.keys
                and pending(app.usage, self.wanted_partition) != NOTHING
                and self._user_may(queue, leaf, app)
            ):
                outcome = self.to_app(app, attempt)
                if outcome != "next app":
                    return outcome if isinstance(outcome, Proposal) else self.queue_room
        return None

    def _apps(self, queue: QueueConfig, leaf: LeafQueue) -> list[str]:
        if queue.ordering_policy != "fair":
            return leaf.active
        if leaf.unsorted:
            self.sorted.append(queue.path)
        return fair_order(self.cluster, queue)

    def _note_current_limit(self, queue: QueueConfig, leaf: LeafQueue, inherited: Size) -> None:
        limit = limits.current_limit(self.context, queue.path, inherited)
        if limit != leaf.current_limit or users.limit_key(self.partition, self.borrowing) not in leaf.counted:
            self.leaf_limits[queue.path] = limit

    def _user_may(self, queue: QueueConfig, leaf: LeafQueue, app: App) -> bool:
        """A user over the limit may still trade a reservation for a container."""
        user, compare, whole = app.user or "", self.context.calculator.compare, self.context.whole
        held, self.excess = users.held_by(leaf, user, self.partition), NOTHING
        if users.is_well_within_limit(self.context, leaf, queue, held, self.partition, self.borrowing):
            return True
        self.user_limit = users.user_limit(self.context, leaf, queue, user, self.partition, self.borrowing).limit
        if compare(whole, held, self.user_limit) <= 0:
            return True
        self.excess = minus(held, self.user_limit)
        unreserved = minus(users.held_by(leaf, user, ""), reserved(app.usage, ""))
        return self.context.config.continue_looking and compare(whole, unreserved, self.user_limit) <= 0
