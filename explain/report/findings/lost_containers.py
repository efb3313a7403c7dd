"""Containers that the cluster took away: with a node, by preemption, or because a token expired."""

from collections.abc import Hashable

from clew.core.state.entities import App, Attempt, Container
from clew.events import facts, log_facts
from clew.events.ids import owners_of_container
from clew.events.shapes import AnyEvent, Event
from clew.explain.grouping import episodes, grouped
from clew.explain.report.finding import Finding
from clew.explain.report.window import Window, ended_ms
from clew.explain.why.endings import containers, nodes
from clew.explain.wording import count, listing, sentence

Outage = Event[facts.NodeState]

CAUSES = ("node-lost", "node-unhealthy", "preempted", "token-expired")
_MOST_NODES = 8
_PLURALS = {
    "LOST": "were declared LOST",
    "UNHEALTHY": "turned UNHEALTHY",
    "SHUTDOWN": "shut down with containers running",
    "REBOOTED": "were told to start again",
}


def findings(window: Window) -> list[Finding]:
    ended = window.select(Container, f"cause IN {CAUSES} AND ended >= ? ORDER BY ended, id", window.start)
    lost = grouped(ended, lambda row: row.cause)
    with_nodes = lost.get("node-lost", []) + lost.get("node-unhealthy", [])
    return [
        *_outages(window, with_nodes),
        *_preemptions(window, lost.get("preempted", [])),
        *_expiries(window, lost.get("token-expired", [])),
    ]


def settled_ms(window: Window, ms: int) -> int:
    """When the other lines about something that ended at this time have been printed too."""
    return min(ms + nodes.REORDERING_MS, window.now)


def expired_with_node(window: Window) -> dict[int, list[Attempt]]:
    """By the event of a node's loss, the attempts whose AM there timed out first."""
    attempts = window.select(Attempt, "cause = 'am-expired' AND ended >= ? ORDER BY id", window.start)
    expired = grouped(attempts, lambda row: am.node if (am := window.get(Container, row.am_container)) else None)
    return {
        loss.seq: [row for row in expired.get(loss.subject, ()) if nodes.explains_expiry(loss, ended_ms(row))]
        for loss in window.within(facts.NODE_STATE)
        if loss.data["new"] == "LOST"
    }


def _unconfirmed(window: Window) -> list[Outage]:
    """Reports of bad health, and expiries of nodes, in a log that lacks their change of state."""
    changed = {(event.subject, event.data["new"]) for event in window.every(facts.NODE_STATE)}
    expiries = [event for event in window.within(facts.LIVENESS_EXPIRED) if ":" in (event.subject or "")]
    signs: list[AnyEvent] = [*window.within(log_facts.NODE_REPORTED), *expiries]
    firsts = {(event.subject, event.data["new"]): event for event in map(nodes.implied_outage, reversed(signs))}
    ended = {event.subject for event in window.every(facts.NODE_STATE) if event.data["new"] in nodes.CAUSES}
    return [one for key, one in firsts.items() if key not in changed and (key[1] != "LOST" or key[0] not in ended)]


def _outages(window: Window, lost: list[Container]) -> list[Finding]:
    outages = [event for event in window.within(facts.NODE_STATE) if event.data["new"] in _PLURALS]
    outages += _unconfirmed(window)
    expired = expired_with_node(window)
    by_node = grouped(outages, lambda event: event.subject)
    victims, unexplained = dict[int, list[Container]](), list[Container]()
    for row in lost:
        causes = [one for one in by_node.get(row.node, ()) if _is_near(one, row)]
        (victims.setdefault(causes[-1].seq, []) if causes else unexplained).append(row)
    harmful = [one for one in outages if one.data["new"] != "SHUTDOWN" or one.seq in victims]
    found = [
        _outage(window, episode, victims, expired)
        for alike in grouped(harmful, lambda event: event.data["new"]).values()
        for episode in episodes(alike, lambda event: event.ms)
    ]
    for episode in episodes(unexplained, ended_ms):
        names, span = listing(row.node or "a node" for row in episode), window.span_of_ends(episode)
        summary = f"The scheduler dropped {names} {span}, as it does when a NodeManager starts afresh."
        found += _of_containers(window, episode[0].cause or "node-lost", episode, episode[0].node, summary)
    return found


