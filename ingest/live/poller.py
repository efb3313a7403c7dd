"""Takes a poll from the active RM, and asks no more of it than it must."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

from clew.events.ids import owners_of_container
from clew.events.observations import AppPolled
from clew.ingest.live.addresses import Address
from clew.ingest.live.client import Client, NoAnswerError, RefusedError
from clew.ingest.live.polls import ENDED, Poll
from clew.ingest.live.replies import Info, Reply

LIVING = "NEW,NEW_SAVING,SUBMITTED,ACCEPTED,RUNNING"
DETAILS_A_POLL = 100
"""Requests for one application's asks or containers. Those that have to wait go first in the next poll."""
DETAILS_S = 2.0
MOST_EARLIER_APPS = 1000

_ASKS_SHARE = 0.8
"""Asks explain a wait, so they go first. Lists only name what the totals count already."""
_OVERLAP_MS = 60_000
"""An application is stamped as finished a while before the RM lists it so."""
_LIST_LASTS_S = 60
"""Containers can take each other's place and leave the totals as they were."""
_SLIM = {"deSelects": "resourceRequests"}


class Poller:
    def __init__(self, client: Client, addresses: list[Address], since_ms: int | None, details: int) -> None:
        """`since_ms` is when the store's last poll was."""
        self._client, self._addresses, self._details = client, addresses, details
        self.active = addresses[0]
        self._since_ms = since_ms
        self._last: Poll | None = None
        self._asked: dict[tuple[str, str], float] = {}  # When each detail was last fetched.
        self._listed: dict[str, object] = {}  # Each application's totals when its containers were last listed.

    def poll(self, is_booked: Callable[[str, AppPolled], bool]) -> Poll:
        """`is_booked` says whether the store knows an application's containers already. Raises NoAnswerError."""
        info = self._find_active()
        poll, last = Poll(str(self.active), self._client.now_ms()), self._last
        poll.add(Reply(cluster_info=info))
        if last is None or last.cluster_ms != poll.cluster_ms:
            last, self._listed = None, {}
            with suppress(NoAnswerError):  # It may be for admins only, or not pass a gateway.
                poll.add(self._client.reply(self.active, f"{self.active.root}/conf", {"format": "json"}))
        else:
            poll.settings = dict(last.settings)
        poll.add(self._whole("scheduler"))
        # In this order an application that ends between the two requests is in both, and not in neither.
        poll.add(self._whole("apps", {"states": LIVING, **_SLIM}), with_asks=None)
        poll.add(self._whole("apps", {"states": ",".join(ENDED), **self._recent(poll), **_SLIM}))
        poll.add(self._whole("nodes"))
        poll.lists.append("nodes")
        # The queues were counted first, so a shorter list means that the RM leaves out other users' applications.
        if len(poll.apps) >= (poll.counted_apps() or 0):
            poll.lists.append("apps")
        self._add_details(poll, last, is_booked)
        poll.answered_ms, poll.skew_ms = self._client.now_ms(), self._client.skew_ms
        self._last, self._since_ms = poll, poll.asked_ms
        return poll

    def _find_active(self) -> Info:
        """Each RM says of itself whether it is active. A standby's redirect is not followed: 2.7 drops the query."""
        failures: list[NoAnswerError] = []
        for address in sorted(self._addresses, key=lambda address: address != self.active):
            try:
                info = self._client.reply(address, f"{address.api}/info").cluster_info
                if info is None:
                    raise RefusedError(f"{address} answered, but not as a ResourceManager; check the host and port")
                if info.ha_state in (None, "ACTIVE"):
                    self.active = address
                    return info
                alone = ", or starting; if it is one of a pair, give both addresses" * (len(self._addresses) == 1)
                failures.append(NoAnswerError(f"{address} is on standby{alone}"))
            except NoAnswerError as error:
                failures.append(error)
        message = " And ".join(f"{failure}." for failure in sorted(failures, key=str)).rstrip(".")
        if all(isinstance(one, RefusedError) for one in failures):
            raise RefusedError(message)
        raise NoAnswerError(message, any(one.is_struggling for one in failures))

    def _get(self, page: str, query: Mapping[str, str] | None = None) -> Reply:
        return self._client.reply(self.active, f"{self.active.api}/{page}", query)

    def _whole(self, page: str, query: Mapping[str, str] | None = None) -> Reply:
        """Anything else that parses, such as a gateway's `{}`, must not pass for an empty cluster."""
        reply = self._get(page, query)
        if getattr(reply, page) == getattr(Reply(), page):
            raise NoAnswerError(f"{self.active} sent something else for its {page}")
        return reply

    def _recent(self, poll: Poll) -> dict[str, str]:
        """A first poll goes back a day. Hadoop applies a limit in no useful order, so it is only a safeguard."""
        if self._since_ms is None:
            return {"finishedTimeBegin": str(poll.asked_ms - 86_400_000), "limit": str(MOST_EARLIER_APPS)}
        return {"finishedTimeBegin": str(max(1, self._since_ms - _OVERLAP_MS))}

    def _add_details(self, poll: Poll, last: Poll | None, is_booked: Callable[[str, AppPolled], bool]) -> None:
        live = {key: app for key, app in poll.apps.items() if app["state"] not in ENDED and "submitted" in app}
        asks = [("asks", key) for key in self._lacking_asks(poll, last, live)]
        lists = [("containers", key) for key, app in live.items() if self._lacks_list(key, app, is_booked)]
        for some in (asks, lists):
            some.sort(key=lambda detail: self._asked.get(detail, 0))
        first = round(_ASKS_SHARE * self._details)
        wanted = [*asks[:first], *lists, *asks[first:]]
        deadline = time.monotonic() + DETAILS_S * self._details / DETAILS_A_POLL
        for detail in wanted[: self._details]:
            if time.monotonic() > deadline:
                break
            self._asked[detail] = time.monotonic()
            with suppress(RefusedError):  # It has ended meanwhile, or an ACL hides it.
                (self._add_asks if detail[0] == "asks" else self._add_containers)(poll, detail[1])
        self._asked = {detail: at for detail, at in self._asked.items() if detail[1] in live}
        self._listed = {key: totals for key, totals in self._listed.items() if key in live}

    def _lacking_asks(self, poll: Poll, last: Poll | None, live: dict[str, AppPolled]) -> Iterator[str]:
        """Where nothing is pending there are none, and while the same amount is pending, they are the same."""
        if tuple(int(part) for part in (poll.version or "3.0").split(".")[:2] if part.isdecimal()) < (2, 7):
            return
        queues = {name: queue for path, queue in poll.queues.items() for name in (path.rpartition(".")[2], path)}
        for key, app in live.items():
            before, queue = last.apps.get(key) if last else None, queues.get(app.get("queue", ""))
            if "asks" in app:
                continue
            if queue and queue.get("pending_containers") == 0 and key not in poll.pending_mb:
                app["asks"] = []
            elif last and before and "asks" in before and _is_unchanged(key, poll, last):
                app["asks"] = before["asks"]
            else:
                yield key

    def _add_asks(self, poll: Poll, key: str) -> None:
        alone = Poll(poll.source)
        alone.add(self._get(f"apps/{key}"))
        if "asks" in (app := alone.apps.get(key, poll.apps[key])):
            poll.apps[key]["asks"] = app["asks"]

    def _lacks_list(self, key: str, app: AppPolled, is_booked: Callable[[str, AppPolled], bool]) -> bool:
        is_possible = "am_container" in app and bool(app.get("containers"))
        is_stale = time.monotonic() - self._asked.get(("containers", key), 0) > _LIST_LASTS_S
        return is_possible and not is_booked(key, app) and (is_stale or self._listed.get(key) != _totals(app))

    def _add_containers(self, poll: Poll, key: str) -> None:
        attempt = owners_of_container(poll.apps[key]["am_container"])[1]
        self._listed[key] = _totals(poll.apps[key])
        poll.add_containers(key, self._get(f"apps/{key}/appattempts/{attempt}/containers"))

    def start_again(self) -> None:
        """The next poll will be stored whole, so it needs every list."""
        self._listed = {}


def _totals(app: AppPolled) -> object:
    return app.get("am_container"), app.get("allocated"), app.get("containers")


def _is_unchanged(key: str, poll: Poll, last: Poll) -> bool:
    """The FairScheduler gives no pending amount for an application, so there its queue's figures must do."""
    path = poll.apps[key].get("queue", "")
    now: int | None
    if key in poll.pending_mb:
        now, before = poll.pending_mb[key], last.pending_mb.get(key)
    else:
        now, before = (
            one.queues[path].get("pending_containers") if path in one.queues else None for one in (poll, last)
        )
    return now is not None and now == before and _totals(poll.apps[key]) == _totals(last.apps[key])
