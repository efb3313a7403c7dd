"""Fills a node that has just sent a heartbeat."""

from clew.core.entities import Node
from clew.core.rm import attempts, containers, resizing
from clew.core.rm.turn import Turn
from clew.core.scheduler.demand import key_of
from clew.core.scheduler.frame import Frame, frame_of
from clew.core.scheduler.offer import RENEWED, Proposal, host_of, size_of
from clew.core.scheduler.search import Search
from clew.core.scheduler.state import ANYWHERE
from clew.core.state import ROOT
from clew.events.shapes import Data


def fill(turn: Turn, node: Node) -> None:
    """A reserved node serves its reservation and nothing else."""
    cluster = turn.cluster
    if turn.ms <= cluster.rm.scheduler.paused_until:
        return
    if node.reservation:
        _serve_reservation(turn, node, node.reservation)
        return
    for page in cluster.queues[ROOT].usage.values():
        if page.pending_mb or page.pending_vcores:
            _hand_out(turn, frame_of(cluster), node)
            return


def _hand_out(turn: Turn, frame: Frame, node: Node) -> None:
    """A proposal counts towards the limits of a heartbeat even if it fails the last check."""
    config, proposals, off_switch = frame.config, 0, 0
    while found := _search(turn, frame, node):
        search, proposal = found
        admitted = node.state == "RUNNING" and _fits(search, proposal) and search.admits(proposal)
        if admitted:
            _commit(turn, node, proposal)
        proposals, off_switch = proposals + 1, off_switch + (proposal.locality == "any")
        if not proposal.fits or off_switch >= config.max_offswitch_assignments or not config.multiple_assignments:
            return
        if proposals >= config.max_assignments and (config.max_assignments != -1 or not admitted):
            return


def _fits(search: Search, proposal: Proposal) -> bool:
    return not proposal.fits or search.frame.calculator.fits(proposal.size, search.free)


def _search(turn: Turn, frame: Frame, node: Node) -> tuple[Search, Proposal] | None:
    """A node of a non-exclusive partition that nobody asks for is lent to those who ask for the default one."""
    for borrowing in (False,) if turn.cluster.partitions.get(node.partition, True) else (False, True):
        search = Search(turn.cluster, frame, node, borrowing)
        if not frame.calculator.fits(frame.calculator.step, search.free):
            return None
        proposal = search.run()
        _note(turn, search)
        if proposal:
            return search, proposal
    return None


def _note(turn: Turn, search: Search) -> None:
    if notes := search.notes():
        turn.emit("scheduler.searched", search.node.id, notes)


def _serve_reservation(turn: Turn, node: Node, reservation_id: str) -> None:
    cluster, frame = turn.cluster, frame_of(turn.cluster)
    reservation = cluster.containers[reservation_id]
    app, key, size = cluster.apps[reservation.app], key_of(reservation), size_of(reservation)
    claim = cluster.rm.scheduler.claims[app.id]
    if key not in claim.keys or (reservation.stands_in_for and claim.demands[key].asks[ANYWHERE].size != size):
        containers.unreserve(turn, reservation_id)
        return
    search = Search(cluster, frame, node)
    proposal = search.to_demand(app, claim, frame.config.queues[app.queue or ROOT], key, reserving=True)
    if not isinstance(proposal, Proposal) or node.state != "RUNNING":
        _note(turn, search)
    elif proposal.fits and frame.calculator.fits(size, search.free):
        _note(turn, search)
        _allocate(turn, node, proposal, reservation_id, {"old": "RESERVED"})
    else:
        search.tally(app, claim, key)[RENEWED] += 1
        _note(turn, search)


def _commit(turn: Turn, node: Node, proposal: Proposal) -> None:
    claim = turn.cluster.rm.scheduler.claims[proposal.app.id]
    new_id = f"{claim.id_stem}{claim.last_container + 1:06}"
    data: Data = {"old": "NEW", "node": node.id, "memory_mb": proposal.size[0], "vcores": proposal.size[1]}
    data["priority"] = claim.demands[proposal.key].priority
    if node.partition:
        data["partition"] = node.partition
    if proposal.instead_of:
        containers.unreserve(turn, proposal.instead_of)
    if proposal.fits:
        _allocate(turn, node, proposal, new_id, data)
        return
    if increased := claim.demands[proposal.key].container:
        data["stands_in_for"] = increased
    turn.emit("container.state", new_id, data | {"new": "RESERVED", "trigger": "RESERVED"})


def _allocate(turn: Turn, node: Node, proposal: Proposal, new_id: str, data: Data) -> None:
    claim = turn.cluster.rm.scheduler.claims[proposal.app.id]
    increased = claim.demands[proposal.key].container
    if proposal.locality != "any":
        locations = [host_of(node.id), node.rack] if proposal.locality == "node" else [node.rack]
        turn.emit("ask.served_locally", new_id, {"key": proposal.key, "locations": locations})
    data["new"], data["trigger"] = "ALLOCATED", "START"
    if increased:
        data["stands_in_for"] = increased
    turn.emit("container.state", new_id, data)
    if increased:
        resizing.note_grant(turn, increased)
    elif claim.awaits_master:
        turn.later(attempts.take_master, turn.cluster.attempts[claim.attempt])
