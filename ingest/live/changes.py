"""A series of polls as events: the first whole, and of each later one only what has changed."""

from collections.abc import Iterator, Mapping
from typing import TypeVar, cast

from clew.events import observations
from clew.events.observations import AppPolled, ContainerPolled, NodePolled, QueuePolled
from clew.events.shapes import Data, Draft, draft
from clew.ingest.live.polls import ENDED, Poll

Said = TypeVar("Said", AppPolled, NodePolled, QueuePolled)

_ALWAYS_GROWING = ("memory_seconds", "vcore_seconds")
_ALWAYS_GIVEN = ("state", "leaf", *_ALWAYS_GROWING)
_UNCOMPARED = dict.fromkeys(_ALWAYS_GROWING)
_WAVERING = 0.05


class Changes:
    def __init__(self) -> None:
        self.last: Poll | None = None
        self.containers: dict[str, dict[str, ContainerPolled]] = {}  # Each live application's last list.
        self._settings: dict[str, str] = {}
        self._is_broken = True

    def start_again(self) -> None:
        """The next poll is stored whole, because something else may have come between it and the last."""
        self._is_broken = True

    def of(self, poll: Poll, logged: bool = False) -> list[Draft]:
        is_full = self._is_broken or self.last is None or self.last.cluster_ms != poll.cluster_ms
        if self.last:
            _steady(poll.queues, self.last.queues)
        before = Poll(poll.source) if is_full or self.last is None else self.last
        if is_full:
            self.containers, self._settings = {}, {}
        events = [_began(poll, before, is_full, logged), *self._differences(poll, before), _ended(poll, before)]
        self.containers = {key: one for key, one in self.containers.items() if _is_live(poll.apps.get(key))}
        self.last, self._is_broken = poll, False
        return events

    def _differences(self, poll: Poll, before: Poll) -> Iterator[Draft]:
        if changed := {name: value for name, value in poll.settings.items() if self._settings.get(name) != value}:
            self._settings |= changed
            yield draft(observations.SETTINGS_POLLED, None, {"settings": dict(sorted(changed.items()))})
        for path, queue in poll.queues.items():
            if queue != before.queues.get(path):
                yield draft(observations.QUEUE_POLLED, path, _news(queue, before.queues.get(path)))
        for key, node in poll.nodes.items():
            if node != before.nodes.get(key):
                yield draft(observations.NODE_POLLED, key, _news(node, before.nodes.get(key)))
        changed_apps = {key for key, app in poll.apps.items() if _has_changed(app, before.apps.get(key))}
        for key in sorted(changed_apps | poll.containers.keys(), key=lambda key: (len(key), key)):
            listing = self._listing(key, poll.containers.get(key))
            if listing or key in changed_apps:
                app = poll.apps[key]
                yield draft(observations.APP_POLLED, key, _news(app, before.apps.get(key) if _is_live(app) else None))
            if listing:
                yield draft(observations.CONTAINERS_POLLED, key, listing)

    def _listing(self, app: str, now: dict[str, ContainerPolled] | None) -> observations.ContainersPolled | None:
        before = self.containers.get(app)
        if now is None or now == before:
            return None
        self.containers[app] = now
        return {
            "added": [one for key, one in sorted(now.items()) if one != (before or {}).get(key)],
            "removed": sorted((before or {}).keys() - now.keys()),
            "full": before is None,
        }


def _news(said: Said, before: Said | None) -> Said:
    """A field that has gone cannot be told from one that has not changed, so then all are given."""
    if before is None or before.keys() - said.keys():
        return said
    earlier: Data = dict(before)
    changed = {name: value for name, value in said.items() if name in _ALWAYS_GIVEN or value != earlier.get(name)}
    return cast(Said, changed | {"partial": True})


def _is_live(app: AppPolled | None) -> bool:
    return app is not None and app["state"] not in ENDED


def _has_changed(app: AppPolled, before: AppPolled | None) -> bool:
    """What a live application has used so far follows from what it holds, so that alone is no change."""
    if before is None or app["state"] in ENDED:
        return app != before
    return {**app, **_UNCOMPARED} != {**before, **_UNCOMPARED}


def _steady(queues: Mapping[str, QueuePolled], before: Mapping[str, QueuePolled]) -> None:
    for path, queue in queues.items():
        earlier = before[path]["settings"] if path in before else {}
        for name in observations.IMPLIED:
            old, new = earlier.get(name), queue["settings"].get(name)
            if old and (new is None or abs(float(new) - float(old)) <= _WAVERING * float(old)):
                queue["settings"][name] = old


def _began(poll: Poll, before: Poll, is_full: bool, logged: bool) -> Draft:
    data = observations.PollBegan(took_ms=max(0, poll.answered_ms - poll.asked_ms))
    if is_full:
        data["full"] = True
        if poll.every_ms:
            data["every_ms"] = poll.every_ms
    if poll.skew_ms:
        data["skew_ms"] = poll.skew_ms
    if logged:
        data["logged"] = True
    if poll.version and poll.version != before.version:
        data["version"] = poll.version
    if poll.scheduler and poll.scheduler != before.scheduler:
        data["scheduler"] = poll.scheduler
    if poll.cluster_ms and poll.cluster_ms != before.cluster_ms:
        data["cluster_ms"] = poll.cluster_ms
    return draft(observations.POLL_BEGAN, None, data)


def _ended(poll: Poll, before: Poll) -> Draft:
    data = observations.PollEnded(lists=sorted(set(poll.lists)))
    gone = [*(before.queues.keys() - poll.queues.keys()), *(before.nodes.keys() - poll.nodes.keys())]
    gone += [key for key, app in before.apps.items() if _is_live(app) and key not in poll.apps]
    if gone:
        data["gone"] = sorted(gone)
    return draft(observations.POLL_ENDED, None, data)
