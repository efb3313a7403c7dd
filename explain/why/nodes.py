"""Why a node is out of service, and what went with it."""

from typing import cast

from clew.events import commands, facts, log_facts
from clew.events.durations import duration
from clew.events.shapes import Event
from clew.events.times import utc_text
from clew.explain.moment import Moment
from clew.explain.why import observed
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
    if node.state == "FORGOTTEN":
        summary = f"It has not registered since the RM restarted at {moment.clock(node.since or 0)}."
        answer = Answer("unknown", summary=summary).cite(moment.last_change(node))
        return answer.unknown("Whether it is down, or came back on another port. Its NodeManager's log would tell.")
    if node.state is None:
        return Answer("unknown", summary=NO_STATE)
    answer = Answer("none", summary=f"It has been {node.state} since {moment.clock(node.since or 0)}.")
    if outage:
        answer.seen(f"Before that, it {explain_outage(moment, outage).clause}.", outage)
        answer.next.append(["why", node_id, "--at", f"@{outage.seq}"])
    return answer


def explain_outage(moment: Moment, event: Event[facts.NodeState]) -> Answer:
    """Its clause has the node as its subject, and leaves that out."""
    node, state, at = event.subject or "", event.data["new"], moment.clock(event.ms)
    answer = Answer(CAUSES[state])
    if state == "UNHEALTHY":
        reported = moment.latest(node, log_facts.NODE_REPORTED, until_ms=event.ms + NODE_REMOVAL_MS)
        report = event.data.get("report") or (reported and reported.data["report"])
        answer.clause = f"turned UNHEALTHY at {at}" + (f", reporting: {as_clause(report, 160)}" if report else "")
        answer.seen(f"{node} turned UNHEALTHY at {at}, and the scheduler dropped it.", event)
        if report:
            answer.seen(sentence(f"its NodeManager reported: {as_clause(report, 500)}"), reported)
        disks = report and "-dirs" in report
        return answer.remedy(
            f"{'Free or replace the disks' if disks else 'Mend what it reports'}; the node then returns by itself."
        )
    if state == "LOST":
        return _lost(moment, answer, event)
    if state.startswith("DECOMMISSION"):
        return _decommissioned(moment, answer, event)
    verb = "shut down" if state == "SHUTDOWN" else "fell out of step with the RM and was told to start again"
    answer.clause = f"{verb} at {at}"
    return answer.seen(f"The NodeManager of {node} {verb} at {at}.", event)


def explains_expiry(loss: Event[facts.NodeState], expired_ms: int) -> bool:
    """An AM's timer can run out before its node's does. The node was then silent already."""
    return 0 <= loss.ms - expired_ms <= _USUAL_TIMEOUT_MS


def victims_of(moment: Moment, outage: Event[facts.NodeState]) -> list[Victim]:
    window = utc_text(outage.ms), utc_text(outage.ms + NODE_REMOVAL_MS)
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
    expiry = moment.latest(node, facts.LIVENESS_EXPIRED, until_ms=event.ms)
    timeout_ms = 1000 * expiry.data.get("timeout_s", 0) if expiry else 0
    answer.clause = (
        f"was declared LOST at {at}, after {duration(timeout_ms) if timeout_ms else 'too long'} without a heartbeat"
    )
    answer.seen(f"{node} {answer.clause}.", expiry, event)
    calls = commands.NODE_HEARTBEAT, commands.NODE_REGISTER
    if beat := moment.known.heartbeats and moment.latest_of(node, *calls, until_ms=event.ms):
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
