"""Waits in a log that lacks part of the picture: the RM's start, the queues' settings, or the CapacityScheduler."""

from clew.core.lifecycles import CONTAINER
from clew.core.scheduler.capacity.context import frame_of
from clew.core.scheduler.capacity.current_shares import config_of, sizes_of
from clew.core.state.entities import App, Usage
from clew.core.state.ledger import total
from clew.explain.moment import Moment
from clew.explain.why.activation import Admission, undecided
from clew.explain.why.answer import Answer, Holding
from clew.explain.why.asks import master_ask, partition_name
from clew.explain.why.obstacles import queue_limits


def without_limits(moment: Moment, app: App) -> Answer:
    """For a wait under another scheduler, or in a log that begins in mid-life."""
    if answer := _from_what_is_seen(moment, app):
        return answer
    if app.activation == "pending":
        named = moment.latest(app.id, "app.held_back")
        if named and named.data["reason"] != "max-parallel-apps":
            reason = named.data["reason"]
            clauses = {
                "no-nodes": "the cluster had no nodes when it came, and it has not been activated since",
                "am-limit": f"its AM would take {app.queue} over its AM limit",
                "user-am-limit": f"its AM would take user {app.user} over the AM limit in {app.queue}",
            }
            return Answer(reason, clauses[reason], where=app.queue).seen("The RM said so.", named)
        answer = undecided(app.queue or "its queue")
    else:
        answer = _full_as_printed(moment) or _full_as_counted(moment) or _as_last_printed(moment, app)
    return answer.unknown(missing(moment, app)) if answer.cause == "unknown" else answer


def _from_what_is_seen(moment: Moment, app: App) -> Answer | None:
    """With the settings and a printed size, what the log shows is a lower bound that may already reach a limit."""
    cluster = moment.cluster
    config, queue = config_of(cluster), cluster.queues.get(app.queue or "")
    if cluster.started is not None or not (config and queue and cluster.printed_size) or app.partition:
        return None
    frame = frame_of(cluster)
    if queue.id not in config.queues or app.user not in queue.users or frame.totals != sizes_of(cluster):
        return None
    ask = master_ask(moment, frame, app)
    if app.activation == "pending":
        every_am_is_seen = queue.unseen_apps is not None and not queue.unseen_apps[0]
        return Admission(moment, frame, ask).explain() if every_am_is_seen else None
    answer = _full_as_printed(moment) or next(iter(queue_limits(moment, frame, ask)), None)
    return answer and answer.unknown("What was granted before the log begins. It can only add to these figures.")


def _full_as_printed(moment: Moment) -> Answer | None:
    """The RM prints the cluster's usage with each grant but no release, so the figure holds until a container ends."""
    printed = moment.latest("root", "queue.observed")
    if not printed or printed.data.get("partial") or printed.data["used_mb"] < printed.data.get("cluster_mb", 2**63):
        return None
    endings = ", ".join(f"'{state}'" for state in CONTAINER.final)
    changes = f"""seq IN (SELECT seq FROM main.log WHERE seq > ? AND ms <= ? AND (type IN ('node.added', 'node.resized',
        'reservation.ended') OR type = 'container.state' AND json_extract(data, '$.new') IN ({endings})) LIMIT 9)"""
    if moment.where(changes, printed.seq, moment.now):
        return None
    answer = Answer("cluster-full", f"the cluster is full, with all of {printed.data['cluster_mb']} MB in use")
    answer.where, answer.holding = "the cluster", Holding("Applications that the log shows", "root", "")
    return answer.seen(f"The RM printed that at {moment.clock(printed.ms)}, and no container has ended since.", printed)


def _full_as_counted(moment: Moment) -> Answer | None:
    cluster_mb = sum(memory_mb for memory_mb, _ in moment.cluster.totals.values())
    if moment.cluster.started is None or _root(moment).allocated_mb < cluster_mb:
        return None
    answer = Answer("cluster-full", f"the cluster is full, with all of {cluster_mb} MB in use", where="the cluster")
    answer.holding = Holding("Applications in the cluster", "root", "")
    return answer.inferred("That is the sum of the containers that have been granted and have not ended.")


def _as_last_printed(moment: Moment, app: App) -> Answer:
    activated = "it is activated, so no AM limit holds it, but " * (app.activation == "active")
    answer = Answer(
        "unknown", f"{activated}the log does not show what does" if activated else "the log does not show why"
    )
    printed = moment.latest("root", "queue.observed")
    if printed and "cluster_mb" in printed.data:
        figures = f"{printed.data['used_mb']} of {printed.data['cluster_mb']} MB"
        answer.seen(f"The RM last printed the cluster's usage at {moment.clock(printed.ms)}: {figures}.", printed)
    if app.partition:
        answer.seen(f"It must run in {partition_name(app.partition)}.", moment.latest(app.id, "app.submitted"))
    answer.holding = Holding("Applications that the log shows", "root", app.partition)
    return answer


def _root(moment: Moment) -> Usage:
    return total(queue.usage.values()) if (queue := moment.cluster.queues.get("root")) else Usage()


def books_are_whole(moment: Moment) -> bool:
    usage, cluster = _root(moment), moment.cluster
    drifted = any(queue.unseen and any(queue.unseen) for queue in cluster.queues.values())
    return not (drifted or usage.unsized_containers or usage.unsized_reservations or cluster.homeless_containers)


def missing(moment: Moment, app: App) -> str:
    cluster = moment.cluster
    if cluster.scheduler in ("fair", "fifo"):
        return f"The limits of the {cluster.scheduler.title()}Scheduler: clew knows only the CapacityScheduler's."
    if cluster.started is None:
        also = (
            "" if config_of(cluster) else " So might the queues' settings: import with --conf capacity-scheduler.xml."
        )
        return f"What the cluster held when the log begins. The files back to the RM's start would tell.{also}"
    queue = cluster.queues.get(app.queue or "")
    if not books_are_whole(moment) or (queue and not queue.books_known):
        return "The size or the node of some containers or reservations, which this log leaves out."
    return f"The settings of {app.queue or 'its queue'}. Import the log with --conf capacity-scheduler.xml."
