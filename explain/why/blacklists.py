"""An AM that has ruled out every node. The RM logs each change of a blacklist, but not whose it is."""

from clew.core.scheduler.usage import host_of
from clew.core.state.entities import App, Attempt
from clew.events import facts, log_facts
from clew.events.shapes import Event
from clew.events.text.times import utc_text
from clew.explain.moment import Moment
from clew.explain.why import sources
from clew.explain.why.answer import Answer
from clew.explain.why.asks import has_every_node, usable_nodes
from clew.explain.wording import count, listing

Change = Event[log_facts.AttemptBlacklisted]


def every_node_blacklisted(moment: Moment, app: App) -> Answer | None:
    registered = moment.entered(app.attempt, facts.ATTEMPT_STATE, "RUNNING") if app.attempt else None
    listed = _listed(moment, registered.ms if registered else 0)
    nodes = usable_nodes(moment, app.partition) if listed else []
    changes = [listed.get(host_of(node.id)) or listed.get(node.id) or listed.get(node.rack or "") for node in nodes]
    found = [change for change in changes if change]
    if not nodes or len(found) < len(nodes):
        return None
    first_ms, last_ms = min(one.ms for one in found), max(one.ms for one in found)
    if any(one.app == app.id and (one.started or 0) > last_ms for one in moment.cluster.containers.values()):
        return None
    others = [one.app for one in _attempts_during(moment, first_ms, last_ms) if one.app != app.id]
    every = "the only node" if len(nodes) == 1 else f"all {count(len(nodes), 'node')}"
    if others or not (moment.known.all_apps and has_every_node(moment)):
        answer = Answer("unknown", f"its AM may have blacklisted {every} that the log shows")
        answer.unknown(f"Whose blacklist it is. It could also be that of {listing(others) or 'one that is not shown'}.")
        answer.suspect("no-fit", "an AM gets nothing on a node that it has blacklisted", sources.am_log(app.id))
    else:
        answer = Answer("no-fit", f"its AM has blacklisted {every}, so no ask can be granted", where=app.id)
        answer.inferred("The lines name no application, but no other was running.")
    hosts = listing(host_of(node.id) for node in nodes)
    answer.seen(f"By {moment.clock(last_ms)}, {hosts} had been blacklisted.", *found[-3:])
    answer.remedy("Find what failed on those nodes: an AM blacklists a node after its tasks fail there.")
    return answer.read_am_log(app.id)


def _listed(moment: Moment, since_ms: int) -> dict[str, Change]:
    """Each host or rack that is on some AM's list, with the line that put it there."""
    listed: dict[str, Change] = {}
    for change in moment.find(log_facts.ATTEMPT_BLACKLISTED, about="", from_ms=since_ms):
        listed |= dict.fromkeys(change.data["added"], change)
        for name in change.data["removed"]:
            listed.pop(name, None)
    return listed


def _attempts_during(moment: Moment, first_ms: int, last_ms: int) -> list[Attempt]:
    """Those that had an AM at some time between the two."""
    attempts = moment.select(Attempt, "ended IS NULL OR ended >= ?", utc_text(first_ms))
    return [one for one in attempts if (one.started or 0) <= last_ms and one.state not in ("SUBMITTED", "SCHEDULED")]
