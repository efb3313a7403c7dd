"""Containers that the cluster took away: with a node, by preemption, or because a token expired."""

from clew.events.ids import owners_of_container
from clew.events.shapes import Data, Event
from clew.explain.report.finding import Finding
from clew.explain.report.survey import Survey, ended_ms, episodes, grouped
from clew.explain.why import containers, nodes
from clew.explain.wording import count, listing, period, sentence

CAUSES = ("node-lost", "node-unhealthy", "preempted", "token-expired")
_SQL = f"""SELECT c.*, (SELECT queue FROM apps WHERE id = c.app) AS queue,
        EXISTS (SELECT 1 FROM attempts WHERE id = c.attempt AND am_container = c.id) AS am
    FROM containers AS c WHERE cause IN {CAUSES} AND ended >= ?1 ORDER BY ended, id"""
_PLURALS = {
    "LOST": "were declared LOST",
    "UNHEALTHY": "turned UNHEALTHY",
    "SHUTDOWN": "shut down with containers running",
    "REBOOTED": "were told to start again",
}


def findings(survey: Survey) -> list[Finding]:
    lost = grouped(survey.rows(_SQL), lambda row: row["cause"])
    with_nodes = lost.get("node-lost", []) + lost.get("node-unhealthy", [])
    return [
        *_outages(survey, with_nodes),
        *_preemptions(survey, lost.get("preempted", [])),
        *_expiries(survey, lost.get("token-expired", [])),
    ]


def silenced(survey: Survey) -> dict[int, list[Data]]:
    """By the event of a node's loss, the attempts whose AM there timed out first."""
    sql = """SELECT a.id, a.app, a.ended, (SELECT node FROM containers WHERE id = a.am_container) AS node
        FROM attempts AS a WHERE cause = 'am-expired' AND ended >= ?1"""
    expired = grouped(survey.rows(sql), lambda row: row["node"])
    return {
        loss.seq: [row for row in expired.get(loss.subject, ()) if nodes.explains_expiry(loss, ended_ms(row))]
        for loss in survey.within("node.state")
        if loss.data["new"] == "LOST"
    }


def _unconfirmed(survey: Survey) -> list[Event]:
    """Reports of bad health in a log that was cut before their change of state."""
    changed = {event.subject for event in survey.every("node.state") if event.data["new"] == "UNHEALTHY"}
    firsts = {
        event.subject: event for event in reversed(survey.within("node.reported")) if event.subject not in changed
    }
    return [event._replace(data=event.data | {"old": "RUNNING", "new": "UNHEALTHY"}) for event in firsts.values()]


def _outages(survey: Survey, lost: list[Data]) -> list[Finding]:
    outages = [event for event in survey.within("node.state") if event.data["new"] in _PLURALS] + _unconfirmed(survey)
    expired = silenced(survey)
    by_node, victims, strays = grouped(outages, lambda event: event.subject), dict[int, list[Data]](), list[Data]()
    for row in lost:
        blows = [one for one in by_node.get(row["node"], ()) if 0 <= ended_ms(row) - one.ms <= nodes.SAME_BLOW_MS]
        (victims.setdefault(blows[-1].seq, []) if blows else strays).append(row)
    harmful = [one for one in outages if one.data["new"] != "SHUTDOWN" or one.seq in victims]
    found = [
        _outage(survey, episode, [row for one in episode for row in victims.get(one.seq, ())], expired)
        for alike in grouped(harmful, lambda event: event.data["new"]).values()
        for episode in episodes(alike, lambda event: event.ms)
    ]
    for episode in episodes(strays, ended_ms):
        names = listing(row["node"] or "a node" for row in episode)
        summary = (
            f"The scheduler dropped {names} {_span(survey, episode)}, as it does when a NodeManager starts afresh."
        )
        found += _of_containers(survey, episode[0]["cause"], episode, episode[0]["node"], summary)
    return found


def _outage(survey: Survey, episode: list[Event], lost: list[Data], expired: dict[int, list[Data]]) -> Finding:
    first, last, moment = episode[0], episode[-1], survey.moment
    names, answer = list(dict.fromkeys(event.subject or "" for event in episode)), nodes.explain_outage(moment, first)
    finding = Finding(
        answer.cause, first, first.subject, sentence(f"{names[0]} {answer.clause}"), last.ms, len(episode)
    )
    if len(names) > 1:
        span = survey.span(first.ms, last.ms)
        finding.details.append(f"The first: {finding.summary}")
        finding.summary = f"{len(names):,} nodes {_PLURALS[first.data['new']]} {span}: {listing(names)}."
    elif len(episode) > 1:
        finding.details.append(f"It did so {len(episode):,} times, last at {moment.clock(last.ms)}.")
    finding.details += [text for basis, text in answer.reasons if basis == "inferred" and len(names) == 1]
    finding.cited = answer.cited
    finding.next.append(
        ["why", names[0], *survey.at(max([first.ms, *(ended_ms(r) for r in lost if r["node"] == names[0])]))]
    )
    _add_toll(survey, finding, lost)
    if attempts := [row for event in episode for row in expired.get(event.seq, ())]:
        finding.details.append(f"The AM of {listing(row['id'] for row in attempts)} was there, and timed out too.")
        finding.apps += [row["app"] for row in attempts]
    _add_returns(survey, finding, episode, names)
    return finding


