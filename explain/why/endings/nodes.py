"""Why a node is out of service, and what went with it."""

import re
from typing import cast

from clew.events import commands, facts, log_facts
from clew.events.ids import host_and_port
from clew.events.shapes import AnyEvent, Event, is_a
from clew.events.states import NodeStateName
from clew.events.text.durations import duration
from clew.events.text.times import utc_text
from clew.explain.diagnostics import Fault
from clew.explain.moment import Moment
from clew.explain.why import debug_reasons, observed
from clew.explain.why.answer import NO_STATE, Answer, Victim
from clew.explain.wording import as_clause, count, sentence
from clew.store.search import Having

CAUSES = {
    "LOST": "node-lost",
    "REBOOTED": "node-lost",
    "SHUTDOWN": "node-lost",
    "UNHEALTHY": "node-unhealthy",
    "DECOMMISSIONED": "node-decommissioned",
    "DECOMMISSIONING": "node-decommissioned",
}
_USUAL_TIMEOUT_MS = 600_000
NODE_REMOVAL_MS = 60_000
"""The scheduler hears of a node's fate through a queue, which can be long."""
REORDERING_MS = 2000
"""The lines of one incident come from several threads, so a consequence can be printed before its cause."""
_SIZES = re.compile(r"capabilities are <memory:(\d+),.*?vCores:(\d+).*?minimums are (\d+)mb and (\d+) vcores")
_DISK_FULL = re.compile(r"space above threshold|usable space is below")


def explain_node(moment: Moment, node_id: str) -> Answer:
    node = moment.cluster.nodes[node_id]
    outage = moment.entered(node_id, facts.NODE_STATE, *CAUSES)
    if node.state in CAUSES and outage:
        answer = explain_outage(moment, outage)
        answer.victims = victims_of(moment, outage)
        answer.summary = sentence(f"it {answer.clause}{_losses(answer.victims)}")
        back = [e for e in moment.hindsight(node_id, facts.NODE_STATE) if e.data["new"] == "RUNNING"]
        return answer.hindsight(f"It was RUNNING again at {moment.clock(back[0].ms)}.") if back else answer
    if node.state in CAUSES and (found := observed.explain_found_out(moment, node, CAUSES[node.state])):
        return found
    if node.state in CAUSES:
        answer = Answer(CAUSES[node.state], summary=f"It has been {node.state} since {moment.since(node)}.")
        if node.report:
            answer.seen(f"Its health report: {node.report}", moment.last_change(node))
        return answer.cite(moment.last_change(node)).unknown("What led to that, which came before the first event.")
    if node.state == "FORGOTTEN":
        summary = f"It has not registered since the RM restarted at {moment.clock(node.since or 0)}."
        answer = Answer("unknown", summary=summary).cite(moment.last_change(node))
        return answer.unknown("Whether it is down, or came back on another port. Its NodeManager's log would tell.")
    if node.state is None:
        return explain_stateless(moment, node_id) or Answer("unknown", summary=NO_STATE)
    if change := moment.entered(node_id, facts.NODE_STATE, node.state):
        answer = Answer("none", summary=f"It has been {node.state} since {moment.clock(change.ms)}.").cite(change)
    else:
        answer = Answer("none", summary=f"It is {node.state}, and the events do not show since when.")
    if outage:
        answer.seen(f"Before that, it {explain_outage(moment, outage).clause}.", outage)
        answer.next.append(["why", node_id, "--at", f"@{outage.seq}"])
    return answer


def explain_stateless(moment: Moment, name: str) -> Answer | None:
    """For a node or a host of which the log shows no state: what a single line says of it."""
    about = [name, host_and_port(name)[0]]
    found = moment.find(log_facts.NODE_TURNED_AWAY, log_facts.NODE_REPORTED, facts.LIVENESS_EXPIRED, about=about)
    if not found:
        return None
    last = found[-1]
    if is_a(last, log_facts.NODE_TURNED_AWAY):
        answer = turned_away(moment, last)
    else:
        answer = explain_outage(moment, implied_outage(last))
    answer.summary = sentence(f"it {answer.clause}")
    return answer


