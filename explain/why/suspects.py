"""The causes that the events leave possible for an activated application, likeliest first."""

from collections.abc import Collection, Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from clew.core.state.entities import App
from clew.explain.moment import Moment
from clew.explain.why import sources
from clew.explain.why.answer import Answer
from clew.explain.why.asks import (
    SCHEDULING_MS,
    has_every_node,
    partition_name,
    reservations,
    reserved_ask,
    room_came_free,
    schedulable_ms,
)
from clew.explain.why.free_resources import cluster_room, free_on_nodes
from clew.explain.wording import listing

ITS_TURN = "it may need only its turn at a node's heartbeat"
_USUAL_MB = 1024, 8192
"""Hadoop's default least and greatest allocation, for an ask whose size is not known."""


class Odds(IntEnum):
    REMOTE = 0
    POSSIBLE = 1
    USUAL = 2
    LIKELY = 3
    SHOWN = 4  # The events show this very obstacle, though not that it is the one that counts.


class Lead(NamedTuple):
    odds: Odds
    cause: str
    reason: str
    settled_by: str


def add_suspects(
    moment: Moment, app: App, answer: Answer, blocking: Sequence[Answer] = (), cleared: Collection[str] = ()
) -> Answer:
    """`blocking` are limits that some ask would meet, and `cleared` are causes that the settings rule out."""
    running = not is_waiting(moment, app)
    settled_by = sources.am_log(app.id) if running else sources.status(app.id)
    leads = [Lead(Odds.SHOWN, one.cause, one.clause, settled_by) for one in blocking]
    leads += [*_missing_nodes(moment, app), *_lack_of_room(moment, app), *_queue_limits(moment, app)]
    if running:
        leads.insert(0, Lead(Odds.USUAL, "none", "it may have all that it wants", sources.am_log(app.id)))
    elif schedulable_ms(moment, app) < SCHEDULING_MS:
        leads.insert(0, Lead(Odds.LIKELY, "none", ITS_TURN, sources.LATER))
    elif room_came_free(moment):
        leads.append(Lead(Odds.POSSIBLE, "none", ITS_TURN, sources.LATER))
    for lead in sorted(leads, key=lambda lead: -lead.odds):
        if lead.cause not in cleared:
            answer.suspect(lead.cause, lead.reason, lead.settled_by)
    return answer


def is_waiting(moment: Moment, app: App) -> bool:
    attempt = moment.cluster.attempts.get(app.attempt or "")
    return "RUNNING" not in (app.state, attempt and attempt.state)


def _missing_nodes(moment: Moment, app: App) -> Iterator[Lead]:
    if has_every_node(moment):
        return
    nodes, containers = moment.cluster.nodes.values(), moment.cluster.containers.values()
    if app.partition and not any(one.partition == app.partition and one.started for one in containers):
        reason = f"it must run in {partition_name(app.partition)}, where the log shows no container"
        yield Lead(Odds.SHOWN, "partition-empty", reason, sources.LABELS)
    if is_waiting(moment, app) and not any(one.started and not one.ended for one in containers):
        if nodes and all(node.state not in (None, "RUNNING") for node in nodes):
            yield Lead(Odds.SHOWN, "no-nodes", "every node that the log shows is out of service", sources.NODES)
        elif not nodes:
            yield Lead(Odds.POSSIBLE, "no-nodes", "the log shows no node", sources.NODES)


def _lack_of_room(moment: Moment, app: App) -> Iterator[Lead]:
    own, waiting = reserved_ask(moment, app), is_waiting(moment, app)
    size_mb = own.size[0] if own else app.am_mb if waiting else None
    least_mb, most_mb = (size_mb, size_mb) if size_mb else _USUAL_MB
    room = None if app.partition else cluster_room(moment)
    if room is None:
        odds = Odds.USUAL if waiting else Odds.POSSIBLE
        yield Lead(odds, "cluster-full", "the log does not show how much is free", sources.SCHEDULER_REPLY)
    elif room.free_mb < most_mb:
        odds = Odds.SHOWN if room.free_mb < least_mb else Odds.USUAL
        yield Lead(odds, "cluster-full", f"{room.free_mb} MB of {room.total_mb} MB is free", sources.SCHEDULER_REPLY)
    yield _fit(moment, app, least_mb, own is not None)
    others = [one.app for one in reservations(moment) if one.app != app.id]
    if others or (room and room.has_unseen_reservations):
        reason = f"nodes with room may be reserved for {listing(others) or 'an ask from before the log began'}"
        yield Lead(Odds.LIKELY if waiting else Odds.POSSIBLE, "reserved", reason, sources.activities(app.id))


def _fit(moment: Moment, app: App, size_mb: int, has_reserved: bool) -> Lead:
    free = free_on_nodes(moment, app.partition)
    with_memory = [room[1] for room in free.values() if room[0] >= size_mb]
    if has_reserved:
        odds = Odds.USUAL if any(with_memory) else Odds.SHOWN
        return Lead(odds, "no-fit", "it has reserved a node, for want of one with room", sources.NODES)
    if free and not with_memory:
        return Lead(Odds.LIKELY, "no-fit", f"no node that the log shows has {size_mb} MB free", sources.NODES)
    if with_memory and set(with_memory) == {0}:
        return Lead(Odds.SHOWN, "no-fit", "the nodes that have memory free have no vcore left", sources.NODES)
    return Lead(Odds.REMOTE, "no-fit", "it may need more than any one node has free, or certain nodes", sources.NODES)


def _queue_limits(moment: Moment, app: App) -> Iterator[Lead]:
    """A queue at its maximum stops all its users, and a user's limit stops only that user."""
    queue, user = app.queue or "its queue", app.user or "its user"
    has_settings = sources.has_settings_file(moment)
    settled_by = sources.SCHEDULER_REPLY if has_settings else sources.SETTINGS
    fellows = [one for one in moment.cluster.apps.values() if app.queue and one.queue == app.queue]
    own_mb = sum(_held_mb(one, app.partition) for one in fellows if one.user == app.user)
    all_mb = sum(_held_mb(one, app.partition) for one in fellows)
    stuck = [one for one in fellows if _is_stuck(moment, one)]
    of_user = of_queue = Odds.POSSIBLE
    if any(one.user != app.user for one in stuck) or (stuck and own_mb * 4 < all_mb):
        of_queue = Odds.LIKELY if own_mb * 2 > all_mb or app in stuck else Odds.POSSIBLE
    elif stuck:
        of_user = Odds.USUAL if app in stuck else Odds.LIKELY
    entry = moment.cluster.queues.get(app.queue or "")
    if own_mb or not (entry and entry.books_known):
        held = f"holds at least {own_mb} MB, which may be" if own_mb else "may hold"
        yield Lead(of_user, "user-limit", f"{user} {held} all that one user may in {queue}", settled_by)
    held = f"holds at least {all_mb} MB, and " if all_mb else ""
    yield Lead(of_queue, "queue-max", f"{queue} {held}may be at its maximum, or a queue above it", settled_by)


def _held_mb(app: App, partition: str) -> int:
    return usage.allocated_mb if (usage := app.usage.get(partition)) else 0


def _is_stuck(moment: Moment, app: App) -> bool:
    attempt = moment.cluster.attempts.get(app.attempt or "")
    is_scheduled = app.activation != "pending" and attempt is not None and attempt.state == "SCHEDULED"
    return is_scheduled and moment.now - moment.waiting_since(app) >= SCHEDULING_MS
