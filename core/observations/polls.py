"""A poll from start to end. Its events only note the RM's word; all is checked and adopted together at its end."""

from typing import Any, TypeVar

import msgspec

from clew.core.fold import apps as shared_apps
from clew.core.fold.effects import observed
from clew.core.fold.settings import change_settings
from clew.core.fold.transitions import enter
from clew.core.inference import asks, grants
from clew.core.inference.hindsight import marks, sightings
from clew.core.inference.queues import queue_names
from clew.core.lifecycles import APP, NODE
from clew.core.observations import apps, elimination, hindsight, nodes, queues
from clew.core.observations.checking import RACE_MS, busy_since, has_just_moved, overrules_log, record_change
from clew.core.state.cluster import Cluster
from clew.core.state.entities import App, Node
from clew.events import observations
from clew.events.observations import AppPolled, NodePolled, QueuePolled

Said = TypeVar("Said", AppPolled, NodePolled, QueuePolled)

_LONGEST_SILENCE_MS = 60_000
"""A log that has said nothing for longer may have ended, so the polls take over."""


@observed.on(observations.POLL_BEGAN)
def begin(cluster: Cluster, subject: None, data: observations.PollBegan) -> None:
    polls = cluster.polls
    follows_silence = polls.silence[0] == cluster.step and polls.silence[1] >= _LONGEST_SILENCE_MS
    polls.logged = data.get("logged") or (cluster.step - 1 > polls.last_step and not follows_silence)
    polls.skew_ms = data.get("skew_ms", 0)
    hindsight.begin(cluster)
    polls.previous_ms, polls.asked_ms, polls.answered_ms = polls.answered_ms, cluster.ms - data["took_ms"], cluster.ms
    polls.busy = busy_since(cluster, polls.asked_ms - RACE_MS) if polls.logged else None
    if data.get("full"):
        polls.every_ms = data.get("every_ms")
        for said in (polls.queues, polls.nodes, polls.apps, polls.containers, polls.unsettled):
            said.clear()
    if data.get("scheduler", cluster.scheduler) != cluster.scheduler:
        cluster.scheduler = data["scheduler"]
        cluster.forget_derived()
    cluster.version, cluster.cluster_ms = (
        data.get("version", cluster.version),
        data.get("cluster_ms", cluster.cluster_ms),
    )


@observed.on(observations.SETTINGS_POLLED)
def take_settings(cluster: Cluster, subject: None, data: observations.SettingsPolled) -> None:
    change_settings(cluster, None, {"changes": dict(data["settings"])})
    _drop_first_sightings(cluster)


def _drop_first_sightings(cluster: Cluster) -> None:
    """A setting has not changed just because the first poll shows it, or a later one is the first to imply it."""
    rows, is_first = cluster.outbox["setting_changes"], not cluster.polls.previous_ms
    rows[:] = [
        (seq, time, name, old, *rest)
        for seq, time, name, old, *rest in rows
        if seq != cluster.seq or old is not None or not (is_first or name.endswith(observations.IMPLIED))
    ]


@observed.on(observations.QUEUE_POLLED)
def note_queue(cluster: Cluster, subject: str, data: observations.QueuePolled) -> None:
    if queue_names.path_of(cluster, subject) != subject:
        return
    before = cluster.polls.queues.get(subject)
    said = cluster.polls.queues[subject] = _merged(before, data, QueuePolled)
    said.setdefault("settings", {})
    cluster.polls.queues_changed |= before is None or before["settings"] != said["settings"]
    cluster.queue(subject).leaf = data["leaf"]


@observed.on(observations.NODE_POLLED)
def note_node(cluster: Cluster, subject: str, data: observations.NodePolled) -> None:
    polls = cluster.polls
    polls.nodes[subject] = _merged(polls.nodes.get(subject), data, NodePolled)
    polls.events[subject], polls.unsettled[subject] = cluster.seq, None


@observed.on(observations.APP_POLLED)
def note_app(cluster: Cluster, subject: str, data: observations.AppPolled) -> None:
    polls = cluster.polls
    polls.apps[subject] = _merged(polls.apps.get(subject), data, AppPolled)
    polls.events[subject], polls.unsettled[subject] = cluster.seq, None


def _merged(before: Said | None, data: Said, kind: type[Said]) -> Said:
    """A copy, as it would come out of a snapshot."""
    fields: dict[str, Any] = {**before, **data} if before and data.get("partial") else {**data}
    fields.pop("partial", None)
    return msgspec.convert(fields, kind)


@observed.on(observations.POLL_ENDED)
def end(cluster: Cluster, subject: None, data: observations.PollEnded) -> None:
    polls = cluster.polls
    grants.stop_waiting(cluster)
    for key in data.get("gone", ()):
        polls.queues_changed |= key in polls.queues
        for said in (polls.queues, polls.nodes, polls.apps, polls.containers):
            said.pop(key, None)
    is_new = polls.failed_ms is not None or polls.lists != data["lists"]
    polls.lists, polls.failed_ms, polls.failure = list(data["lists"]), None, None
    has_same_settings, cluster.known.gap = hindsight.note_settings(cluster), None
    if polls.queues_changed or cluster.inference.allocations_reloaded is not None:
        queues.take_settings(cluster)
        _drop_first_sightings(cluster)
        polls.queues_changed = False
    if is_new or polls.logged:
        _retry_unknown(cluster)
    _drop_unlisted_nodes(cluster)
    _settle(cluster)
    _drop_unlisted_apps(cluster)
    queues.settle_all(cluster)
    hindsight.end(cluster, has_same_settings)
    _tidy(cluster)
    polls.busy, polls.events, polls.last_step = None, {}, cluster.step


