"""Why no node takes a container that the queues would allow, and whether preemption will help."""

from clew.core.config.arithmetic import add_up
from clew.core.config.fair.allocations import NEVER
from clew.core.config.fair.names import ALLOCATIONS, FAIR
from clew.core.scheduler.fair.context import allocated, config_of, free_in, whole_of
from clew.core.scheduler.resource_calculator import left, plus, within
from clew.core.scheduler.usage import size_of
from clew.core.state.entities import NOTHING, Node, Size
from clew.events import fair_facts
from clew.events.text.durations import duration
from clew.explain.moment import Moment
from clew.explain.why import asks, custom_resources
from clew.explain.why.answer import Answer, HolderFilter
from clew.explain.why.asks import Ask
from clew.explain.why.fair import sizes, suspects
from clew.explain.why.fair.queue_limits import fair_share
from clew.explain.why.fair.sizes import amount, lacking, needs
from clew.explain.wording import count, listing

_EVERYONE = HolderFilter("Applications in the cluster", "root", "")
_EVERY_NODE_MS = 3000
"""Three heartbeats."""


def node_fit(moment: Moment, ask: Ask) -> Answer | None:
    cluster = moment.cluster
    if not asks.has_every_node(moment):
        return None
    if within(ask.size, free := left(free_in(cluster), NOTHING)):
        answer = _on_nodes(moment, ask) if suspects.knows_nodes(moment) else _passed_over(moment, ask, free)
    else:
        answer = _full(moment, ask, free)
    if answer and (own := suspects.own_reservations(moment, ask.app)):
        where = listing(one.node for one in own if one.node) or count(len(own), "node")
        answer.seen(f"It has reserved {where}, so no limit of its queue stops it.", moment.last_change(own[-1]))
    return answer


def _passed_over(moment: Moment, ask: Ask, free: Size) -> Answer | None:
    """Without each node's usage. One that has reserved a node would take room on any other at its next heartbeat."""
    own = suspects.own_reservations(moment, ask.app)
    if not own or not ask.exact or not suspects.knows_totals(moment):
        return None
    grants = (one.started or 0 for one in moment.cluster.containers.values() if one.app == ask.app.id)
    since = max([own[0].since or 0, *grants])
    if moment.now - since < _EVERY_NODE_MS:
        return None
    clause = f"{amount(free)} are free, but no one node has {needs(ask, amount)}"
    answer = Answer("no-fit", clause, where="the cluster", holder_filter=_EVERYONE)
    answer.inferred(f"Every node has been offered to it since {moment.clock(since)}, and none was granted.")
    return answer.remedy("Ask for smaller containers, add a node, or wait for containers on one node to end.")


def _full(moment: Moment, ask: Ask, free: Size) -> Answer:
    words, whole = lacking(ask.size, free), whole_of(moment.cluster)
    clause = f"the cluster is full, with {words(left(whole, free))} of {words(whole)} in use"
    if words(free) != words(NOTHING):
        clause += f", and it needs {needs(ask, words)}"
    answer = Answer("cluster-full", clause, where="the cluster", holder_filter=_EVERYONE)
    _add_preemption(moment, ask, answer)
    return answer.remedy("Add nodes, or end one of the applications that hold the most.")


