"""Why a container ended, or lost an increase."""

from clew.core.scheduler.capacity.context import pending, used
from clew.core.scheduler.capacity.current_shares import shares_of
from clew.core.state.ledger import HOLDING
from clew.events.shapes import Data, Event
from clew.events.times import utc_ms, utc_text
from clew.explain.moment import Moment
from clew.explain.why import nodes
from clew.explain.why.answer import Answer
from clew.explain.wording import gist, listing, period, sentence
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
    137: "SIGKILL, often from the kernel when memory runs out",
    143: "SIGTERM",
}
_EPISODE_MS = 120_000


def exit_text(status: int) -> str:
    return f"exit status {status}" + (f" ({EXIT_STATUSES[status]})" if status in EXIT_STATUSES else "")


def explain_live(moment: Moment, row: Data) -> Answer:
    answer = _lost_increase(moment, row) or Answer("none", f"is {row['state']}")
    if row["state"] != "RUNNING":
        answer.clause += ", and its node has not started it"
        answer.inferred("If it is not started in time, its token expires: after 10 min unless the RM is set otherwise.")
    return _summarized(answer, row)


def explain_end(moment: Moment, row: Data) -> Answer:
    """The clause leaves out its subject. For `app-finished`, the caller adds why the attempt ended."""
    event = moment.entered(row["id"], "container", row["state"])
    at, cause = moment.clock(row["ended"] or moment.now), row["cause"]
    if row["state"] == "FORGOTTEN":
        answer = Answer("unknown", "was alive when the RM restarted, and no node has reported it since")
        answer.cite(moment.latest(None, "rm.started")).unknown("How it ended. Its NodeManager's log would tell.")
    elif row["state"] == "UNRESERVED":
        answer = Answer("none", f"was only a reservation, which was given up at {at}")
    elif cause in nodes.CAUSES.values():
        answer = _with_its_node(moment, row, event)
    elif cause == "preempted":
        answer = _preempted(moment, row, event)
    elif cause == "token-expired" or row["state"] == "EXPIRED":
        answer = _never_started(moment, row)
    elif cause == "released" or row["state"] == "RELEASED":
        answer = Answer("released", f"was given back by its own AM at {at}")
    elif cause == "app-finished":
        answer = Answer(cause, f"was cleaned up at {at}, because its attempt had ended")
    elif row["state"] == "KILLED":
        answer = _killed(moment, row, at)
    else:
        answer = _exited(moment, row, at)
    return _summarized(answer.cite(event), row)


def is_live(row: Data) -> bool:
    return row["state"] in HOLDING


def _summarized(answer: Answer, row: Data) -> Answer:
    size = f"{row['memory_mb']} MB " if row["memory_mb"] else ""
    answer.summary = sentence(f"This {size}container{f' on {node}' if (node := row['node']) else ''} {answer.clause}")
    return answer


def _with_its_node(moment: Moment, row: Data, event: Event | None) -> Answer:
    ended, node = utc_ms(row["ended"]), row["node"] or ""
    states = [state for state, cause in nodes.CAUSES.items() if cause == row["cause"]]
    outages = [one for one in moment.events(node, "node.state") if one.data["new"] in states and one.ms <= ended]
    answer = Answer(row["cause"], f"was killed at {moment.clock(ended)}, when the scheduler dropped its node")
    (answer.seen if moment.is_run else answer.inferred)(f"It was killed as the scheduler dropped {node}.", event)
    returned = moment.entered(node, "node", "RUNNING")
    if not outages or (returned and outages[-1].ms < returned.ms < ended):
        return answer.inferred("Its NodeManager registered again, and no longer had it.")
    outage = nodes.explain_outage(moment, outages[-1])
    answer.clause = f"was killed because its node {outage.clause}"
    answer.next.append(["why", node, "--at", moment.when(ended)])
    return answer.because(outage)


def _preempted(moment: Moment, row: Data, event: Event | None) -> Answer:
    ended = utc_ms(row["ended"])
    answer = Answer("preempted", f"was preempted at {moment.clock(ended)}")
    warning = moment.latest(row["id"], "preemption.warned")
    warned = f", after a warning at {moment.clock(warning.ms)}" if warning else ""
    answer.seen(
        f"The scheduler killed it to give its room to another queue{warned}.",
        warning,
        moment.latest(row["id"], "container.preempted"),
    )
    step = event and moment.reader.step_of(event.seq)
    if step:
        _add_standings(Moment(moment.reader, cluster_at(moment.reader, Position(step=step - 1))), row["app"], answer)
    if not moment.is_run:
        answer.unknown("Which application gained. Asks are not logged; the next grant on its node is only a hint.")
    window = utc_text(ended - _EPISODE_MS), utc_text(ended + _EPISODE_MS)
    answer.victims = nodes.victims(moment, "c.cause = 'preempted' AND c.ended BETWEEN ? AND ?", *window)
    return answer