def _is_near(outage: Outage, container: Container) -> bool:
    return -nodes.REORDERING_MS <= ended_ms(container) - outage.ms <= nodes.NODE_REMOVAL_MS


def _outage(
    window: Window, episode: list[Outage], victims: dict[int, list[Container]], expired: dict[int, list[Attempt]]
) -> Finding:
    """`victims` and `expired` are by the event of an outage."""
    first, last = episode[0], episode[-1]
    names, answer = list(dict.fromkeys(event.subject or "" for event in episode)), nodes.explain_outage(window, first)
    finding = Finding.of(answer.cause, episode, sentence(f"{names[0]} {answer.clause}"))
    if len(names) > 1:
        span = window.span_of(episode)
        finding.details.append(f"The first: {finding.summary}")
        finding.summary = f"{len(names):,} nodes {_PLURALS[first.data['new']]} {span}: {listing(names)}."
    elif len(episode) > 1:
        finding.details.append(f"It did so {len(episode):,} times, last at {window.clock(last.ms)}.")
    finding.details += [text for basis, text in answer.reasons if basis == "inferred" and len(names) == 1]
    finding.cited = answer.cited
    _add_nodes(window, finding, episode, victims)
    lost = [row for one in episode for row in victims.get(one.seq, ())]
    _add_losses(window, finding, lost, "Together they" if len(names) > 1 else "That")
    if attempts := [row for event in episode for row in expired.get(event.seq, ())]:
        finding.details.append(f"The AM of {listing(row.id for row in attempts)} was there, and timed out too.")
        finding.apps += [row.app for row in attempts]
        finding.moments |= {key: settled_ms(window, ended_ms(row)) for row in attempts for key in (row.id, row.app)}
    if not _add_returns(window, finding, episode, names):
        finding.details += answer.remedies[:1]
    return finding


def _add_nodes(window: Window, finding: Finding, episode: list[Outage], victims: dict[int, list[Container]]) -> None:
    """A node's containers end some lines after its own change, and only then does `why` list them."""
    by_node, each = grouped(episode, lambda event: event.subject or ""), []
    for name, own in by_node.items():
        finding.moments[name] = max([own[0].ms, *map(ended_ms, victims.get(own[0].seq, ()))])
        lost = sum(len(victims.get(one.seq, ())) for one in own)
        times = f" and {count(len(own) - 1, 'more time')}" * (len(own) > 1)
        ended = f"ending {count(lost, 'container')}" if lost else "with no container seen to end"
        each.append(f"{name} at {window.clock(own[0].ms)}{times}, {ended}.")
    if len(each) > 1:
        finding.details += each[:_MOST_NODES]
        finding.details += [f"And {count(len(each) - _MOST_NODES, 'other node')}."] * (len(each) > _MOST_NODES)
    finding.next += [["why", name, *window.at(finding.moments[name])] for name in list(by_node)[:_MOST_NODES]]


def _add_returns(window: Window, finding: Finding, episode: list[Outage], names: list[str]) -> bool:
    """Gives whether all came back."""
    down = {window.node_manager(event.subject or ""): event.ms for event in episode}
    back: dict[Hashable, int] = {}
    for event in window.every(facts.NODE_STATE):
        host = window.node_manager(event.subject or "")
        if event.data["new"] == "RUNNING" and event.ms > down.get(host, event.ms):
            back.setdefault(host, event.ms)
    one = len(names) == 1
    if len(back) == len(down):
        finding.until_ms = max(back.values())
        text = f"{'It was back at' if one else 'All were back by'} {window.clock(finding.until_ms)}."
    else:
        which = "It was" if one else f"{len(down) - len(back):,} of them were" if back else "All were"
        text = f"{which} still out at the end."
    finding.details.append(text)
    return len(back) == len(down)


