"""Why no node takes a container that the queues would allow."""

from clew.core.config.arithmetic import NOTHING, Size, add_up
from clew.core.scheduler.capacity.container_allocator import size_of
from clew.core.scheduler.capacity.context import Frame, reserved, used
from clew.core.scheduler.resource_calculator import left, minus, plus
from clew.core.state.entities import Container, Node
from clew.explain.moment import Moment
from clew.explain.why.answer import Answer, Holding
from clew.explain.why.asks import Ask, amount, needs, nodes_of, partition_name, reservations
from clew.explain.wording import count, listing


def free_on(node: Node) -> Size:
    return left(size_of(node), (node.usage.allocated_mb, node.usage.allocated_vcores))


def with_room(moment: Moment, frame: Frame, ask: Ask) -> list[Node]:
    """Whether or not they are reserved, or the ask would take them."""
    nodes, has_room = nodes_of(moment, ask.partition), frame.calculator.has_room
    return moment.once(
        ("room", ask.partition, ask.size),
        lambda: [node for node in nodes if node.state == "RUNNING" and has_room(free_on(node), ask.size)],
    )


def open_nodes(moment: Moment, frame: Frame, ask: Ask) -> list[Node]:
    """Those with room that the ask would take, and that no other application has reserved."""
    has_reserved = reserved(ask.app.usage, ask.partition) != NOTHING
    return moment.once(
        ("open", ask.partition, ask.size, ask.avoided, ask.only, has_reserved and ask.app.id),
        lambda: [
            node for node in with_room(moment, frame, ask) if ask.takes(node) and not _rival_on(moment, node, ask)
        ],
    )


def unplaced_rivals(moment: Moment, ask: Ask) -> list[Container]:
    """Other applications' reservations on nodes that the log does not name."""
    return [one for one in reservations(moment) if one.node is None and one.app != ask.app.id]


def placement(moment: Moment, frame: Frame, ask: Ask) -> Answer | None:
    if open_nodes(moment, frame, ask):
        return _reserved_room(moment, frame, ask)
    roomy = with_room(moment, frame, ask)
    if taken := [node for node in roomy if ask.takes(node)]:
        return _reserved_nodes(moment, frame, ask, taken)
    answer = _shunned(frame, ask, roomy) if roomy else _fragmented(moment, frame, ask)
    answer.holding = Holding("Applications in the cluster", "root", ask.partition)
    return _with_own_reservations(moment, ask, answer)


def _rival_on(moment: Moment, node: Node, ask: Ask) -> Container | None:
    reservation = moment.cluster.containers.get(node.reservation or "")
    return reservation if reservation and reservation.app != ask.app.id else None


def _fragmented(moment: Moment, frame: Frame, ask: Ask) -> Answer:
    nodes = nodes_of(moment, ask.partition)
    rooms = moment.once(("rooms", ask.partition), lambda: [free_on(one) for one in nodes if one.state == "RUNNING"])
    rooms = rooms or [NOTHING]
    clause = f"{amount(frame, add_up(rooms))} is free, but no one node has {needs(frame, ask)}"
    answer = Answer("no-fit", clause, where=partition_name(ask.partition))
    if not any(frame.calculator.fits(ask.size, size_of(node)) for node in nodes):
        answer.inferred(f"No node in {partition_name(ask.partition)} is that large, even when empty.")
        return answer.remedy("Ask for smaller containers, or add a larger node.")
    if with_memory := [vcores for mb, vcores in rooms if mb >= ask.size[0]]:
        answer.inferred(
            f"Vcores count, under the DominantResourceCalculator. The {count(len(with_memory), 'node')} with enough "
            f"memory can spare at most {count(max(with_memory), 'vcore')}."
        )
        return answer.remedy("Give the nodes more vcores, or have the running applications ask for fewer.")
    answer.inferred(f"The most that is free on any of the {count(len(rooms), 'node')} is {max(rooms)[0]} MB.")
    return answer.remedy(f"Ask for at most {max(rooms)[0]} MB, add a node, or wait for containers on one node to end.")


def _shunned(frame: Frame, ask: Ask, roomy: list[Node]) -> Answer:
    clause = f"no node that it will take has {needs(frame, ask)} free"
    answer = Answer("no-fit", clause, where=partition_name(ask.partition))
    if ask.only is not None:
        answer.seen(f"The ask must be met on {listing(sorted(ask.only)) or 'nodes that it does not name'}.")
    if ask.avoided:
        answer.seen(f"It has blacklisted {listing(sorted(ask.avoided))}.")
    answer.inferred(f"There is room on {listing(node.id for node in roomy)}.")
    return answer.remedy("Let it take other nodes, or free memory on those that it wants.")


def _with_own_reservations(moment: Moment, ask: Ask, answer: Answer) -> Answer:
    if own := [one for one in reservations(moment) if one.app == ask.app.id]:
        nodes = listing(one.node for one in own if one.node) or count(len(own), "node")
        events = [moment.reader.event(one.state_seq or 0) for one in own[:2]]
        answer.seen(f"It has reserved {nodes}, where it is first in line for what comes free.", *events)
    return answer


def _reserved_nodes(moment: Moment, frame: Frame, ask: Ask, nodes: list[Node]) -> Answer:
    rivals = [(node, rival) for node in nodes if (rival := _rival_on(moment, node, ask))]
    owners = listing(rival.app for _, rival in rivals)
    which = f"only {nodes[0].id} has" if len(nodes) == 1 else f"only {len(nodes):,} nodes have"
    clause = f"{which} {needs(frame, ask)} free, and {owners} reserved {'it' if len(nodes) == 1 else 'them'}"
    answer = Answer("reserved", clause, where=rivals[0][1].app)
    for node, rival in rivals[:3]:
        answer.seen(
            f"{node.id} has {amount(frame, free_on(node))} free. Since {moment.clock(rival.since or 0)} it is kept for "
            f"{rival.app}, which wants {amount(frame, size_of(rival))}.",
            moment.reader.event(rival.state_seq or 0),
        )
    answer.next.append(["why", rivals[0][1].app, "--at", moment.when(moment.now)])
    return answer.remedy(f"Free enough on {nodes[0].id} to fill the reservation, or have {owners} drop that ask.")


def _reserved_room(moment: Moment, frame: Frame, ask: Ask) -> Answer | None:
    """Reservations count against the root queue in full, wherever the free memory is."""
    usage, own = moment.cluster.queues["root"].usage, reserved(ask.app.usage, ask.partition)
    rivals = [one for one in reservations(moment) if one.app != ask.app.id and one.partition == ask.partition]
    held, total = minus(used(usage, ask.partition), own), frame.total(ask.partition)
    if not rivals or frame.calculator.fits(plus(held, ask.size), total):
        return None
    promised, owners = minus(reserved(usage, ask.partition), own), listing(one.app for one in rivals)
    answer = Answer("reserved", f"what is free in the cluster is reserved for {owners}", where=rivals[0].app)
    answer.inferred(
        f"Containers hold {amount(frame, minus(held, promised))} and reservations {amount(frame, promised)} of "
        f"{amount(frame, total)}, which leaves no room for {needs(frame, ask)}.",
        *(moment.reader.event(one.state_seq or 0) for one in rivals[:3]),
    )
    return answer.remedy(f"Add nodes, or have {owners} drop the asks behind those reservations.")