def _add_preemption(moment: Moment, ask: Ask, answer: Answer) -> None:
    cluster, config, path = moment.cluster, config_of(moment.cluster), ask.queue
    share = fair_share(moment, path)
    if config is None or share is None:
        return
    queue, held_mb = config.allocations.queue(path), allocated(cluster.queues[path].usage)[0]
    standing = f"{path} holds {held_mb} MB and has a fair share of {share[0]} MB"
    timeouts = [queue.fair_share_timeout_ms] * (held_mb < share[0] * queue.fair_share_threshold)
    timeouts += [queue.min_share_timeout_ms] * (held_mb < queue.minimum[0])
    if not timeouts:
        threshold = f"{queue.fair_share_threshold:.4g}"
        answer.inferred(f"{standing}. Preemption helps only below {threshold} of that, or below its minResources.")
        return
    if config.preemption and min(timeouts) < NEVER:
        after = duration(min(timeouts) + config.preemption.wait_before_kill_ms)
        answer.inferred(
            f"{standing}. Preemption is on, and after {after} takes the difference from applications over their share.",
            moment.latest(ask.app.id, fair_facts.APP_STARVED),
        )
        return
    lacks: dict[str, object] = {} if config.preemption else {FAIR + "preemption": "true"}
    if min(timeouts) == NEVER:
        lacks[f"{ALLOCATIONS}{path}.fairSharePreemptionTimeout"] = 60
    reason = "it has no preemption timeout" if config.preemption else "preemption is off"
    answer.inferred(f"{standing}, but {reason}, so nothing takes that back from the other queues.")
    answer.next.append(["whatif", *(word for name, value in lacks.items() for word in ("--set", f"{name}={value}"))])
    settings = listing(f"{name} to {value}" for name, value in lacks.items())
    answer.remedy(f"Untried: set {settings}, so that it can preempt.")


def _free_on(node: Node) -> Size:
    return left(size_of(node), plus(node.usage.allocated, node.untracked or NOTHING))


def _on_nodes(moment: Moment, ask: Ask) -> Answer | None:
    cluster, nodes = moment.cluster, [node for node in sizes.nodes(moment) if node.state == "RUNNING"]
    roomy = moment.once(("room", ask.size), lambda: [node for node in nodes if within(ask.size, _free_on(node))])
    taken = [(node, cluster.containers.get(node.reservation or "")) for node in roomy if ask.takes(node)]
    rivals = [(node, held) for node, held in taken if held and held.app != ask.app.id]
    if len(rivals) < len(taken):
        return None
    wanted = needs(ask, amount)
    if rivals:
        owners = listing(held.app for _, held in rivals)
        clause = f"{owners} reserved the {count(len(rivals), 'node')} with {wanted} free"
        answer = Answer("reserved", clause, where=rivals[0][1].app)
        for node, held in rivals[:3]:
            answer.seen(f"Since {moment.clock(held.since)} {node.id} is kept for {held.app}.", moment.last_change(held))
        answer.next.append(["why", rivals[0][1].app, "--at", moment.when(moment.now)])
        return answer.remedy(
            f"Free enough on {rivals[0][0].id} to fill the reservation, or have {owners} drop that ask."
        )
    if roomy:
        answer = Answer("no-fit", f"no node that it will take has {wanted} free", where="the cluster")
        rule = f"insists on {listing(sorted(ask.only))}" if ask.only else f"avoids {listing(sorted(ask.blacklist))}"
        answer.inferred(f"There is room on {listing(node.id for node in roomy)}, but it {rule}.")
        return answer.remedy("Let it take other nodes, or free memory on those that it wants.")
    rooms = [_free_on(node) for node in nodes] or [NOTHING]
    if moment.known.polls and not within(ask.size, add_up(rooms)):  # A poll reads the nodes after the queues.
        return _full(moment, ask, add_up(rooms))
    clause = f"{amount(add_up(rooms))} are free, but no one node has {wanted}"
    answer = Answer("no-fit", clause, where="the cluster", holder_filter=_EVERYONE)
    if custom_resources.on_no_node(answer, ask, rooms):
        return answer
    if spare := [room[1] for room in rooms if room[0] >= ask.size[0]]:
        answer.inferred(f"Vcores count under every policy. The nodes with the memory can spare at most {max(spare)}.")
        return answer.remedy("Give the nodes more vcores, or have the running applications ask for fewer.")
    answer.inferred(f"The most that is free on any of the {count(len(rooms), 'node')} is {max(rooms)[0]} MB.")
    return answer.remedy(f"Ask for at most {max(rooms)[0]} MB, add a node, or wait for containers on one node to end.")
