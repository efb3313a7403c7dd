"""Fills a node that has just sent a heartbeat."""

from collections.abc import Iterable, Iterator

from clew.core.scheduler.capacity.assignment import QueueSearch
from clew.core.scheduler.capacity.container_allocator import RENEWED, Proposal
from clew.core.scheduler.capacity.context import SchedulerContext, context_of
from clew.core.scheduler.protocol import Allocate, Emitter, Reserve, Unreserve
from clew.core.scheduler.state import key_of
from clew.core.scheduler.usage import size_of
from clew.core.state.cluster import ROOT
from clew.core.state.entities import ANYWHERE, Node
from clew.events import rm_facts


def schedule(dispatcher: Emitter, node: Node) -> Iterable[Allocate | Reserve | Unreserve]:
    """A reserved node serves its reservation and nothing else."""
    if node.reservation:
        return _serve_reservation(dispatcher, node, node.reservation)
    for usage in dispatcher.cluster.queues[ROOT].usage.values():
        if usage.pending_mb or usage.pending_vcores:
            return _hand_out(dispatcher, context_of(dispatcher.cluster), node)
    return ()


def _hand_out(dispatcher: Emitter, context: SchedulerContext, node: Node) -> Iterator[Allocate | Reserve | Unreserve]:
    """A proposal counts towards the limits of a heartbeat even if it fails the last check."""
    config, proposals, off_switch = context.config, 0, 0
    while found := _search(dispatcher, context, node):
        search, proposal = found
        has_room = not proposal.fits or context.calculator.fits(proposal.size, search.free)
        admitted = node.state == "RUNNING" and has_room and search.admits(proposal)
        if admitted:
            if proposal.instead_of:
                yield Unreserve(proposal.instead_of)
            wanted = proposal.app, proposal.key, proposal.size
            yield Allocate(*wanted, proposal.locality) if proposal.fits else Reserve(*wanted)
        proposals, off_switch = proposals + 1, off_switch + (proposal.locality == "any")
        if not proposal.fits or off_switch >= config.max_offswitch_assignments or not config.multiple_assignments:
            return
        if proposals >= config.max_assignments and (config.max_assignments != -1 or not admitted):
            return


def _search(dispatcher: Emitter, context: SchedulerContext, node: Node) -> tuple[QueueSearch, Proposal] | None:
    """A node of a non-exclusive partition that nobody asks for is lent to those who ask for the default one."""
    for borrowing in (False,) if dispatcher.cluster.partitions.get(node.partition, True) else (False, True):
        search = QueueSearch(dispatcher.cluster, context, node, borrowing)
        if not context.calculator.fits(context.calculator.step, search.free):
            return None
        proposal = search.run()
        _note(dispatcher, search)
        if proposal:
            return search, proposal
    return None


def _note(dispatcher: Emitter, search: QueueSearch) -> None:
    if notes := search.notes():
        dispatcher.emit(rm_facts.SCHEDULER_SEARCHED, search.node.id, notes)


def _serve_reservation(dispatcher: Emitter, node: Node, reservation_id: str) -> Iterator[Allocate | Unreserve]:
    cluster, context = dispatcher.cluster, context_of(dispatcher.cluster)
    reservation = cluster.containers[reservation_id]
    app, key, size = cluster.apps[reservation.app], key_of(reservation), size_of(reservation)
    attempt = cluster.rm.scheduler.attempts[app.id]
    if key not in attempt.keys or (reservation.stands_in_for and app.demands[key].asks[ANYWHERE].size != size):
        yield Unreserve(reservation_id)
        return
    search = QueueSearch(cluster, context, node)
    proposal = search.to_demand(app, attempt, key, reserving=True)
    if not isinstance(proposal, Proposal) or node.state != "RUNNING":
        _note(dispatcher, search)
    elif proposal.fits and context.calculator.fits(size, search.free):
        _note(dispatcher, search)
        yield Allocate(app, key, size, proposal.locality, reservation_id)
    else:
        search.counts(app, attempt, key)[RENEWED] += 1
        _note(dispatcher, search)
