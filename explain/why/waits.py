"""Why an application has no AM yet, or gets no more containers. It reads the cluster, and none of the tables."""

from collections import Counter

from clew.core.scheduler.capacity.context import Frame, frame_of
from clew.core.scheduler.capacity.current_shares import config_of, shares_of
from clew.core.state.entities import App, Attempt
from clew.core.state.ledger import total
from clew.explain.moment import Moment
from clew.explain.why import asks, incomplete_logs, unknown_asks
from clew.explain.why.activation import Admission
from clew.explain.why.answer import Answer
from clew.explain.why.asks import Ask, amount, partition_name
from clew.explain.why.obstacles import binding
from clew.explain.why.placement import open_nodes
from clew.explain.why.refusals import standing_refusal
from clew.explain.wording import count, listing, period, sentence

BEFORE_SCHEDULING = ("NEW", "NEW_SAVING", "SUBMITTED")
WAITING = (*BEFORE_SCHEDULING, "ACCEPTED")
_GRANTED = ("ALLOCATED_SAVING", "ALLOCATED", "LAUNCHED_UNMANAGED_SAVING", "LAUNCHED")


def waiting_since(moment: Moment, app: App) -> int:
    attempt = moment.cluster.attempts.get(app.attempt or "")
    return (attempt and (attempt.started or attempt.since)) or app.since or moment.now


def explain_wait(moment: Moment, app: App) -> Answer:
    """For an application that has no running AM."""
    attempt = moment.cluster.attempts.get(app.attempt or "")
    if app.state in BEFORE_SCHEDULING:
        answer = _before_scheduling(moment, app)
    elif attempt and attempt.state in _GRANTED:
        answer = _launching(moment, app, attempt)
    else:
        answer = _no_nodes(moment, app.partition) or _held_back(moment, app) or _without_container(moment, app)
    again = " again" if attempt and not attempt.id.endswith("_000001") else ""
    answer.summary = sentence(
        f"it has waited {period(moment.now - waiting_since(moment, app))} for an AM{again}: {answer.clause}"
    )
    return answer


def explain_running(moment: Moment, app: App) -> Answer:
    usage = total(app.usage.values())
    held = f" with {count(usage.containers, 'container')}" if app.books_known else ""
    held += f" ({usage.allocated_mb} MB)" if app.books_known and not usage.unsized_containers else ""
    answer = _wants(moment, app) if moment.is_run else unknown_asks.running(moment, frame_for(moment, app), app)
    if answer.cause in ("none", "unknown"):
        answer = standing_refusal(moment, app) or answer
    link = "and" if answer.cause == "none" else "but"
    answer.summary = sentence(f"it runs{f' in {app.queue}' if app.queue else ''}{held}, {link} {answer.clause}")
    return answer


def frame_for(moment: Moment, app: App) -> Frame | None:
    """None unless the events show all that the limits are made of."""
    cluster = moment.cluster
    config, queue = config_of(cluster), cluster.queues.get(app.queue or "")
    if config and queue and queue.id in config.queues and queue.books_known and app.user in queue.users:
        return frame_of(cluster) if shares_of(cluster) else None
    return None


def _before_scheduling(moment: Moment, app: App) -> Answer:
    steps = {
        "NEW": "the RM is still renewing its delegation tokens, or has yet to start it",
        "NEW_SAVING": "the RM is still writing it to the state store",
        "SUBMITTED": "the scheduler has yet to accept it",
    }
    stuck = moment.now - (app.since or moment.now) >= unknown_asks.SETTLED_MS
    answer = Answer("unknown" if stuck else "none", steps[app.state or ""], where="the RM")
    if stuck:
        answer.unknown("Why that takes so long. Errors of the state store, or a backlog of events, would tell.")
        answer.next.append(["report"])
    return answer


def _launching(moment: Moment, app: App, attempt: Attempt) -> Answer:
    container = moment.cluster.containers.get(attempt.am_container or "")
    on, since = f" on {container.node}" if container and container.node else "", moment.clock(attempt.since or 0)
    if attempt.state == "LAUNCHED":
        clause = f"its AM has not registered since {since}, when the RM began to expect it{on}"
        answer = Answer("launch-pending", clause, where="registration")
        if app.unmanaged:
            return answer.remedy("Its AM is unmanaged, so the client has to start it.")
        answer.unknown("What the AM is doing. The NodeManager's log, and the AM's own, would tell.")
        return answer.remedy(f"Read the AM's log: yarn logs -applicationId {app.id} -am ALL")
    if attempt.state != "ALLOCATED":
        return Answer("launch-pending", f"the RM has been storing its attempt since {since}", where="the state store")
    clause = f"its container{on} was granted at {since}, and the RM has not launched it"
    answer = Answer("launch-pending", clause, where="the AM launcher")
    if began := moment.latest(attempt.id, "attempt.launching"):
        answer.seen(f"The RM began to call the node at {moment.clock(began.ms)}.", began)
        return answer.remedy(f"Check that the RM can reach the NodeManager{on}.")
    answer.inferred("The RM has not begun to call the node, so the launch is still in its launcher's queue.")
    return answer.remedy(
        "Take a thread dump of the RM: its launchers (yarn.resourcemanager.amlauncher.thread-count) may all be "
        "waiting for nodes that do not answer."
    )


