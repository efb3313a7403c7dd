"""Reasoning about asks that a log does not show.

Every limit that stops an ask stops any larger one. So what stops the smallest is certain, and if the largest would be
granted then all is well. Between the two, only a long wait tells anything.
"""

from bisect import bisect_left

from clew.core.entities import App, Usage
from clew.core.ledger import total
from clew.core.lifecycles import CONTAINER
from clew.core.scheduler.frame import Frame
from clew.explain.scene import Scene
from clew.explain.why import asks
from clew.explain.why.admission import undecided
from clew.explain.why.answer import Answer, Holding
from clew.explain.why.asks import Ask, amount
from clew.explain.why.obstacles import binding, may_exceed_share, obstacles
from clew.explain.why.placement import unplaced_rivals, with_room
from clew.explain.wording import count, listing

SETTLED_MS = 10_000
"""Ten heartbeats of every node: whatever could be granted has been."""

_ASKS_UNSEEN = "Whether it wants more. Asks are not logged; its AM's log, or the RM's REST API at the time, would tell."


def master(scene: Scene, frame: Frame, ask: Ask, waited_ms: int) -> Answer:
    """For an activated application whose AM has no container."""
    if answer := binding(scene, frame, ask):
        return answer
    if not _books_are_whole(scene):
        return Answer("unknown", "the log does not show all that the cluster holds").unknown(_missing(scene, ask.app))
    if waited_ms < SETTLED_MS:
        return Answer("none", "it is activated, and the smallest AM would be granted at a node's next heartbeat")
    if answer := _behind_reservation(scene, frame, ask) or _over_share(scene, frame, ask):
        return answer
    if not ask.exact and (blocked := _smallest_blocked(scene, frame, ask)):
        return _by_elimination(scene, frame, blocked)
    answer = Answer("unknown", "it is activated, and the log shows no limit that would stop it")
    return answer.unknown(
        "Whether the nodes with room still send heartbeats, or are blacklisted. A DEBUG log would tell."
    )


def running(scene: Scene, frame: Frame | None, app: App) -> Answer:
    if frame is None or not _books_are_whole(scene):
        answer = Answer("unknown", "the log cannot show whether it gets all that it asks for")
        return answer.unknown(_ASKS_UNSEEN).unknown(_missing(scene, app))
    wanted = asks.reserved_ask(scene, app)
    if wanted and (shown := binding(scene, frame, wanted) or _behind_reservation(scene, frame, wanted)):
        shown.clause = f"its reservation shows that it waits for {amount(frame, wanted.size)}: {shown.clause}"
        return shown
    largest = asks.largest_ask(scene, frame, app)
    if blocked := _smallest_blocked(scene, frame, largest):
        would = obstacles(scene, frame, blocked)[0]
        which = "any ask" if blocked.size == frame.calculator.step else f"an ask for {amount(frame, blocked.size)}"
        answer = Answer("unknown", f"the log cannot show whether it wants more, and {which} would wait: {would.clause}")
        answer.holding, answer.reasons = would.holding, would.reasons
        return answer.unknown(_ASKS_UNSEEN)
    if doubt := _behind_reservation(scene, frame, largest) or _over_share(scene, frame, largest):
        return Answer("unknown", f"the log cannot show whether it wants more, and {doubt.clause}").unknown(_ASKS_UNSEEN)
    answer = Answer("none", "the log shows no fault")
    return answer.inferred(f"Asks are not logged, but one of up to {amount(frame, largest.size)} would be granted.")


def without_limits(scene: Scene, app: App) -> Answer:
    """For a wait under another scheduler, or in a log that begins in mid-life."""
    if app.activation == "pending":
        named = scene.latest(app.id, "app.held_back")
        if named and named.data["reason"] != "max-parallel-apps":
            reason = named.data["reason"]
            clauses = {
                "no-nodes": "the cluster had no nodes when it came, and it has not been activated since",
                "am-limit": f"its AM would take {app.queue} over its AM limit",
                "user-am-limit": f"its AM would take user {app.user} over the AM limit in {app.queue}",
            }
            return Answer(reason, clauses[reason], where=app.queue).seen("The RM said so.", named)
        answer = undecided(app.queue or "its queue")
    else:
        answer = _full_as_printed(scene) or _full_as_counted(scene) or Answer("unknown", "the log does not show why")
    return answer.unknown(_missing(scene, app)) if answer.cause == "unknown" else answer


def _full_as_printed(scene: Scene) -> Answer | None:
    """The RM prints the cluster's usage with each grant but no release, so the figure holds until a container ends."""
    printed = scene.latest("root", "queue.observed")
    if not printed or printed.data.get("partial") or printed.data["used_mb"] < printed.data.get("cluster_mb", 2**63):
        return None
    endings = ", ".join(f"'{state}'" for state in CONTAINER.final)
    changes = f"""seq IN (SELECT seq FROM main.log WHERE seq > ? AND ms <= ? AND (type IN ('node.added', 'node.resized',
        'reservation.ended') OR type = 'container.state' AND json_extract(data, '$.new') IN ({endings})) LIMIT 9)"""
    if scene.where(changes, printed.seq, scene.now):
        return None
    answer = Answer("cluster-full", f"the cluster is full, with all of {printed.data['cluster_mb']} MB in use")
    answer.where, answer.holding = "the cluster", Holding("Applications that the log shows", "root", "")
    return answer.seen(f"The RM printed that at {scene.clock(printed.ms)}, and no container has ended since.", printed)


