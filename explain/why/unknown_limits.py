"""Waits whose limits are not known: the RM's start or the settings are missing, or the scheduler is not modelled."""

from clew.core.lifecycles import CONTAINER
from clew.core.scheduler.registry import limits_of
from clew.core.state.entities import App, Usage
from clew.core.state.ledger import total
from clew.events import facts, log_facts
from clew.explain.moment import Moment
from clew.explain.why.answer import Answer, HolderFilter
from clew.explain.why.asks import partition_name
from clew.store.search import Having

UNKNOWN_ASKS = "Whether it wants more. Asks are not logged; its AM's log, or the RM's REST API at the time, would tell."


def explain_wait(moment: Moment, app: App) -> Answer:
    answer = full_as_printed(moment) or _full_as_counted(moment) or _as_last_printed(moment, app)
    return answer.unknown(missing(moment, app)) if answer.cause == "unknown" else answer


def explain_running(moment: Moment, app: App) -> Answer:
    answer = Answer("unknown", "the log cannot show whether it gets all that it asks for")
    if not moment.known.asks(app.id):
        answer.unknown(UNKNOWN_ASKS)
    return answer.unknown(missing(moment, app))


def full_as_printed(moment: Moment) -> Answer | None:
    """The RM prints the cluster's usage with each grant but no release, so the figure holds until a container ends."""
    printed = moment.latest("root", log_facts.QUEUE_OBSERVED)
    if not printed or printed.data.get("partial") or printed.data["used_mb"] < printed.data.get("cluster_mb", 2**63):
        return None
    changes = (
        facts.NODE_ADDED,
        facts.NODE_RESIZED,
        log_facts.RESERVATION_ENDED,
        Having(facts.CONTAINER_STATE, "new", CONTAINER.final),
    )
    if moment.find(*changes, after_seq=printed.seq, limit=1):
        return None
    answer = Answer("cluster-full", f"the cluster is full, with all of {printed.data['cluster_mb']} MB in use")
    answer.where, answer.holder_filter = "the cluster", HolderFilter("Applications that the log shows", "root", "")
    return answer.seen(f"The RM printed that at {moment.clock(printed.ms)}, and no container has ended since.", printed)


def _full_as_counted(moment: Moment) -> Answer | None:
    cluster_mb = sum(memory_mb for memory_mb, _ in moment.cluster.totals.values())
    if not moment.known.all_nodes or _root(moment).allocated_mb < cluster_mb:
        return None
    answer = Answer("cluster-full", f"the cluster is full, with all of {cluster_mb} MB in use", where="the cluster")
    answer.holder_filter = HolderFilter("Applications in the cluster", "root", "")
    return answer.inferred("That is the sum of the containers that have been granted and have not ended.")


def _as_last_printed(moment: Moment, app: App) -> Answer:
    activated = "it is activated, so no AM limit holds it, but " * (app.activation == "active")
    answer = Answer(
        "unknown", f"{activated}the log does not show what does" if activated else "the log does not show why"
    )
    printed = moment.latest("root", log_facts.QUEUE_OBSERVED)
    if printed and "cluster_mb" in printed.data:
        figures = f"{printed.data['used_mb']} of {printed.data['cluster_mb']} MB"
        answer.seen(f"The RM last printed the cluster's usage at {moment.clock(printed.ms)}: {figures}.", printed)
    if app.partition:
        answer.seen(f"It must run in {partition_name(app.partition)}.", moment.latest(app.id, facts.APP_SUBMITTED))
    answer.holder_filter = HolderFilter("Applications that the log shows", "root", app.partition)
    return answer


def _root(moment: Moment) -> Usage:
    return total(queue.usage.values()) if (queue := moment.cluster.queues.get("root")) else Usage()


def usage_is_known(moment: Moment) -> bool:
    usage, cluster = _root(moment), moment.cluster
    drifted = any(queue.untracked and any(queue.untracked) for queue in cluster.queues.values())
    return not (drifted or usage.unsized_containers or usage.unsized_reservations or cluster.containers_without_node)


def missing(moment: Moment, app: App) -> str:
    cluster = moment.cluster
    if cluster.scheduler == "fifo":
        return "The limits of the FifoScheduler, which clew does not model."
    if not moment.known.all_apps:
        text = "What the cluster held when the log begins. The files back to the RM's start would tell."
        if limits_of(cluster).queue_paths(cluster):
            return text
        return f"{text} So might the queues' settings: import with --conf capacity-scheduler.xml."
    queue = cluster.queues.get(app.queue or "")
    if not usage_is_known(moment) or (queue and not queue.books_known):
        return "The size or the node of some containers or reservations, which this log leaves out."
    return f"The settings of {app.queue or 'its queue'}. Import the log with --conf capacity-scheduler.xml."