def _add_losses(window: Window, finding: Finding, lost: list[Container], what: str = "That") -> None:
    if not lost:
        return
    finding.apps += [row.app for row in lost]
    finding.containers += len(lost)
    finding.moments |= {row.app: settled_ms(window, ended_ms(row)) for row in sorted(lost, key=ended_ms)}
    memory = f" ({sum(row.memory_mb or 0 for row in lost)} MB)" if all(row.memory_mb for row in lost) else ""
    ams = [row for row in lost if (attempt := window.get(Attempt, row.attempt)) and attempt.am_container == row.id]
    among = f", among them {count(len(ams), 'AM')}" if ams else ""
    ended = f"{count(len(lost), 'container')}{memory} of {count(len(set(finding.apps)), 'application')}{among}"
    finding.details.append(f"{what} ended {ended}.")
    fatal = "id = ?1 AND state = 'FAILED' AND ?2 = (SELECT max(id) FROM attempts WHERE app = ?1)"
    if failed := [row.app for row in ams if window.select(App, fatal, row.app, row.attempt)]:
        finding.details.append(
            f"{count(len(failed), 'application')} had no attempt left and failed: {listing(failed)}."
        )


def _of_containers(
    window: Window, kind: str, episode: list[Container], subject: str | None, summary: str
) -> list[Finding]:
    ending = window.entered(episode[0].id, facts.CONTAINER_STATE, episode[0].state or "")
    if ending is None:
        return []
    finding = Finding(kind, ending, subject, summary, ended_ms(episode[-1]), len(episode), cited=[ending])
    finding.next.append(["why", episode[0].id])
    finding.moments |= {subject or episode[0].id: ended_ms(episode[-1]), episode[0].id: ended_ms(episode[0])}
    _add_losses(window, finding, episode)
    if subject != episode[0].id:
        finding.details.append(f"{'The first' if len(episode) > 1 else 'It'} was {episode[0].id}.")
    return [finding]


def _preemptions(window: Window, lost: list[Container]) -> list[Finding]:
    found = []
    for queue, rows in grouped(lost, lambda row: app.queue if (app := window.get(App, row.app)) else None).items():
        for episode in episodes(rows, ended_ms):
            summary = f"Preemption took containers from {queue or 'a queue'} {window.span_of_ends(episode)}."
            found += _of_containers(window, "preemption", episode, queue or episode[0].id, summary)
    for finding in sorted(found, key=lambda finding: -finding.containers)[:3]:  # Each of these costs a replay.
        first = next(row for row in lost if row.id == finding.first.subject)
        answer, usage = containers.explain_preemption(window, first)
        if usage:
            finding.summary = f"{finding.summary} At first, {usage}."
        finding.details += [text for basis, text in answer.reasons if basis == "inferred"]
        finding.cited = answer.cited
    return found


def _expiries(window: Window, lost: list[Container]) -> list[Finding]:
    """A scrap of a log may have the timer's line or the container's, and not both."""
    events = window.within(facts.TOKEN_EXPIRED)
    found = [_lost_increases(window, one) for one in episodes(filter(_is_increase, events), lambda event: event.ms)]
    timers = {event.subject: event for event in events if not _is_increase(event)}
    known = {row.id for row in lost}
    for episode in episodes(lost, ended_ms):
        timer, span = timers.get(episode[0].id), window.span_of_ends(episode)
        which = f"{episode[0].id} was" if len(episode) == 1 else f"{len(episode):,} containers were"
        summary = f"{which} granted but not started{containers.within(timer)}, and expired {span}."
        for finding in _of_containers(window, "token-expired", episode, episode[0].id, summary):
            finding.cited += filter(None, [timer])
            found.append(finding)
    for alone in episodes((event for key, event in timers.items() if key not in known), lambda event: event.ms):
        which = listing(event.subject or "a container" for event in alone)
        summary = f"The token of {which} expired {window.span_of(alone)}."
        found.append(Finding.of("token-expired", alone, summary))
    return found


def _is_increase(event: Event[facts.TokenExpired]) -> bool:
    return bool(event.data.get("increase"))


def _lost_increases(window: Window, episode: list[Event[facts.TokenExpired]]) -> Finding:
    first = episode[0]
    which = f"An increase of {first.subject}" if len(episode) == 1 else f"{len(episode):,} increases of containers"
    summary = f"{which} expired {window.span_of(episode)}, because no node confirmed the new size in time."
    finding = Finding.of("token-expired", episode, summary)
    finding.details.append("Such a container goes on running, at its earlier size.")
    finding.apps = [owners_of_container(event.subject)[0] for event in episode if event.subject]
    finding.next.append(["why", first.subject or "", *window.at(first.ms)])
    return finding