def implied_outage(event: AnyEvent) -> Event[facts.NodeState]:
    """The change of state that goes with a node's report of bad health or its expiry, where a log lacks that line."""
    new: NodeStateName = "UNHEALTHY" if event.type == log_facts.NODE_REPORTED else "LOST"
    change: facts.NodeState = {"old": "RUNNING", "new": new}
    return Event(event.seq, event.ms, facts.NODE_STATE, event.subject, change, event.cause)


def is_refusal(event: Event[log_facts.NodeTurnedAway]) -> bool:
    """Not the order to register again, which every NodeManager gets after a restart of the RM."""
    return not event.data["reason"].startswith("Node not found")


def turned_away(moment: Moment, event: Event[log_facts.NodeTurnedAway]) -> Answer:
    reason, remedy = refusal_fault(event.data["reason"])
    cause = "node-turned-away" if is_refusal(event) else "unknown"
    answer = Answer(cause, f"was turned away at {moment.clock(event.ms)}: {reason}")
    answer.seen(f"{event.subject} reached the RM, and {answer.clause}.", event)
    return answer.remedy(remedy) if remedy else answer


def refusal_fault(reason: str) -> Fault:
    """Why the RM told a NodeManager to shut down, from the words that both of them log."""
    if "minimum allocations" in reason:
        figures = "its size is below the minimum allocation"
        name, least = "mb", ""
        if sizes := _SIZES.search(reason):
            mb, vcores, least_mb, least_vcores = map(int, sizes.groups())
            name, has, needs = ("mb", mb, least_mb) if mb < least_mb else ("vcores", vcores, least_vcores)
            unit = "MB" if name == "mb" else name
            figures, least = f"its {has} {unit} is below the minimum allocation of {needs} {unit}", f" to {needs}"
        own = f"yarn.nodemanager.resource.{'memory-mb' if name == 'mb' else 'cpu-vcores'}"
        return Fault(figures, f"Raise {own}{least} there, or lower yarn.scheduler.minimum-allocation-{name}.")
    if "cannot be resolved" in reason:
        return Fault("the RM cannot resolve its name", "Add the host to DNS, or to /etc/hosts on the RM's machine.")
    if reason.startswith("Node not found"):
        return Fault("the RM did not know it, and told it to register again")
    if "NodeManager Version" in reason:
        return Fault(as_clause(reason), "Upgrade it, or lower yarn.resourcemanager.nodemanager.minimum.version.")
    return Fault(
        "its host is in the exclude file, or not in the include file",
        "Correct the files that yarn.resourcemanager.nodes.exclude-path and include-path name, run "
        "yarn rmadmin -refreshNodes, and start the NodeManager again.",
    )


def explain_outage(moment: Moment, event: Event[facts.NodeState]) -> Answer:
    """Its clause has the node as its subject, and leaves that out."""
    node, state, at = event.subject or "", event.data["new"], moment.clock(event.ms)
    answer = Answer(CAUSES[state])
    if state == "UNHEALTHY":
        reported = moment.latest(node, log_facts.NODE_REPORTED, until_ms=event.ms + NODE_REMOVAL_MS)
        report = event.data.get("report") or (reported and reported.data["report"])
        answer.clause = f"turned UNHEALTHY at {at}" + (f", reporting: {as_clause(report, 300)}" if report else "")
        answer.seen(f"{node} turned UNHEALTHY at {at}, and the scheduler dropped it.", event)
        if report:
            answer.seen(sentence(f"its NodeManager reported: {as_clause(report, 500)}"), reported)
        return answer.remedy(_health_remedy(report or ""))
    if state == "LOST":
        return _lost(moment, answer, event)
    if state.startswith("DECOMMISSION"):
        return _decommissioned(moment, answer, event)
    verb = "shut down" if state == "SHUTDOWN" else "fell out of step with the RM and was told to start again"
    answer.clause = f"{verb} at {at}"
    return answer.seen(f"The NodeManager of {node} {verb} at {at}.", event)


def _health_remedy(report: str) -> str:
    if "-dirs" not in report:
        return "Mend what it reports; the node then returns by itself."
    is_full = _DISK_FULL.search(report)
    return (
        f"{'Free space on the disks' if is_full else 'See whether the disks are full or broken'}; the node then "
        "returns by itself. A disk counts as bad once it is fuller than "
        "yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage, by default 90."
    )


