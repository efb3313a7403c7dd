"""Why a container ended, or lost an increase."""

import re

from clew.core.scheduler.registry import limits_of
from clew.core.scheduler.usage import host_of, pending, used
from clew.core.state.entities import App, Attempt, Container
from clew.events import commands, facts, fair_facts, log_facts, observations, rm_facts
from clew.events.shapes import AnyEvent, Event, is_a
from clew.events.text.durations import duration
from clew.events.text.times import utc_text
from clew.explain.diagnostics import MEMORY_REMEDIES, Fault, gist, plain_fault
from clew.explain.moment import Moment
from clew.explain.why.answer import Answer
from clew.explain.why.endings import nodes
from clew.explain.why.fair.preemption import add_fair_shares
from clew.explain.wording import as_clause, listing, sentence
from clew.replay.moments import cluster_at
from clew.replay.when import Position

EXIT_STATUSES = {
    -100: "aborted by YARN",
    -101: "its node's disks failed",
    -102: "preempted",
    -103: "over its virtual memory limit",
    -104: "over its physical memory limit",
    -105: "killed by its AM",
    -106: "killed by the RM",
    -107: "killed after its application ended",
    126: "its command could not be run",
    127: "its command was not found",
    134: "SIGABRT, as when a JVM crashes",
    137: "SIGKILL, often from the kernel when memory runs out",
    139: "SIGSEGV",
    143: "SIGTERM",
}
_MEMORY_KINDS = {-103: "virtual", -104: "physical"}
_MEMORY_STATUSES = {kind: status for status, kind in _MEMORY_KINDS.items()}
_QUOTE_BEGINS = re.compile(r"(?=Container id: |Container \[pid=)")
_QUOTED_FAILURE = re.compile(
    r"Container id: (\w+)\s+Exit code: (-?[1-9]\d{0,9})\b"
    r"|Container \[pid=\d+,containerID=(\w+)\] is running (?:\w+ )?beyond (?:the ')?((?ai:virtual|physical))"
)
_EPISODE_MS = 120_000


def exit_text(status: int) -> str:
    return f"exit status {status}" + (f" ({EXIT_STATUSES[status]})" if status in EXIT_STATUSES else "")


def exit_fault(status: int, diagnostics: str | None) -> Fault:
    """The exit status, with the cause from the node's diagnostics where they have one, and what helps."""
    if known := plain_fault(diagnostics):
        return known._replace(clause=f"exit status {status}: {known.clause}")
    words = gist(diagnostics).clause
    return Fault(
        exit_text(status) + (f": {words}" if words else ""), MEMORY_REMEDIES.get(_MEMORY_KINDS.get(status, ""))
    )


def explain_live(moment: Moment, container: Container) -> Answer:
    answer = _lost_increase(moment, container) or Answer("none", f"is {container.state}")
    if container.state != "RUNNING":
        answer.clause += ", and its node has not started it"
        answer.inferred("If it is not started in time, its token expires: after 10 min unless the RM is set otherwise.")
    return _summarized(answer, container)


def explain_end(moment: Moment, container: Container) -> Answer:
    """The clause leaves out its subject. For `app-finished`, the caller adds why the attempt ended."""
    event = moment.entered(container.id, facts.CONTAINER_STATE, container.state or "")
    at, cause = moment.clock(container.ended), container.cause
    if container.state == "FORGOTTEN":
        answer = Answer("unknown", "was alive when the RM restarted, and no node has reported it since")
        answer.cite(moment.latest(None, facts.RM_STARTED)).unknown("How it ended. Its NodeManager's log would tell.")
    elif container.state == "UNRESERVED":
        answer = Answer("none", f"was only a reservation, which was given up at {at}")
    elif cause and cause in nodes.CAUSES.values():
        answer = _with_its_node(moment, container, cause, event)
    elif cause == "preempted":
        answer = explain_preemption(moment, container)[0]
    elif cause == "token-expired" or container.state == "EXPIRED":
        answer = _never_started(moment, container)
    elif cause == "released" or container.state == "RELEASED":
        answer = Answer("released", f"was given back by its own AM at {at}")
    elif cause == "app-finished":
        answer = Answer(cause, f"was cleaned up at {at}, because its attempt had ended")
    elif container.state == "KILLED":
        answer = _killed(moment, container, at)
    else:
        answer = _exited(moment, container, at)
    return _summarized(answer.cite(event), container)


def _summarized(answer: Answer, container: Container) -> Answer:
    size = f"{container.memory_mb} MB " if container.memory_mb else ""
    answer.summary = sentence(
        f"This {size}container{f' on {container.node}' if container.node else ''} {answer.clause}"
    )
    return answer