def _add_standings(before: Moment, app_id: str, answer: Answer) -> None:
    cluster, shares = before.cluster, shares_of(before.cluster)
    app = cluster.apps.get(app_id)
    if app is None or (app.queue, app.partition) not in shares or not cluster.queues[app.queue or ""].books_known:
        return
    held = {path: used(queue.usage, app.partition)[0] for path, queue in cluster.queues.items() if queue.leaf}
    owed = {path: share.guaranteed_mb for (path, partition), share in shares.items() if partition == app.partition}
    path = app.queue or ""
    answer.where = path
    answer.clause += f", when {path} held {held[path]} MB against a guarantee of {owed[path]} MB"
    short = [other for other in held if held[other] < owed.get(other, 0) and cluster.queues[other].active_apps]
    if before.is_run:
        short = [other for other in short if pending(cluster.queues[other].usage, app.partition)[0]]
    if short:
        standings = listing(f"{other} ({held[other]} of {owed[other]} MB)" for other in short)
        answer.inferred(f"Below their guarantee{' and asking' if before.is_run else ''} then: {standings}.")
    answer.remedy(f"Keep {path} within its guarantee, or raise its capacity.")


def _never_started(moment: Moment, row: Data) -> Answer:
    expiry, handed = moment.latest(row["id"], "token.expired"), moment.entered(row["id"], "container", "ACQUIRED")
    answer = Answer("token-expired", f"was never started, and its token expired at {moment.clock(row['ended'])}")
    if handed:
        answer.seen(f"It was handed over at {moment.clock(handed.ms)}.", handed)
    answer.seen(f"No node reported it running{_within(expiry)}.", expiry)
    return answer.unknown("Whether it was never sent to the node, or the node refused it. The AM's log would tell.")


def _lost_increase(moment: Moment, row: Data) -> Answer | None:
    """It stands until the AM asks for another size."""
    events = moment.events(row["id"], "resize.requested", "token.expired")
    if not events or not events[-1].data.get("increase"):
        return None
    expiry, at = events[-1], moment.clock(events[-1].ms)
    answer = Answer("increase-expired", f"still runs, but its increase expired at {at}, and the RM takes that back")
    requests = [event for event in events if event.data.get("kind") == "increase"]
    if requests:
        asked = requests[-1]
        answer.seen(f"Its AM asked at {moment.clock(asked.ms)} for it to grow to {asked.data['memory_mb']} MB.", asked)
    answer.seen(f"Its node did not confirm the new size{_within(expiry)}.", expiry)
    answer.cite(moment.latest(row["id"], "resize.rolled_back"))
    return answer.remedy("The AM must pass the new token on to the NodeManager, with updateContainer.")


def _within(expiry: Event | None) -> str:
    return f" within {period(1000 * expiry.data['timeout_s'])}" if expiry and "timeout_s" in expiry.data else " in time"


def _killed(moment: Moment, row: Data, at: str) -> Answer:
    words = f": {gist(row['diagnostics'])}" if row["diagnostics"] else ""
    answer = Answer("killed", f"was killed by the RM at {at}{words}").cite(moment.latest(row["id"], "container.kill"))
    if not moment.is_run:
        answer.unknown("On whose behalf. The log shows no preemption, lost node or ending attempt that explains it.")
    return answer


def _exited(moment: Moment, row: Data, at: str) -> Answer:
    """A log has the exit status of an AM alone."""
    attempt = moment.row("attempts", row["attempt"]) or {}
    own = attempt if attempt.get("am_container") == row["id"] else {}
    status = row["exit_status"] if row["exit_status"] is not None else own.get("exit_status")
    if status == 0 or (status is None and own.get("state") == "FINISHED"):
        return Answer("none", f"ran to its end at {at}")
    if status is None:
        answer = Answer("unknown", f"exited at {at}, and the log does not say whether it succeeded")
        return answer.unknown("Its exit status. The NodeManager's log, or the AM's, would tell.")
    answer = Answer("failed", f"ended at {at} with {exit_text(status)}")
    if row["diagnostics"]:
        answer.seen(sentence(f"its node reported: {gist(row['diagnostics'], 500)}"))
    return answer.cite(moment.latest(row["attempt"], "attempt.outcome") if own else None)