def _retry_unknown(cluster: Cluster) -> None:
    """The RM's word on these has not changed, but the log or a silence has made them unknown since it was adopted."""
    polls = cluster.polls
    for key in polls.nodes:
        node = cluster.nodes.get(key)
        if (
            node is None
            or node.state == "FORGOTTEN"
            or not (node.books_known or (key in polls.unlisted and node.untracked))
        ):
            polls.unsettled[key] = None
    for key, said in polls.apps.items():
        app = cluster.apps.get(key)
        if app is None or not app.books_known or app.untracked or said.get("asks") or not cluster.known.asks(key):
            polls.unsettled[key] = None


def _settle(cluster: Cluster) -> None:
    """What is untracked depends on which containers are left, so first come the nodes that take some along."""
    polls = cluster.polls
    leaving = [
        key for key in polls.unsettled if key in polls.nodes and polls.nodes[key]["state"] not in nodes.SCHEDULED
    ]
    _settle_nodes(cluster, leaving)
    for key in [key for key in polls.unsettled if key in polls.apps]:
        if apps.settle(cluster, key, polls.apps[key]):
            del polls.unsettled[key]
            if polls.apps[key]["state"] in apps.ENDED:
                del polls.apps[key]
                polls.containers.pop(key, None)
    elimination.size_ams(cluster)
    elimination.hand_to_nodes(cluster)
    tried = set(leaving)
    _settle_nodes(cluster, [key for key in polls.unsettled if key not in polls.apps and key not in tried])


def _settle_nodes(cluster: Cluster, keys: list[str]) -> None:
    polls = cluster.polls
    for key in keys:
        if key not in polls.nodes or nodes.settle(cluster, key, polls.nodes[key]):
            del polls.unsettled[key]


def _drop_unlisted_apps(cluster: Cluster) -> None:
    """What is missing from a whole list is gone: the RM has restarted without it, or has let go of its record."""
    polls = cluster.polls
    if "apps" not in polls.lists and not polls.logged:
        cluster.known.all_apps = False
    elif "apps" in polls.lists:
        cluster.known.all_apps = True
        for app in [app for key, app in cluster.apps.items() if key not in polls.apps and app.state not in APP.final]:
            if _is_gone(cluster, app):
                shared_apps.move_app(cluster, app, "FORGOTTEN")
                apps.release(cluster, app)


def _drop_unlisted_nodes(cluster: Cluster) -> None:
    polls = cluster.polls
    if "nodes" in polls.lists:
        if not cluster.known.all_nodes:
            cluster.known.all_nodes = True
            cluster.forget_shares()
        for node in [node for key, node in cluster.nodes.items() if key not in polls.nodes]:
            if node.state not in NODE.final and _is_gone(cluster, node):
                enter(cluster, node, "FORGOTTEN")
                nodes.schedule(cluster, node, False)


def _is_gone(cluster: Cluster, thing: App | Node) -> bool:
    if has_just_moved(cluster, thing) or (cluster.polls.logged and thing.state in (None, "FINISHING")):
        return False
    is_logged = thing.state is not None and thing.id not in cluster.polls.adopted
    if is_logged and not overrules_log(cluster, thing.id, f"it has no such thing, but the log left it {thing.state}"):
        return False
    record_change(cluster, thing, "FORGOTTEN")
    return True


def _tidy(cluster: Cluster) -> None:
    """Drops the notes on what has left the state, whenever the notes have doubled."""
    polls = cluster.polls
    notes: list[dict[str, Any]] = [polls.adopted, polls.differences, polls.departed, polls.containers]
    if sum(map(len, notes)) > 2 * polls.notes_kept:
        present = {*cluster.containers, *cluster.attempts, *cluster.apps, *cluster.nodes, *cluster.queues}
        for kind in notes:
            for key in kind.keys() - present:
                del kind[key]
        polls.notes_kept = sum(map(len, notes))


@observed.on(observations.POLL_FAILED)
def fail(cluster: Cluster, subject: None, data: observations.PollFailed) -> None:
    """What only the polls told is unknown until the next one. What a log tells goes on."""
    polls = cluster.polls
    is_logged = data.get("logged") or (polls.failed_ms is None and cluster.step - 1 > polls.last_step and polls.logged)
    polls.failed_ms, polls.failure, polls.last_step = polls.failed_ms or cluster.ms, data["reason"], cluster.step
    queues.forget_limits(cluster)
    for key in list(cluster.known.apps_with_asks):
        if app := cluster.apps.get(key):
            asks.forget(cluster, app)
    for queue in cluster.queues.values():
        queue.untracked_pending_mb = None
        cluster.touch_queue(queue.id)
    if not is_logged and cluster.known.gap is None:
        sightings.finish(cluster)
        marks.enter_gap(cluster, cluster.ms, None)