def _with_its_node(moment: Moment, container: Container, cause: str, event: AnyEvent | None) -> Answer:
    ended, node = container.ended or moment.now, container.node or ""
    states = [state for state, its_cause in nodes.CAUSES.items() if its_cause == cause]
    changes = moment.events(node, facts.NODE_STATE)
    outages = [one for one in changes if one.data["new"] in states and one.ms <= ended + nodes.REORDERING_MS]
    answer = Answer(cause, f"was killed at {moment.clock(ended)}, when the scheduler dropped its node")
    (answer.seen if moment.known.causes else answer.inferred)(f"It was killed as the scheduler dropped {node}.", event)
    returned = moment.entered(node, facts.NODE_STATE, "RUNNING")
    if not outages or (returned and outages[-1].ms < returned.ms < ended):
        return answer.inferred("Its NodeManager registered again, and no longer had it.")
    outage = nodes.explain_outage(moment, outages[-1])
    answer.clause = f"was killed because its node {outage.clause}"
    answer.next.append(["why", node, *moment.at(ended)])
    return answer.because(outage)


def explain_preemption(moment: Moment, container: Container) -> tuple[Answer, str | None]:
    """With a clause on what its queue held then, if that is known."""
    event = moment.entered(container.id, facts.CONTAINER_STATE, container.state or "")
    ended = container.ended or moment.now
    answer = Answer("preempted", f"was preempted at {moment.clock(ended)}").cite(event)
    warning = moment.latest(container.id, rm_facts.PREEMPTION_WARNED)
    warned = f", after a warning at {moment.clock(warning.ms)}" if warning else ""
    answer.seen(
        f"The scheduler took it back{warned}.", warning, moment.latest(container.id, log_facts.CONTAINER_PREEMPTED)
    )
    usage, step = None, event and moment.reader.step_of(event.seq)
    if step:
        before = Moment(moment.reader, cluster_at(moment.reader, Position(step=step - 1)))
        if moment.cluster.scheduler == "fair" or moment.find(fair_facts.QUEUE_STARVED, limit=1):
            usage = add_fair_shares(before, container.app, container.id, answer)
        else:
            usage = _add_purpose(before, container, answer)
    answer.clause += f", when {usage}" if usage else ""
    if not moment.known.all_asks:
        answer.unknown("Which application gained. Asks are not logged; the next grant on its node is only a hint.")
    window = utc_text(ended - _EPISODE_MS), utc_text(ended + _EPISODE_MS)
    answer.victims = nodes.victims(moment, "c.cause = 'preempted' AND c.ended BETWEEN ? AND ?", *window)
    return answer, usage


def _add_purpose(before: Moment, container: Container, answer: Answer) -> str | None:
    """No line states why the CapacityScheduler preempts: for other queues, within one, or to fit a shrunk node."""
    cluster, app = before.cluster, before.cluster.apps.get(container.app)
    node = cluster.nodes.get(container.node or "")
    resizes = before.find(facts.NODE_RESIZED, about=[node.id, host_of(node.id)]) if node else []
    if node and resizes and node.memory_mb is not None and node.usage.allocated_mb > node.memory_mb:
        shrunk = f"{node.id} was resized at {before.clock(resizes[-1].ms)} to {node.memory_mb} MB"
        answer.inferred(
            f"{shrunk}, and still held {node.usage.allocated_mb} MB, so the RM had to free it.", resizes[-1]
        )
        answer.remedy("Resize a node without an overcommit timeout, and its containers run to their end.")
        return None
    if app is None or (path := app.queue) is None or not cluster.queues[path].books_known:
        return None
    held = {key: used(queue.usage, app.partition)[0] for key, queue in cluster.queues.items() if queue.leaf}
    owed = {key: share[0][0] for key in held if (share := limits_of(cluster).share(cluster, key, app.partition))}
    if path not in owed:
        return None
    answer.where = path
    short = [other for other in held if held[other] < owed.get(other, 0) and cluster.queues[other].active_apps]
    if before.known.all_asks:
        short = [other for other in short if pending(cluster.queues[other].usage, app.partition)[0]]
    if held[path] <= owed[path] or list(held) == [path]:
        answer.inferred(f"{path} was within its guarantee, which points to preemption within the queue.")
        answer.remedy(
            "Look at the priorities and user limits in the queue, and at "
            "yarn.resourcemanager.monitor.capacity.preemption.intra-queue-preemption.enabled."
        )
    else:
        if short:
            below = listing(f"{other} ({held[other]} of {owed[other]} MB)" for other in short)
            answer.inferred(f"Below their guarantee{' and asking' if before.known.all_asks else ''} then: {below}.")
        answer.remedy(f"Keep {path} within its guarantee, or raise its capacity.")
    return f"{path} held {held[path]} MB against a guarantee of {owed[path]} MB"


