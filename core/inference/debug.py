"""Asks, from the CapacityScheduler's DEBUG lines.

The scheduler lists all of an application's asks when its AM changes them and when a node is offered to it. Between
listings, each grant uses one up. Whatever casts doubt on that, the asks are unknown until the next listing.
"""

from clew.core.fold.effects import detailed, inferred, use_details
from clew.core.inference import asks
from clew.core.lifecycles import APP, CONTAINER
from clew.core.state.cluster import Cluster
from clew.core.state.debug import Debug, Listing
from clew.core.state.entities import ANYWHERE, App
from clew.core.state.ledger import total
from clew.events import debug_facts, facts, log_facts
from clew.events.fields import NoFields, Size
from clew.events.ids import app_of_attempt
from clew.events.observations import AskPolled

LONGEST_SILENCE_MS = 5_000
"""Nodes beat every second or so, and each beat is logged. After this long without one, DEBUG has been switched off."""

SIGNS = (debug_facts.NODE_OFFERED, debug_facts.CALL_ANSWERED)
"""These show that the CapacityScheduler's own logger is still on."""

_BEFORE_A_GRANT_MS = 1_000
_SHORTEST_SWITCH_MS = 15_000
"""Switching a logger off and on again takes two commands, each with a JVM of its own."""
_IN_CALL = ("before-call", "after-call")


def _hear(cluster: Cluster) -> Debug:
    use_details(cluster)
    _expire(cluster)
    begins, cluster.debug.heard = cluster.debug.heard is None, cluster.ms
    if begins:
        _sum_up(cluster)
    return cluster.debug


def _expire(cluster: Cluster, silence_ms: int = LONGEST_SILENCE_MS) -> None:
    if cluster.debug.heard is not None and cluster.ms - cluster.debug.heard > silence_ms:
        forget_all(cluster)


def forget_all(cluster: Cluster) -> None:
    if cluster.debug.heard is None:
        return
    for key in list(cluster.debug.apps):
        _forget(cluster, key)
    for queue in cluster.queues.values():
        queue.untracked_pending_mb = None
        cluster.touch_queue(queue.id)
    cluster.debug = Debug()


@inferred.on(debug_facts.NODE_UPDATED)
def notice_silence(cluster: Cluster, subject: str, data: object) -> None:
    _expire(cluster)


for _kind in (facts.CONTAINER_STATE, facts.APP_STATE, facts.ATTEMPT_STATE, facts.NODE_STATE):
    detailed.steps["before", _kind].append(notice_silence)


@inferred.on(debug_facts.NODE_OFFERED)
def offer(cluster: Cluster, subject: str, data: Size) -> None:
    _hear(cluster)
    _close_offers(cluster)


@inferred.on(debug_facts.ASKS_LISTED)
def begin_listing(cluster: Cluster, subject: str | None, data: debug_facts.AsksListed) -> None:
    occasion = data["occasion"]
    if occasion in _IN_CALL:
        _hear(cluster)
    else:  # Other loggers print these.
        _expire(cluster)
        _close_offers(cluster)
    listings = cluster.debug.listings
    if subject is None:
        calling = [key for key, listing in listings.items() if listing.occasion == "before-call"]
        for key in calling:
            listings[key] = Listing(occasion, spoilt=len(calling) > 1, follows_asks=bool(listings[key].asks))
    elif cluster.debug.heard is not None:
        _close(cluster, subject)
        listings[subject] = Listing(occasion)


@inferred.on(debug_facts.ASK_INTRODUCED)
def introduce(cluster: Cluster, subject: str, data: NoFields) -> None:
    debug = cluster.debug
    if debug.heard is None:
        return
    debug.introduced.append(subject)
    debug.speaker = subject
    if subject not in debug.listings:  # It was taken for complete too soon.
        _forget(cluster, subject)
    if len(debug.introduced) > 1:
        for key in debug.listings.keys() & debug.introduced:
            debug.listings[key].spoilt = True


@inferred.on(debug_facts.ASK_LISTED)
def list_ask(cluster: Cluster, subject: None, data: AskPolled) -> None:
    debug = cluster.debug
    if data["place"] == ANYWHERE and debug.introduced:
        debug.introduced.pop()
        _confirm(cluster)
    if listing := debug.listings.get(debug.speaker or ""):
        listing.asks.append(data.copy())


@inferred.on(debug_facts.CALL_ANSWERED)
def answer(cluster: Cluster, subject: str, data: NoFields) -> None:
    debug, key = _hear(cluster), app_of_attempt(subject)
    if (listing := debug.listings.get(key)) and listing.occasion in _IN_CALL:
        _close(cluster, key)
    if debug.blacklisted and (app := cluster.apps.get(key)):
        added, removed = debug.blacklisted
        blacklist = app.blacklist if cluster.attempt(subject).state in (None, "RUNNING") else app.am_blacklist
        blacklist |= dict.fromkeys(added)
        for place in removed:
            blacklist.pop(place, None)
    debug.blacklisted = None


@detailed.on(log_facts.ATTEMPT_BLACKLISTED)
def note_blacklist(cluster: Cluster, subject: None, data: log_facts.AttemptBlacklisted) -> None:
    if cluster.debug.heard is not None:
        cluster.debug.blacklisted = list(data["added"]), list(data["removed"])


