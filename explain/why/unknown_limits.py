"""Waits whose limits are not known: the RM's start or the settings are missing, or the scheduler is not modelled."""

from collections.abc import Collection, Sequence

from clew.core.lifecycles import CONTAINER
from clew.core.scheduler.registry import limits_of
from clew.core.scheduler.resource_calculator import left
from clew.core.scheduler.usage import sizes_of
from clew.core.state.entities import App, Usage
from clew.core.state.ledger import total
from clew.events import facts, log_facts
from clew.explain.moment import Moment
from clew.explain.why import custom_resources, sources
from clew.explain.why.answer import Answer, HolderFilter
from clew.explain.why.asks import SCHEDULING_MS, Ask, partition_name, reservations, reserved_ask
from clew.explain.why.free_resources import cluster_room, fullness
from clew.explain.why.suspects import add_suspects, is_waiting
from clew.explain.wording import custom_amounts, listing
from clew.store.search import Having

UNKNOWN_ASKS = "Whether it wants more. Asks are not logged; its AM's log, or the RM's REST API at the time, would tell."
_SHOWN = "Applications that the log shows"


def explain_wait(moment: Moment, app: App, blocking: Sequence[Answer] = (), cleared: Collection[str] = ()) -> Answer:
    if answer := full_cluster(moment, app) or _by_reservation(moment, app):
        return answer
    answer = _as_last_printed(moment, app).unknown(missing(moment, app))
    if app.activation is None:
        reason = "the log does not show that it was activated"
        answer.suspect("am-limit", reason, sources.status(app.id))
        answer.suspect("user-am-limit", reason, sources.status(app.id))
    return add_suspects(moment, app, answer, blocking, cleared)


def explain_running(moment: Moment, app: App, blocking: Sequence[Answer] = (), cleared: Collection[str] = ()) -> Answer:
    if reserved_ask(moment, app) and (shown := full_cluster(moment, app) or _by_reservation(moment, app)):
        shown.clause = f"its reservation shows that it waits for more: {shown.clause}"
        return shown
    answer = Answer("unknown", "the log cannot show whether it gets all that it asks for")
    if not moment.known.asks(app.id):
        answer.unknown(UNKNOWN_ASKS)
    return add_suspects(moment, app, answer.unknown(missing(moment, app)), blocking, cleared)


def full_cluster(moment: Moment, app: App) -> Answer | None:
    """With less free than its ask, or with nothing free if the ask's size is not known."""
    room, reserved = cluster_room(moment), reserved_ask(moment, app)
    if reserved and (answer := _custom_used_up(moment, reserved)):
        return answer
    size_mb = reserved.size[0] if reserved else app.am_mb if is_waiting(moment, app) else None
    if room is None or app.partition or room.free_mb >= (size_mb or 1):
        return None
    clause = f"the cluster {fullness(room.free_mb, room.total_mb)}, with {room.free_mb} MB free of {room.total_mb} MB"
    answer = Answer("cluster-full", clause, where="the cluster", holder_filter=HolderFilter(_SHOWN, "root", ""))
    answer.remedy("Add nodes, or end one of the applications that hold the most.")
    printed = moment.latest("root", log_facts.QUEUE_OBSERVED)
    if room.is_current:
        return answer.inferred("That follows from the containers that have been granted and have not ended.", printed)
    changes = (
        facts.NODE_ADDED,
        facts.NODE_RESIZED,
        log_facts.RESERVATION_ENDED,
        Having(facts.CONTAINER_STATE, "new", CONTAINER.final),
    )
    # The RM prints the usage with each grant but no release, so the figure holds until a container ends.
    if not printed or moment.known.filtered or moment.find(*changes, after_seq=printed.seq, limit=1):
        return None
    return answer.seen(f"The RM printed that at {moment.clock(printed.ms)}, and no container has ended since.", printed)


def _custom_used_up(moment: Moment, ask: Ask) -> Answer | None:
    """Whatever is untracked may be reserved and not held, so it does not count."""
    root, sizes = moment.cluster.queues.get("root"), sizes_of(moment.cluster)
    if root is None or list(sizes) != [""]:
        return None
    return custom_resources.used_up(
        ask, left(sizes[""], total(root.usage.values()).allocated), sizes[""], "the cluster"
    )


def _by_reservation(moment: Moment, app: App) -> Answer | None:
    """The scheduler reserves only for an ask that the queue's and the user's limits allow."""
    cluster, room, standing = moment.cluster, cluster_room(moment), reservations(moment)
    ask = reserved_ask(moment, app)
    if not ask or not room or room.free_mb < ask.size[0]:
        return None
    if room.has_unseen_reservations or any(one.app != app.id for one in standing):
        return None
    since = max(one.since or 0 for one in standing)
    grew = any(
        (one.started or 0) > since and cluster.apps[one.app].queue == app.queue for one in cluster.containers.values()
    )
    if grew or app.partition or (is_waiting(moment, app) and moment.now - since < SCHEDULING_MS):
        return None
    needed = listing([f"{ask.size[0]} MB", *custom_amounts(ask.size)])
    clause = f"{room.free_mb} MB is free, but no one node has room for its {needed}"
    answer = Answer("no-fit", clause, where=partition_name(""), holder_filter=HolderFilter(_SHOWN, "root", ""))
    answer.inferred(
        "It has reserved a node. The scheduler does that only when its queue's limits allow an ask, and the node "
        "lacks the memory, the vcores or another resource.",
        moment.last_change(standing[-1]),
    )
    return answer.remedy("Ask for smaller containers, add a node, or wait for containers on one node to end.")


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
    answer.holder_filter = HolderFilter(_SHOWN, "root", app.partition)
    return answer


def usage_is_known(moment: Moment) -> bool:
    cluster = moment.cluster
    usage = total(queue.usage.values()) if (queue := cluster.queues.get("root")) else Usage()
    drifted = any(queue.untracked and any(queue.untracked) for queue in cluster.queues.values())
    return not (drifted or usage.unsized_containers or usage.unsized_reservations or cluster.containers_without_node)


def missing(moment: Moment, app: App) -> str:
    """What keeps the limits from being computed, and what would supply it."""
    cluster, name = moment.cluster, app.queue or "its queue"
    if cluster.scheduler == "fifo":
        return "The limits of the FifoScheduler, which clew does not model."
    paths, was_given = limits_of(cluster).queue_paths(cluster), sources.has_settings_file(moment)
    if not paths and not was_given:
        return f"The settings of {name}. Import the log again with --conf capacity-scheduler.xml."
    if app.queue not in paths:
        return f"The settings of {name}, which those that clew has do not give. Run {sources.SCHEDULER_REPLY}."
    share = limits_of(cluster).share(cluster, name, app.partition)
    if app.partition and not was_given and not (share and share[0][0]):
        what = f"The share of {name} in {partition_name(app.partition)}, which the RM prints only from 3.4"
        return f"{what}. Import the log again with --conf capacity-scheduler.xml."
    if not moment.known.all_apps:
        return f"All that the cluster held when the log begins. Import {sources.EARLIER_FILES}."
    return "The size or the node of some containers or reservations, which this log leaves out."