def explains_expiry(loss: Event[facts.NodeState], expired_ms: int) -> bool:
    """An AM's timer can run out before its node's does. The node was then silent already."""
    return 0 <= loss.ms - expired_ms <= _USUAL_TIMEOUT_MS


def victims_of(moment: Moment, outage: Event[facts.NodeState]) -> list[Victim]:
    window = utc_text(outage.ms - REORDERING_MS), utc_text(outage.ms + NODE_REMOVAL_MS)
    condition = "node = ? AND c.cause = ? AND c.ended BETWEEN ? AND ?"
    return victims(moment, condition, outage.subject, CAUSES[outage.data["new"]], *window)


def victims(moment: Moment, condition: str, *parameters: object) -> list[Victim]:
    """The containers, as `c`, that meet an SQL condition. AMs come first."""
    sql = f"""SELECT c.id, c.app, (SELECT user FROM apps WHERE id = c.app) AS user, c.memory_mb,
        EXISTS (SELECT 1 FROM attempts WHERE id = c.attempt AND am_container = c.id) AS am
        FROM containers AS c WHERE {condition} ORDER BY am DESC, c.id"""
    return [cast(Victim, row | {"am": bool(row["am"])}) for row in moment.reader.rows(sql, *parameters)]


def _losses(lost: list[Victim]) -> str:
    if not lost:
        return ""
    return f". That ended {count(len(lost), 'container')} of {count(len({row['app'] for row in lost}), 'application')}"


def _lost(moment: Moment, answer: Answer, event: Event[facts.NodeState]) -> Answer:
    node, at = event.subject or "", moment.clock(event.ms)
    expiry = moment.latest(node, facts.LIVENESS_EXPIRED, until_ms=event.ms + REORDERING_MS)
    timeout_ms = 1000 * expiry.data.get("timeout_s", 0) if expiry else 0
    answer.clause = (
        f"was declared LOST at {at}, after {duration(timeout_ms) if timeout_ms else 'too long'} without a heartbeat"
    )
    answer.seen(f"{node} {answer.clause}.", expiry, event)
    calls = commands.NODE_HEARTBEAT, commands.NODE_REGISTER
    beat = moment.known.heartbeats and moment.latest_of(node, *calls, until_ms=event.ms)
    if beat := beat or debug_reasons.last_heartbeat(moment, node, event.ms):
        answer.seen(f"Its last heartbeat came at {moment.clock(beat.ms)}.", beat)
    elif timeout_ms:
        earliest, latest = moment.clock(event.ms - timeout_ms * 4 // 3), moment.clock(event.ms - timeout_ms)
        answer.inferred(f"Heartbeats are not logged, but it must have fallen silent between {earliest} and {latest}.")
    return answer.unknown("Why it fell silent. Its NodeManager's log, and the host's, would tell.")


def _decommissioned(moment: Moment, answer: Answer, event: Event[facts.NodeState]) -> Answer:
    node, at = event.subject or "", moment.clock(event.ms)
    draining = event.data["new"] == "DECOMMISSIONING"
    drained = event.data["old"] == "DECOMMISSIONING"
    how = "after draining" if drained else "without draining"
    answer.clause = (
        f"has been draining for its decommission since {at}" if draining else f"was decommissioned at {at}, {how}"
    )
    answer.seen(f"{node} {answer.clause}.", event)
    if moment.known.requests:
        return answer.cite(moment.latest(node, commands.NODE_DECOMMISSION))
    refresh = Having(log_facts.OPERATION_DONE, "operation", ["refreshNodes"])
    if refreshes := moment.find(refresh, from_ms=event.ms - NODE_REMOVAL_MS, to_ms=event.ms + 1000):
        last: Event[log_facts.OperationDone] = refreshes[-1]
        by = f"User {last.data['user']}" if "user" in last.data else "An administrator"
        answer.inferred(f"{by} ran refreshNodes at {moment.clock(last.ms)}, which rereads the excluded hosts.", last)
    return answer