def _close_offers(cluster: Cluster) -> None:
    """The scheduler has moved on, so what it was listing is complete."""
    for key in [key for key, listing in cluster.debug.listings.items() if listing.occasion not in _IN_CALL]:
        _close(cluster, key)


def _close(cluster: Cluster, key: str) -> None:
    debug = cluster.debug
    if (listing := debug.listings.pop(key, None)) is None:
        return
    is_whole = not listing.spoilt and key not in debug.introduced and listing.occasion != "before-call"
    debug.introduced = [other for other in debug.introduced if other != key]
    debug.speaker = None if debug.speaker == key else debug.speaker
    if not is_whole or (app := cluster.app(key)).state in APP.final:
        _forget(cluster, key)
    elif listing.asks or listing.follows_asks:
        _adopt(cluster, app, [ask for ask in listing.asks if ask["count"] > 0])
    elif listing.occasion == "after-call" or key not in debug.apps or total(app.usage.values()).pending_mb:
        _forget(cluster, key)
        debug.unconfirmed[key] = None


def _confirm(cluster: Cluster) -> None:
    """Between two listed asks the loggers for those were on, so a listing of none meant none."""
    debug = cluster.debug
    unconfirmed = debug.unconfirmed if cluster.ms - debug.listed < _SHORTEST_SWITCH_MS else {}
    debug.unconfirmed, debug.listed = {}, cluster.ms
    for app in filter(None, map(cluster.apps.get, unconfirmed)):
        _adopt(cluster, app, [])


@detailed.on(log_facts.CONTAINER_ASSIGNED)
def use_up(cluster: Cluster, subject: str, data: log_facts.ContainerAssigned) -> None:
    container = cluster.containers[subject]
    if container.state != "ALLOCATED":
        return
    _expire(cluster, _BEFORE_A_GRANT_MS)
    _close(cluster, container.app)
    if container.app in cluster.debug.apps:
        asks.use_up(cluster, cluster.apps[container.app], container)
    if container.app not in cluster.known.apps_with_asks:  # It was granted what no line showed it to ask for.
        _forget(cluster, container.app)


@detailed.on(facts.CONTAINER_STATE)
def give_back(cluster: Cluster, subject: str, data: facts.ContainerState) -> None:
    """The RM itself asks again for a container that ends before its AM has heard of it."""
    if data["old"] == "ALLOCATED" and data["new"] in CONTAINER.final:
        _doubt(cluster, cluster.containers[subject].app)


@detailed.on(facts.RESIZE_REQUESTED)
def ask_for_increase(cluster: Cluster, subject: str, data: facts.ResizeRequested) -> None:
    if data["kind"] == "increase":
        _doubt(cluster, cluster.containers[subject].app)


def _doubt(cluster: Cluster, key: str) -> None:
    _close(cluster, key)
    _forget(cluster, key)


@detailed.on(facts.APP_STATE)
def begin_or_end_app(cluster: Cluster, subject: str, data: facts.AppState) -> None:
    if data["new"] in APP.final:
        _doubt(cluster, subject)
        _sum_up(cluster)
    elif data["old"] == "NEW" and cluster.debug.heard is not None:
        _adopt(cluster, cluster.apps[subject], [])


@detailed.on(log_facts.ATTEMPT_DONE)
def drop_attempt(cluster: Cluster, subject: str, data: NoFields) -> None:
    app = cluster.apps[app_of_attempt(subject)]
    _doubt(cluster, app.id)
    if cluster.debug.heard is not None:
        app.blacklist, app.am_blacklist = {}, {}
        if app.state not in APP.final:
            _adopt(cluster, app, [])
        _sum_up(cluster)


def change_queue(cluster: Cluster, subject: str, data: object) -> None:
    _sum_up(cluster)


detailed.on(facts.APP_PLACED)(change_queue)
detailed.on(facts.APP_MOVED)(change_queue)


@detailed.before(facts.RM_STARTED)
def restart(cluster: Cluster, subject: None, data: facts.RmStarted) -> None:
    forget_all(cluster)


def _adopt(cluster: Cluster, app: App, listed: list[AskPolled]) -> None:
    asks.adopt(cluster, app, listed)
    cluster.debug.unconfirmed.pop(app.id, None)
    if app.id not in cluster.debug.apps:
        cluster.debug.apps[app.id] = None
        _sum_up(cluster)


def _forget(cluster: Cluster, key: str) -> None:
    cluster.debug.unconfirmed.pop(key, None)
    if cluster.debug.apps.pop(key, False) is None and (app := cluster.apps.get(key)):
        asks.forget(cluster, app)


def _sum_up(cluster: Cluster) -> None:
    """What a queue has pending is known once the asks of every application in it are."""
    if not cluster.known.all_apps or cluster.debug.heard is None:
        return
    unknown = [app for app in cluster.apps.values() if app.state not in APP.final and not cluster.known.asks(app.id)]
    in_doubt = {queue.id for app in unknown for queue in cluster.lineage(app.queue)}
    for path, queue in cluster.queues.items():
        if queue.untracked_pending_mb == (0 if path in in_doubt else None):
            queue.untracked_pending_mb = None if path in in_doubt else 0
            cluster.touch_queue(path)
