"""A wait in a cluster or a partition that has no usable node."""

from collections import Counter

from clew.events import facts, log_facts
from clew.explain.moment import Moment
from clew.explain.why import sources
from clew.explain.why.answer import Answer
from clew.explain.why.asks import has_every_node, nodes_of, partition_name
from clew.explain.why.endings import nodes
from clew.explain.wording import listing


def no_nodes(moment: Moment, partition: str) -> Answer | None:
    cluster = moment.cluster
    if not has_every_node(moment) or nodes_of(moment, partition):
        return None
    if any(node.scheduled for node in cluster.nodes.values()):
        return _empty_partition(moment, partition) if moment.known.all_nodes else None
    if refused := _turned_away(moment):
        return refused
    answer = Answer("no-nodes", "the cluster has no nodes", where="the cluster")
    if not cluster.nodes:
        since = f"the RM started at {moment.clock(cluster.started)}" if cluster.started else "the log began"
        answer.inferred(f"No node has registered since {since}.")
        return answer.remedy("Start the NodeManagers, and check that they can reach the RM.")
    states = Counter(
        "not back since the restart" if n.state == "FORGOTTEN" else n.state for n in cluster.nodes.values()
    )
    answer.clause = (
        f"the cluster has no usable node ({', '.join(f'{n:,} {state}' for state, n in states.most_common())})"
    )
    last = max(cluster.nodes.values(), key=lambda node: node.since or 0)
    answer.seen(f"The last to go was {last.id}, {last.state} since {moment.since(last)}.", moment.last_change(last))
    answer.next.append(["why", last.id, *moment.at(moment.now)])
    return answer.remedy("Bring a node back.")


def _turned_away(moment: Moment) -> Answer | None:
    """Unless a node has been in service since, these NodeManagers are the ones that there are."""
    since_ms = max([moment.cluster.started or 0, *(node.since or 0 for node in moment.cluster.nodes.values())])
    events = moment.find(log_facts.NODE_TURNED_AWAY, from_ms=since_ms)
    refused = {event.subject or "": event for event in events if nodes.is_refusal(event)}
    if not refused:
        return None
    last = nodes.turned_away(moment, list(refused.values())[-1])
    answer = Answer("no-nodes", f"the cluster has no nodes, since the RM turned away {listing(refused)}")
    answer.where, answer.remedies = "the cluster", last.remedies
    for name, event in list(refused.items())[-3:]:
        answer.seen(f"{name} {nodes.turned_away(moment, event).clause}.", event)
    return answer


def _empty_partition(moment: Moment, partition: str) -> Answer:
    name = partition_name(partition)
    answer = Answer("partition-empty", f"it must run in {name}, which has no node", where=name)
    others = [f"{partition_name(other)} has {size[0]} MB" for other, size in moment.cluster.totals.items() if size[0]]
    answer.inferred(f"It cannot use the other nodes: {listing(others)}.")
    if gone := [f"{node.id} ({node.state})" for node in moment.cluster.nodes.values() if node.partition == partition]:
        return answer.seen(f"The partition had {listing(gone)}.").remedy("Bring one of the partition's nodes back.")
    if not partition and not moment.known.requests and not sources.has_settings_file(moment):
        return _partition_not_shown(answer)
    if partition:
        answer.cite(moment.latest(partition, facts.PARTITION_ADDED))
    answer.remedy(f'Put a node in it: yarn rmadmin -replaceLabelsOnNode "HOST={partition}"')
    return answer.remedy("Submit the application with another node label expression.")


def _partition_not_shown(empty: Answer) -> Answer:
    """The line for a submission has neither its queue's default label nor its AM's own."""
    answer = Answer("unknown", "every node has a label, and the log does not show which partition its AM asks for")
    answer.reasons = [("unknown", "Its queue's default-node-label-expression, and its AM's own label.")]
    return answer.suspect(empty.cause, "without either it must run in the default partition", sources.SETTINGS)