def _never_started(moment: Moment, container: Container) -> Answer:
    expiry, handed = (
        moment.latest(container.id, facts.TOKEN_EXPIRED),
        moment.entered(container.id, facts.CONTAINER_STATE, "ACQUIRED"),
    )
    answer = Answer("token-expired", f"was never started, and its token expired at {moment.clock(container.ended)}")
    if handed:
        answer.seen(f"It was handed over at {moment.clock(handed.ms)}.", handed)
    answer.seen(f"No node reported it running{within(expiry) or ' in time'}.", expiry)
    return answer.unknown("Whether it was never sent to the node, or the node refused it. The AM's log would tell.")


def _lost_increase(moment: Moment, container: Container) -> Answer | None:
    """It stands until the AM asks for another size."""
    expiry = moment.latest_of(container.id, facts.RESIZE_REQUESTED, facts.TOKEN_EXPIRED)
    if not (expiry and is_a(expiry, facts.TOKEN_EXPIRED) and expiry.data.get("increase")):
        return None
    at = moment.clock(expiry.ms)
    answer = Answer("increase-expired", f"still runs, but its increase expired at {at}, and the RM takes that back")
    if requests := [
        one for one in moment.events(container.id, facts.RESIZE_REQUESTED) if one.data["kind"] == "increase"
    ]:
        asked = requests[-1]
        answer.seen(f"Its AM asked at {moment.clock(asked.ms)} for it to grow to {asked.data['memory_mb']} MB.", asked)
    answer.seen(f"Its node did not confirm the new size{within(expiry) or ' in time'}.", expiry)
    answer.cite(moment.latest(container.id, log_facts.RESIZE_ROLLED_BACK))
    return answer.remedy("The AM must pass the new token on to the NodeManager, with updateContainer.")


def within(expiry: Event[facts.TokenExpired] | None) -> str:
    return f" within {duration(1000 * expiry.data['timeout_s'])}" if expiry and "timeout_s" in expiry.data else ""


def _killed(moment: Moment, container: Container, at: str) -> Answer:
    words = f": {as_clause(container.diagnostics)}" if container.diagnostics else ""
    answer = Answer("killed", f"was killed by the RM at {at}{words}")
    answer.cite(moment.latest(container.id, commands.CONTAINER_KILL))
    if not moment.known.causes:
        answer.unknown("On whose behalf. The log shows no preemption, lost node or ending attempt that explains it.")
    return answer


def _exited(moment: Moment, container: Container, at: str) -> Answer:
    """A log has the exit status of an AM alone."""
    attempt = moment.get(Attempt, container.attempt)
    own = attempt if attempt and attempt.am_container == container.id else None
    status = own.exit_status if own and container.exit_status is None else container.exit_status
    if status == 0 or (status is None and own and own.state == "FINISHED"):
        return Answer("none", f"ran to its end at {at}")
    if status is None:
        answer = Answer("unknown", f"exited at {at}, and the log does not say whether it succeeded")
        answer.unknown("Its exit status. The NodeManager's log, or the AM's, would tell.")
        return _as_its_am_told(moment, container, at) or answer
    app = moment.get(App, container.app) if own else None
    stated = app.diagnostics if own and app and own.id in (app.diagnostics or "") else None
    fault = exit_fault(status, container.diagnostics or stated)
    answer = Answer("failed", f"ended at {at} with {fault.clause}")
    answer.remedies += filter(None, [fault.remedy])
    return answer.cite(moment.latest(container.attempt, facts.ATTEMPT_OUTCOME) if own else None)


def _as_its_am_told(moment: Moment, container: Container, at: str) -> Answer | None:
    """An AM that gives up tends to pass on what the nodes said of its failed containers, with their ids."""
    for kind in (log_facts.APP_SUMMARIZED, facts.APP_OUTCOME, observations.APP_POLLED):
        event = moment.reader.latest(kind, about=container.app)
        for quote in _QUOTE_BEGINS.split(event.data.get("diagnostics") or "") if event else ():
            if event and (found := _QUOTED_FAILURE.match(quote)) and container.id in (found[1], found[3]):
                fault = exit_fault(int(found[2] or _MEMORY_STATUSES[found[4].lower()]), quote)
                answer = Answer(
                    "failed", f"ended at {at} with {fault.clause}", remedies=list(filter(None, [fault.remedy]))
                )
                told = "Its AM quoted the NodeManager on that, in the application's final diagnostics."
                is_past = (moment.reader.step_of(event.seq) or 0) <= moment.cluster.step
                return answer.seen(told, event) if is_past else answer.hindsight(told)
    return None
