"""Why no node takes a container that the queues would allow."""

from clew.core.config.arithmetic import add_up
from clew.core.scheduler.capacity.context import SchedulerContext
from clew.core.scheduler.resource_calculator import left, minus, plus
from clew.core.scheduler.usage import reserved, size_of, used
from clew.core.state.entities import NOTHING, Container, Node, Size
from clew.explain.moment import Moment
from clew.explain.why import custom_resources
from clew.explain.why.answer import Answer, HolderFilter
from clew.explain.why.asks import Ask, nodes_of, partition_name, reservations
from clew.explain.why.capacity.asks import amount, needs
from clew.explain.wording import count, listing


def free_on(node: Node) -> Size:
    return left(size_of(node), plus(node.usage.allocated, node.untracked or NOTHING))


def nodes_that_fit(moment: Moment, context: SchedulerContext, ask: Ask) -> list[Node]:
    """Whether or not they are reserved, or the ask would take them."""
    nodes, has_room = nodes_of(moment, ask.partition), context.calculator.has_room
    return moment.once(
        ("fit", context, ask.partition, ask.size),
        lambda: [node for node in nodes if node.state == "RUNNING" and has_room(free_on(node), ask.size)],
    )


def open_nodes(moment: Moment, context: SchedulerContext, ask: Ask) -> list[Node]:
    """Those that fit, that the ask would take, and that no other application has reserved."""
    has_reserved = reserved(ask.app.usage, ask.partition) != NOTHING
    key = "open", context, ask.partition, ask.size, ask.blacklist, ask.only, has_reserved and ask.app.id
    fit = nodes_that_fit(moment, context, ask)
    return moment.once(key, lambda: [one for one in fit if ask.takes(one) and not _reserved_by_other(moment, one, ask)])


def unplaced_reservations(moment: Moment, ask: Ask) -> list[Container]:
    """Other applications' reservations on nodes that the log does not name."""
    return [one for one in reservations(moment) if one.node is None and one.app != ask.app.id]


def node_limit(moment: Moment, context: SchedulerContext, ask: Ask) -> Answer | None:
    if open_nodes(moment, context, ask):
        return _reserved_capacity(moment, context, ask)
    fitting = nodes_that_fit(moment, context, ask)
    if taken := [node for node in fitting if ask.takes(node)]:
        return _reserved_nodes(moment, context, ask, taken)
    answer = _excluded_nodes(context, ask, fitting) if fitting else _fragmented(moment, context, ask)
    answer.holder_filter = HolderFilter("Applications in the cluster", "root", ask.partition)
    return _with_own_reservations(moment, ask, answer)


def _reserved_by_other(moment: Moment, node: Node, ask: Ask) -> Container | None:
    reservation = moment.cluster.containers.get(node.reservation or "")
    return reservation if reservation and reservation.app != ask.app.id else None


def _fragmented(moment: Moment, context: SchedulerContext, ask: Ask) -> Answer:
    nodes = nodes_of(moment, ask.partition)
    free = moment.once(("spare", ask.partition), lambda: [free_on(one) for one in nodes if one.state == "RUNNING"])
    free = free or [NOTHING]
    clause = f"{amount(context, add_up(free))} is free, but no one node has {needs(context, ask)}"
    answer = Answer("no-fit", clause, where=partition_name(ask.partition))
    if not any(context.calculator.fits(ask.size, size_of(node)) for node in nodes):
        answer.inferred(f"No node in {partition_name(ask.partition)} is that large, even when empty.")
        return answer.remedy("Ask for smaller containers, or add a larger node.")
    if custom_resources.on_no_node(answer, ask, free):
        return answer
    if with_memory := [room[1] for room in free if room[0] >= ask.size[0]]:
        answer.inferred(
            f"Vcores count, under the DominantResourceCalculator. The {count(len(with_memory), 'node')} with enough "
            f"memory can spare at most {count(max(with_memory), 'vcore')}."
        )
        return answer.remedy("Give the nodes more vcores, or have the running applications ask for fewer.")
    answer.inferred(f"The most that is free on any of the {count(len(free), 'node')} is {max(free)[0]} MB.")
    return answer.remedy(f"Ask for at most {max(free)[0]} MB, add a node, or wait for containers on one node to end.")


def _excluded_nodes(context: SchedulerContext, ask: Ask, fitting: list[Node]) -> Answer:
    clause = f"no node that it will take has {needs(context, ask)} free"
    answer = Answer("no-fit", clause, where=partition_name(ask.partition))
    if ask.only is not None:
        answer.seen(f"The ask must be met on {listing(sorted(ask.only)) or 'nodes that it does not name'}.")
    if ask.blacklist:
        answer.seen(f"It has blacklisted {listing(sorted(ask.blacklist))}.")
    answer.inferred(f"There is room on {listing(node.id for node in fitting)}.")
    return answer.remedy("Let it take other nodes, or free memory on those that it wants.")


def _with_own_reservations(moment: Moment, ask: Ask, answer: Answer) -> Answer:
    if own := [one for one in reservations(moment) if one.app == ask.app.id]:
        nodes = listing(one.node for one in own if one.node) or count(len(own), "node")
        events = [moment.last_change(one) for one in own[:2]]
        answer.seen(f"It has reserved {nodes}, where it is first in line for what comes free.", *events)
    return answer


def _reserved_nodes(moment: Moment, context: SchedulerContext, ask: Ask, nodes: list[Node]) -> Answer:
    others = [(node, other) for node in nodes if (other := _reserved_by_other(moment, node, ask))]
    owners = listing(other.app for _, other in others)
    which = f"only {nodes[0].id} has" if len(nodes) == 1 else f"only {len(nodes):,} nodes have"
    clause = f"{which} {needs(context, ask)} free, and {owners} reserved {'it' if len(nodes) == 1 else 'them'}"
    answer = Answer("reserved", clause, where=others[0][1].app)
    for node, other in others[:3]:
        answer.seen(
            f"{node.id} has {amount(context, free_on(node))} free. Since {moment.since(other)} it is kept "
            f"for {other.app}, which wants {amount(context, size_of(other))}.",
            moment.last_change(other),
        )
    answer.next.append(["why", others[0][1].app, *moment.at(moment.now)])
    return answer.remedy(f"Free enough on {nodes[0].id} to fill the reservation, or have {owners} drop that ask.")


def _reserved_capacity(moment: Moment, context: SchedulerContext, ask: Ask) -> Answer | None:
    """Reservations count against the root queue in full, wherever the free memory is."""
    usage, own = moment.cluster.queues["root"].usage, reserved(ask.app.usage, ask.partition)
    others = [one for one in reservations(moment) if one.app != ask.app.id and one.partition == ask.partition]
    held, total = minus(used(usage, ask.partition), own), context.total(ask.partition)
    if not others or context.calculator.fits(plus(held, ask.size), total):
        return None
    promised, owners = minus(reserved(usage, ask.partition), own), listing(one.app for one in others)
    answer = Answer("reserved", f"what is free in the cluster is reserved for {owners}", where=others[0].app)
    answer.inferred(
        f"Containers hold {amount(context, minus(held, promised))} and reservations {amount(context, promised)} of "
        f"{amount(context, total)}, which leaves no room for {needs(context, ask)}.",
        *(moment.last_change(one) for one in others[:3]),
    )
    return answer.remedy(f"Add nodes, or have {owners} drop the asks behind those reservations.")
