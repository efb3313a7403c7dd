"""A wait in a cluster or a partition that has no usable node."""

from collections import Counter

from clew.events import facts
from clew.explain.moment import Moment
from clew.explain.why.answer import Answer
from clew.explain.why.asks import nodes_of, partition_name
from clew.explain.wording import listing


def no_nodes(moment: Moment, partition: str) -> Answer | None:
    cluster = moment.cluster
    if not moment.known.all_nodes or nodes_of(moment, partition):
        return None
    if any(node.scheduled for node in cluster.nodes.values()):
        return _empty_partition(moment, partition)
    answer = Answer("no-nodes", "the cluster has no nodes", where="the cluster")
    if not cluster.nodes:
        answer.inferred(f"No node has registered since the RM started at {moment.clock(cluster.started)}.")
        return answer.remedy("Start the NodeManagers, and check that they can reach the RM.")
    states = Counter(
        "not back since the restart" if n.state == "FORGOTTEN" else n.state for n in cluster.nodes.values()
    )
    answer.clause = (
        f"the cluster has no usable node ({', '.join(f'{n:,} {state}' for state, n in states.most_common())})"
    )
    last = max(cluster.nodes.values(), key=lambda node: node.since or 0)
    answer.seen(f"The last to go was {last.id}, at {moment.clock(last.since or 0)}.", moment.last_change(last))
    answer.next.append(["why", last.id, *moment.at(moment.now)])
    return answer.remedy("Bring a node back.")


def _empty_partition(moment: Moment, partition: str) -> Answer:
    name = partition_name(partition)
    answer = Answer("partition-empty", f"it must run in {name}, which has no node", where=name)
    others = [f"{partition_name(other)} has {mb} MB" for other, (mb, _) in moment.cluster.totals.items() if mb]
    answer.inferred(f"It cannot use the other nodes: {listing(others)}.")
    if gone := [f"{node.id} ({node.state})" for node in moment.cluster.nodes.values() if node.partition == partition]:
        return answer.seen(f"The partition had {listing(gone)}.").remedy("Bring one of the partition's nodes back.")
    if partition:
        answer.cite(moment.latest(partition, facts.PARTITION_ADDED))
    answer.remedy(f'Put a node in it: yarn rmadmin -replaceLabelsOnNode "HOST={partition}"')
    return answer.remedy("Submit the application with another node label expression.")