def _full_as_counted(scene: Scene) -> Answer | None:
    cluster_mb = sum(memory_mb for memory_mb, _ in scene.cluster.totals.values())
    if scene.cluster.started is None or _root(scene).allocated_mb < cluster_mb:
        return None
    answer = Answer("cluster-full", f"the cluster is full, with all of {cluster_mb} MB in use", where="the cluster")
    answer.holding = Holding("Applications in the cluster", "root", "")
    return answer.inferred("That is the sum of the containers that have been granted and have not ended.")


def _root(scene: Scene) -> Usage:
    return total(queue.usage.values()) if (queue := scene.cluster.queues.get("root")) else Usage()


def _books_are_whole(scene: Scene) -> bool:
    usage, cluster = _root(scene), scene.cluster
    drifted = any(queue.unseen and any(queue.unseen) for queue in cluster.queues.values())
    return not (drifted or usage.unsized_containers or usage.unsized_reservations or cluster.homeless_containers)


def _missing(scene: Scene, app: App) -> str:
    cluster = scene.cluster
    if cluster.scheduler in ("fair", "fifo"):
        return f"The limits of the {cluster.scheduler.title()}Scheduler: clew knows only the CapacityScheduler's."
    if cluster.started is None:
        return "What the cluster held when the log begins. The earlier files, back to the RM's start, would tell."
    queue = cluster.queues.get(app.queue or "")
    if not _books_are_whole(scene) or (queue and not queue.books_known):
        return "The size or the node of some containers or reservations, which this log leaves out."
    return f"The settings of {app.queue or 'its queue'}. Import the log with --conf capacity-scheduler.xml."


def _behind_reservation(scene: Scene, frame: Frame, ask: Ask) -> Answer | None:
    """A node holds one reservation, so more nodes with room than reservations leave one open."""
    rivals, nodes = unplaced_rivals(scene, ask), with_room(scene, frame, ask)
    if not nodes or len(nodes) > len(rivals):
        return None
    owners = listing(one.app for one in rivals)
    clause = (
        f"the room for {amount(frame, ask.size)} on {listing(node.id for node in nodes)} may be reserved for {owners}"
    )
    answer = Answer("unknown", clause, where=rivals[0].app)
    events = [scene.reader.event(one.state_seq or 0) for one in rivals[:3]]
    answer.seen(f"Other applications hold {count(len(rivals), 'reservation')}.", *events)
    answer.unknown("Which nodes they are on. The log names a reservation's node only when it ends.")
    roomy = {node.id for node in nodes}
    for app in dict.fromkeys(one.app for one in rivals[:10]):
        for ended in scene.hindsight(app, "reservation.ended")[: sum(one.app == app for one in rivals)]:
            if ended.data["node"] in roomy:
                answer.hindsight(f"At {scene.clock(ended.ms)} {app} gave up a reservation on {ended.data['node']}.")
    return answer


def _over_share(scene: Scene, frame: Frame, ask: Ask) -> Answer | None:
    if (limit := may_exceed_share(scene, frame, ask)) is None:
        return None
    clause = (
        f"user {ask.user} is over the {amount(frame, limit)} that is one user's share if all in {ask.queue} are asking"
    )
    return Answer("unknown", clause, where=ask.queue).unknown("Which users are asking. Their AMs' logs would tell.")


def _smallest_blocked(scene: Scene, frame: Frame, ask: Ask) -> Ask | None:
    largest, (step_mb, step_vcores) = asks.largest_ask(scene, frame, ask.app), frame.calculator.step
    if not obstacles(scene, frame, largest):
        return None
    sizes = range(step_mb, largest.size[0] + 1, step_mb)
    index = bisect_left(sizes, True, key=lambda mb: bool(obstacles(scene, frame, ask._replace(size=(mb, step_vcores)))))
    return ask._replace(size=(sizes[index], step_vcores)) if index < len(sizes) else largest


def _by_elimination(scene: Scene, frame: Frame, blocked: Ask) -> Answer:
    """An AM that lacked only a node would have reserved one. And room that has just come free proves nothing."""
    would, size = obstacles(scene, frame, blocked)[0], amount(frame, blocked.size)
    within = f"{would.where}." if would.cause == "queue-max" else ""
    stirred = any(
        one.ended and scene.now - one.ended < SETTLED_MS and f"{scene.cluster.apps[one.app].queue}.".startswith(within)
        for one in scene.cluster.containers.values()
    )
    if would.cause in ("queue-max", "cluster-full") and not stirred and not unplaced_rivals(scene, blocked):
        return would.inferred(f"The log does not show its AM's size, but one below {size} would have been granted.")
    answer = Answer("unknown", f"it is activated, and an AM of {size} or more would wait because {would.clause}")
    answer.holding, answer.reasons = would.holding, would.reasons
    return answer.unknown("The size of its AM. The application's submission, or its grant later on, would tell.")
