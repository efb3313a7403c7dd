"""Carries out what the scheduler decides, at a node's heartbeat and at its own timers."""

from clew.core.rm import attempts, container_updates, containers
from clew.core.rm.dispatcher import Dispatcher, Reply
from clew.core.scheduler.protocol import Allocate, Reserve, Unreserve
from clew.core.scheduler.registry import scheduler_of
from clew.core.scheduler.usage import host_of
from clew.core.state.entities import Node
from clew.core.state.sizes import size_fields
from clew.events import facts, rm_facts


def fill(dispatcher: Dispatcher, node: Node) -> None:
    if dispatcher.ms <= dispatcher.cluster.rm.scheduler.paused_until:
        return
    for decision in scheduler_of(dispatcher.cluster).schedule(dispatcher, node):
        if isinstance(decision, Unreserve):
            containers.unreserve(dispatcher, decision.container)
        else:
            _grant(dispatcher, node, decision)


def run_timer(dispatcher: Dispatcher, timer: str) -> Reply:
    for decision in scheduler_of(dispatcher.cluster).on_timer(dispatcher, timer):
        if isinstance(decision, Unreserve):
            containers.unreserve(dispatcher, decision.container)
        else:
            attempts.end_container(dispatcher, dispatcher.cluster.containers[decision.container], containers.PREEMPTION)
    return {}


def _grant(dispatcher: Dispatcher, node: Node, grant: Allocate | Reserve) -> None:
    attempt = dispatcher.cluster.rm.scheduler.attempts[grant.app.id]
    demand, reservation = grant.app.demands[grant.key], grant.reservation if isinstance(grant, Allocate) else None
    new_id, increased = reservation or f"{attempt.id_stem}{attempt.last_container + 1:06}", demand.container
    fields: facts.ContainerFields = {}
    if not reservation:
        fields = size_fields(grant.size, node=node.id) | {"priority": demand.priority}
        if node.partition:
            fields["partition"] = node.partition
    if isinstance(grant, Reserve):
        if increased:
            fields["stands_in_for"] = increased
        dispatcher.emit(facts.CONTAINER_STATE, new_id, containers.transition("NEW", "RESERVED", fields))
        return
    data = containers.transition("RESERVED" if reservation else "NEW", "START", fields)
    if increased:
        data["stands_in_for"] = increased
    if grant.locality != "any":
        locations = [host_of(node.id), node.rack or ""] if grant.locality == "node" else [node.rack or ""]
        dispatcher.emit(rm_facts.ASK_SERVED_LOCALLY, new_id, {"key": grant.key, "locations": locations})
    dispatcher.emit(facts.CONTAINER_STATE, new_id, data)
    if increased:
        container_updates.note_grant(dispatcher, increased)
    elif attempt.awaits_am:
        dispatcher.later(attempts.take_am_container, dispatcher.cluster.attempts[attempt.id])