def _no_nodes(moment: Moment, partition: str) -> Answer | None:
    cluster = moment.cluster
    if cluster.started is None or asks.nodes_of(moment, partition):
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
    answer.seen(
        f"The last to go was {last.id}, at {moment.clock(last.since or 0)}.", moment.reader.event(last.state_seq or 0)
    )
    answer.next.append(["why", last.id, "--at", moment.when(moment.now)])
    return answer.remedy("Bring a node back.")


def _empty_partition(moment: Moment, partition: str) -> Answer:
    name = partition_name(partition)
    answer = Answer("partition-empty", f"it must run in {name}, which has no node", where=name)
    others = [f"{partition_name(other)} has {mb} MB" for other, (mb, _) in moment.cluster.totals.items() if mb]
    answer.inferred(f"It cannot use the other nodes: {listing(others)}.")
    if gone := [f"{node.id} ({node.state})" for node in moment.cluster.nodes.values() if node.partition == partition]:
        return answer.seen(f"The partition had {listing(gone)}.").remedy("Bring one of the partition's nodes back.")
    if partition:
        answer.cite(moment.latest(partition, "partition.added"))
    answer.remedy(f'Put a node in it: yarn rmadmin -replaceLabelsOnNode "HOST={partition}"')
    return answer.remedy("Submit the application with another node label expression.")


def _held_back(moment: Moment, app: App) -> Answer | None:
    """Such an application is not even pending in its queue."""
    event = None if app.activation else moment.latest(app.id, "app.deferred", "app.held_back")
    if event is None or event.data.get("reason", "max-parallel-apps") != "max-parallel-apps":
        return None
    clause = f"{app.queue}, a queue above it or user {app.user} already runs all that max-parallel-apps allows"
    answer = Answer("parallel-limit", clause, where=app.queue).seen(
        "The scheduler set it aside as not runnable.", event
    )
    return answer.remedy("Wait for another application to end, or raise max-parallel-apps.")


def _without_container(moment: Moment, app: App) -> Answer:
    frame = frame_for(moment, app)
    if frame is None:
        return incomplete_logs.without_limits(moment, app)
    if app.activation == "pending":
        return Admission(moment, frame, asks.master_ask(moment, frame, app)).explain()
    if app.activation is None:
        return Answer("none", "the scheduler has yet to take its attempt")
    wanted = asks.outstanding(moment, app) if moment.is_run else None
    if wanted is None:
        return unknown_asks.master(
            moment, frame, asks.master_ask(moment, frame, app), moment.now - waiting_since(moment, app)
        )
    if not wanted:
        return Answer("none", "its attempt is about to move on")
    return binding(moment, frame, wanted[0]) or _unhindered(moment, frame, wanted[0])


def _wants(moment: Moment, app: App) -> Answer:
    frame, wanted = frame_for(moment, app), asks.outstanding(moment, app)
    if frame is None or not wanted:
        return Answer("none", "asks for nothing more")
    found = [(ask, _no_nodes(moment, ask.partition) or binding(moment, frame, ask)) for ask in wanted]
    ask, answer = next((pair for pair in found if pair[1]), found[0])
    answer = answer or _unhindered(moment, frame, ask)
    what = f"{ask.grows} to grow by" if ask.grows else f"{count(ask.number, 'more container')} of"
    answer.clause = f"waits for {what} {amount(frame, ask.size)}: {answer.clause}"
    return answer.cite(moment.latest(app.attempt, "asks.changed"))


def _unhindered(moment: Moment, frame: Frame, ask: Ask) -> Answer:
    if (resumes := moment.cluster.rm.scheduler.paused_until) > moment.now:
        return Answer("none", f"the RM has just recovered, and schedules nothing before {moment.clock(resumes)}")
    nodes = open_nodes(moment, frame, ask)
    answer = Answer("none", "no limit is in the way, so it only needs its turn at a node's heartbeat")
    return answer.inferred(f"There is room on {count(len(nodes), 'node')}, such as {nodes[0].id}.")
