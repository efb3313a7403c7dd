"""Fills a node that has just sent a heartbeat."""

from clew.core.rm import attempts, container_updates, containers
from clew.core.rm.dispatcher import Dispatcher
from clew.core.scheduler.capacity.assignment import Search
from clew.core.scheduler.capacity.container_allocator import RENEWED, Proposal, host_of, size_of
from clew.core.scheduler.capacity.context import Frame, frame_of
from clew.core.scheduler.resource_requests import key_of
from clew.core.scheduler.state import ANYWHERE
from clew.core.state.cluster import ROOT
from clew.core.state.entities import Node
from clew.events.shapes import Data


def fill(dispatcher: Dispatcher, node: Node) -> None:
    """A reserved node serves its reservation and nothing else."""
    cluster = dispatcher.cluster
    if dispatcher.ms <= cluster.rm.scheduler.paused_until:
        return
    if node.reservation:
        _serve_reservation(dispatcher, node, node.reservation)
        return
    for page in cluster.queues[ROOT].usage.values():
        if page.pending_mb or page.pending_vcores:
            _hand_out(dispatcher, frame_of(cluster), node)
            return


def _hand_out(dispatcher: Dispatcher, frame: Frame, node: Node) -> None:
    """A proposal counts towards the limits of a heartbeat even if it fails the last check."""
    config, proposals, off_switch = frame.config, 0, 0
    while found := _search(dispatcher, frame, node):
        search, proposal = found
        admitted = node.state == "RUNNING" and _fits(search, proposal) and search.admits(proposal)
        if admitted:
            _commit(dispatcher, node, proposal)
        proposals, off_switch = proposals + 1, off_switch + (proposal.locality == "any")
        if not proposal.fits or off_switch >= config.max_offswitch_assignments or not config.multiple_assignments:
            return
        if proposals >= config.max_assignments and (config.max_assignments != -1 or not admitted):
            return


def _fits(search: Search, proposal: Proposal) -> bool:
    return not proposal.fits or search.frame.calculator.fits(proposal.size, search.free)


def _search(dispatcher: Dispatcher, frame: Frame, node: Node) -> tuple[Search, Proposal] | None:
    """A node of a non-exclusive partition that nobody asks for is lent to those who ask for the default one."""
    for borrowing in (False,) if dispatcher.cluster.partitions.get(node.partition, True) else (False, True):
        search = Search(dispatcher.cluster, frame, node, borrowing)
        if not frame.calculator.fits(frame.calculator.step, search.free):
            return None
        proposal = search.run()
        _note(dispatcher, search)
        if proposal:
            return search, proposal
    return None


def _note(dispatcher: Dispatcher, search: Search) -> None:
    if notes := search.notes():
        dispatcher.emit("scheduler.searched", search.node.id, notes)


def _serve_reservation(dispatcher: Dispatcher, node: Node, reservation_id: str) -> None:
    cluster, frame = dispatcher.cluster, frame_of(dispatcher.cluster)
    reservation = cluster.containers[reservation_id]
    app, key, size = cluster.apps[reservation.app], key_of(reservation), size_of(reservation)
    claim = cluster.rm.scheduler.claims[app.id]
    if key not in claim.keys or (reservation.stands_in_for and claim.demands[key].asks[ANYWHERE].size != size):
        containers.unreserve(dispatcher, reservation_id)
        return
    search = Search(cluster, frame, node)
    proposal = search.to_demand(app, claim, frame.config.queues[app.queue or ROOT], key, reserving=True)
    if not isinstance(proposal, Proposal) or node.state != "RUNNING":
        _note(dispatcher, search)
    elif proposal.fits and frame.calculator.fits(size, search.free):
        _note(dispatcher, search)
        _allocate(dispatcher, node, proposal, reservation_id, {"old": "RESERVED"})
    else:
        search.tally(app, claim, key)[RENEWED] += 1
        _note(dispatcher, search)


def _commit(dispatcher: Dispatcher, node: Node, proposal: Proposal) -> None:
    claim = dispatcher.cluster.rm.scheduler.claims[proposal.app.id]
    new_id = f"{claim.id_stem}{claim.last_container + 1:06}"
    data: Data = {"old": "NEW", "node": node.id, "memory_mb": proposal.size[0], "vcores": proposal.size[1]}
    data["priority"] = claim.demands[proposal.key].priority
    if node.partition:
        data["partition"] = node.partition
    if proposal.instead_of:
        containers.unreserve(dispatcher, proposal.instead_of)
    if proposal.fits:
        _allocate(dispatcher, node, proposal, new_id, data)
        return
    if increased := claim.demands[proposal.key].container:
        data["stands_in_for"] = increased
    dispatcher.emit("container.state", new_id, data | {"new": "RESERVED", "trigger": "RESERVED"})


def _allocate(dispatcher: Dispatcher, node: Node, proposal: Proposal, new_id: str, data: Data) -> None:
    claim = dispatcher.cluster.rm.scheduler.claims[proposal.app.id]
    increased = claim.demands[proposal.key].container
    if proposal.locality != "any":
        locations = [host_of(node.id), node.rack] if proposal.locality == "node" else [node.rack]
        dispatcher.emit("ask.served_locally", new_id, {"key": proposal.key, "locations": locations})
    data["new"], data["trigger"] = "ALLOCATED", "START"
    if increased:
        data["stands_in_for"] = increased
    dispatcher.emit("container.state", new_id, data)
    if increased:
        container_updates.note_grant(dispatcher, increased)
    elif claim.awaits_master:
        dispatcher.later(attempts.take_master, dispatcher.cluster.attempts[claim.attempt])