def _add_returns(survey: Survey, finding: Finding, episode: list[Event], names: list[str]) -> None:
    """A NodeManager can come back on another port, so it is the host that counts."""
    down = {(event.subject or "").rpartition(":")[0]: event.ms for event in episode}
    back: dict[str, int] = {}
    for event in survey.every("node.state"):
        host = (event.subject or "").rpartition(":")[0]
        if event.data["new"] == "RUNNING" and event.ms > down.get(host, event.ms):
            back.setdefault(host, event.ms)
    one = len(names) == 1
    if len(back) == len(down):
        finding.until_ms = max(back.values())
        finding.details.append(
            f"{'It was back at' if one else 'All were back by'} {survey.moment.clock(finding.until_ms)}."
        )
    else:
        finding.details.append(
            f"{'It was' if one else f'{len(down) - len(back):,} of them were'} still out at the end."
        )


def _add_toll(survey: Survey, finding: Finding, lost: list[Data]) -> None:
    if not lost:
        return
    finding.apps += [row["app"] for row in lost]
    finding.containers += len(lost)
    memory = f" ({sum(row['memory_mb'] for row in lost)} MB)" if all(row["memory_mb"] for row in lost) else ""
    masters = [row for row in lost if row["am"]]
    among = f", among them {count(len(masters), 'AM')}" if masters else ""
    toll = f"{count(len(lost), 'container')}{memory} of {count(len(set(finding.apps)), 'application')}{among}"
    finding.details.append(f"That ended {toll}.")
    if failed := [row["app"] for row in masters if _was_fatal(survey, row)]:
        finding.details.append(
            f"{count(len(failed), 'application')} had no attempt left and failed: {listing(failed)}."
        )


def _was_fatal(survey: Survey, master: Data) -> bool:
    sql = "SELECT 1 FROM apps WHERE id = ?1 AND state = 'FAILED' AND ?2 = (SELECT max(id) FROM attempts WHERE app = ?1)"
    return bool(survey.moment.reader.value(sql, master["app"], master["attempt"]))


def _span(survey: Survey, episode: list[Data]) -> str:
    return survey.span(ended_ms(episode[0]), ended_ms(episode[-1]))


def _of_containers(survey: Survey, kind: str, episode: list[Data], subject: str | None, summary: str) -> list[Finding]:
    ending = survey.moment.entered(episode[0]["id"], "container", episode[0]["state"])
    if ending is None:
        return []
    finding = Finding(kind, ending, subject, summary, ended_ms(episode[-1]), len(episode), cited=[ending])
    finding.next.append(["why", episode[0]["id"]])
    _add_toll(survey, finding, episode)
    return [finding]


def _preemptions(survey: Survey, lost: list[Data]) -> list[Finding]:
    found = []
    for queue, rows in grouped(lost, lambda row: row["queue"]).items():
        for episode in episodes(rows, ended_ms):
            summary = f"Preemption took containers from {queue or 'a queue'} {_span(survey, episode)}."
            found += _of_containers(survey, "preemption", episode, queue or episode[0]["id"], summary)
    for finding in sorted(found, key=lambda finding: -finding.containers)[:3]:  # Each of these costs a replay.
        answer = containers.explain_end(survey.moment, survey.moment.row("containers", finding.first.subject) or {})
        if standing := answer.clause.partition(", when ")[2]:
            finding.summary = f"{finding.summary} At first, {standing}."
        finding.details += [text for basis, text in answer.reasons if basis == "inferred"]
        finding.cited = answer.cited
    return found


def _expiries(survey: Survey, lost: list[Data]) -> list[Finding]:
    """A scrap of a log may have the timer's line or the container's, and not both."""
    events = survey.within("token.expired")
    found = [_lost_increases(survey, one) for one in episodes(filter(_is_increase, events), lambda event: event.ms)]
    timers = {event.subject: event for event in events if not _is_increase(event)}
    known = {row["id"] for row in lost}
    for episode in episodes(lost, ended_ms):
        timer = timers.get(episode[0]["id"])
        within = f" within {period(1000 * timer.data['timeout_s'])}" if timer and "timeout_s" in timer.data else ""
        which = f"{episode[0]['id']} was" if len(episode) == 1 else f"{len(episode):,} containers were"
        summary = f"{which} granted but not started{within}, and expired {_span(survey, episode)}."
        for finding in _of_containers(survey, "token-expired", episode, episode[0]["id"], summary):
            finding.cited += filter(None, [timer])
            found.append(finding)
    for alone in episodes((event for key, event in timers.items() if key not in known), lambda event: event.ms):
        which = listing(event.subject or "a container" for event in alone)
        summary = f"The token of {which} expired {survey.span(alone[0].ms, alone[-1].ms)}."
        found.append(
            Finding("token-expired", alone[0], alone[0].subject, summary, alone[-1].ms, len(alone), cited=alone[:1])
        )
    return found


def _is_increase(event: Event) -> bool:
    return bool(event.data.get("increase"))


def _lost_increases(survey: Survey, episode: list[Event]) -> Finding:
    first, last = episode[0], episode[-1]
    which = f"An increase of {first.subject}" if len(episode) == 1 else f"{len(episode):,} increases of containers"
    summary = f"{which} expired {survey.span(first.ms, last.ms)}, because no node confirmed the new size in time."
    finding = Finding("token-expired", first, first.subject, summary, last.ms, len(episode), cited=[first])
    finding.details.append("Such a container goes on running, at its earlier size.")
    finding.apps = [owners_of_container(event.subject)[0] for event in episode if event.subject]
    finding.next.append(["why", first.subject or "", *survey.at(first.ms)])
    return finding
