"""Each application's use of the cluster, from its containers and from the RM's own running totals."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from clew.events import checkpoint_facts, facts, log_facts, observations
from clew.events.shapes import AnyEvent, Data, Event
from clew.events.text.times import utc_text
from clew.explain.grouping import grouped
from clew.explain.usage.containers import Charge, Containers, containers_by_app, in_ms
from clew.replay.gaps import gaps, is_filtered
from clew.store.reader import END, Reader

AGREEMENT = 0.01
"""The RM reads its clock a moment before it logs, and rounds each container down."""
_SHORT_MS = 60_000
_ENDED = ("FINISHED", "FAILED", "KILLED")

Remark = Literal["from-rm", "at-least", "restart", "off-books", "resize", "lower", "lacks-start", "cut", "gpus"]


class Reading(NamedTuple):
    """The RM's totals at a moment, and what the application held from then on."""

    ms: int
    mb_seconds: int
    vcore_seconds: int
    allocated: Sequence[int] = (0, 0)
    gpu_seconds: int | None = None


@dataclass
class Account:
    id: str
    name: str | None
    user: str | None
    queues: list[tuple[int, str | None]]  # Each from a time on.
    from_ms: int
    to_ms: int
    charges: list[Charge] = field(default_factory=list)
    remarks: set[Remark] = field(default_factory=set)
    rm_excess: float = 0  # In MB-seconds: by how much the RM's figure is higher, where it is not the one used.
    vcores_counted: float = 1  # These two are shares of the charges: the RM rounds each container down to a second.
    gpus_counted: float = 1


def accounts(reader: Reader, from_ms: int, to_ms: int) -> Iterator[Account]:
    """Of the applications that were alive at some time in the window."""
    sql = f"""SELECT id, name, user, queue, state, allocated_mb, {in_ms("submitted")} AS submitted,
            {in_ms("ended")} AS ended, {in_ms("am_granted")} AS am_granted
        FROM apps WHERE coalesce(ended, ?1) >= ?1 AND coalesce(submitted, ?2) <= ?2"""
    apps = reader.rows(sql, utc_text(from_ms), utc_text(to_ms))
    containers = containers_by_app(reader, {app["id"]: app["ended"] for app in apps})
    kinds = facts.APP_SUBMITTED, facts.APP_PLACED, facts.APP_MOVED, log_facts.APP_SUMMARIZED, observations.APP_POLLED
    events = grouped(reader.find(*kinds, about=[app["id"] for app in apps]), lambda event: event.subject)
    log = _Log(reader)
    for app in apps:
        yield log.account(app, containers[app["id"]], events.get(app["id"], []))


class _Log:
    """What a store's events cover."""

    def __init__(self, reader: Reader) -> None:
        self.first_ms, self.last_ms = reader.span() or (0, 0)
        self.is_filtered = is_filtered(reader)
        self.gaps = [(gap.from_ms, gap.to_ms or self.last_ms) for gap in gaps(reader)]
        sql = f"""SELECT subject, {in_ms("time")} AS ms FROM inferred_transitions
            WHERE new_state = 'FORGOTTEN' AND subject GLOB 'application_*' ORDER BY time"""
        self.forgotten = grouped(reader.rows(sql), lambda row: row["subject"])
        self.last_poll_ms = poll.ms if reader.has_polls and (poll := reader.latest(observations.POLL_ENDED)) else 0
        self.paths = paths_by_name(reader)
        endings = reader.find(checkpoint_facts.WINDOW_ENDED)
        self.ends_at_cut = any(event.ms >= self.last_ms for event in endings)
        self.restated = {event.subject for event in reader.find(checkpoint_facts.APP_RESTATED)} if endings else set()

    def account(self, app: Data, containers: Containers, events: list[Event]) -> Account:
        summaries = [event for event in events if event.type == log_facts.APP_SUMMARIZED]
        said = summaries[0].data if summaries else {}
        restarts = [row["ms"] for row in self.forgotten.get(app["id"], ())]
        lost_ms = restarts[-1] if restarts and app["state"] == "FORGOTTEN" else None
        to_ms = min(app["ended"] or lost_ms or said.get("finish_ms") or self.last_ms, self.last_ms)
        from_ms = min(app["submitted"] or said.get("start_ms") or self.first_ms, to_ms)
        queues = queues_over_time(app, events, self.paths)
        account = Account(app["id"], app["name"], app["user"], queues, from_ms, to_ms)
        account.charges = containers.charges
        polled = list(_polled(events, to_ms))
        totals = [
            Reading(to_ms, data["memory_seconds"], data["vcore_seconds"], gpu_seconds=data.get("gpu_seconds"))
            for data in (event.data for event in summaries)
            if "memory_seconds" in data and "vcore_seconds" in data
        ]
        last_polled = polled[-1] if polled and app["ended"] and not polled[-1].allocated[0] else None
        final = max(totals, key=lambda reading: reading.mb_seconds, default=last_polled)
        unseen = self._unseen(from_ms, to_ms)
        is_logged = any(event.type in (facts.APP_SUBMITTED, facts.APP_PLACED) for event in events)
        is_whole = is_logged and app["submitted"] and not (unseen or containers.unmeasured or self.is_filtered)
        was_recovered = bool(restarts) and restarts[0] < to_ms
        if is_whole:
            if final:
                _compare(account, final, containers, was_recovered)
        elif polled:
            is_final_new = final and totals and final.mb_seconds >= polled[-1].mb_seconds
            readings = [*polled, final] if final and is_final_new else polled
            tail_ms = to_ms if app["ended"] else min(to_ms, self.last_poll_ms)
            if from_ms < self.first_ms < readings[0].ms and not was_recovered:
                readings = [*_worked_back(readings[0], self.first_ms, containers), *readings]
            _from_polls(account, readings, tail_ms, restarts[0] if was_recovered else END)
        else:
            # A summary that a later RM printed has what was saved, which is before the AM's container ended.
            is_low = was_recovered or (summaries and summaries[0].ms > to_ms + _SHORT_MS)
            if final and not (is_low and final.mb_seconds < _totals(account.charges)[0]):
                is_vague = containers.unsized or self.is_filtered or not unseen
                _make_up(account, final, [(app["am_granted"] or from_ms, to_ms)] if is_vague else unseen)
            if is_low or not final:
                is_broken = restarts or self.is_filtered or any(end > self.first_ms for _, end in unseen)
                is_known_since = not (is_low or is_broken or containers.unsized or app["allocated_mb"] is None)
                account.remarks.add("lacks-start" if is_known_since else "at-least")
        if containers.were_off_the_books and (is_whole or not polled) and "from-rm" not in account.remarks:
            account.remarks.add("off-books")
        # The RM's totals correct an application's whole life, so a part of it comes out differently on its own.
        is_settled = app["ended"] and (summaries or final)
        if app["id"] in self.restated or (self.ends_at_cut and not is_settled):
            account.remarks.add("cut")
        return account

    def _unseen(self, from_ms: int, to_ms: int) -> list[tuple[int, int]]:
        """The parts of a life that come before the log, or in a gap. Submission is logged a moment after its time."""
        before = [(from_ms, min(to_ms, self.first_ms))] if from_ms < self.first_ms - 1000 else []
        return before + [(max(a, from_ms), min(b, to_ms)) for a, b in self.gaps if a < to_ms and b > from_ms]


def paths_by_name(reader: Reader) -> dict[str, str]:
    """Each queue under its path, and under every end of that. Of those that share an end, the first has it."""
    paths = [row["id"] for row in reader.rows("SELECT id FROM queues")]
    return {path.split(".", skipped)[-1]: path for path in reversed(paths) for skipped in range(path.count(".") + 1)}


def queues_over_time(app: Data, events: Sequence[AnyEvent], paths: dict[str, str]) -> list[tuple[int, str | None]]:
    """The table has the last. Earlier ones are named in the events, perhaps without their path."""
    named: list[tuple[int, str | None]] = []
    for event in events:
        if event.type in (facts.APP_PLACED, facts.APP_MOVED, observations.APP_POLLED) and "queue" in event.data:
            name = event.data["queue"]
            path = paths.get(name, name)
            if not named or event.ms <= (app["am_granted"] or 0):  # The first name may be the one it asked for.
                named = [(event.ms, path)]
            elif named[-1][1] != path and event.type != facts.APP_PLACED:
                named.append((event.ms, path))
    ms, last_named = named.pop() if named else (0, None)
    return [*named, (ms, app["queue"] or last_named)]  # The table has none if the log ends in a gap.


def _polled(events: list[Event], end_ms: int) -> Iterator[Reading]:
    allocated: Sequence[int] = (0, 0)
    at_end = -1  # A later RM lists an ended application again, without what it used.
    for event in events:
        if event.type == observations.APP_POLLED:
            allocated = event.data.get("allocated", allocated if event.data.get("partial") else (0, 0))
            if event.data.get("memory_seconds", -1) >= max(at_end, 0):
                totals = event.data["memory_seconds"], event.data.get("vcore_seconds", 0)
                yield Reading(min(event.ms, end_ms), *totals, allocated)
                at_end = totals[0] if event.data["state"] in _ENDED else at_end


def _totals(charges: list[Charge]) -> tuple[float, float, float]:
    memory = vcores = gpus = 0.0
    for charge in charges:
        ms = charge.to_ms - charge.from_ms
        memory, vcores, gpus = memory + ms * charge.memory_mb, vcores + ms * charge.vcores, gpus + ms * charge.gpus
    return memory / 1000, vcores / 1000, gpus / 1000


def _compare(account: Account, final: Reading, containers: Containers, was_recovered: bool) -> None:
    """The events seem whole. The RM's figure stands, unless it is lower, or made in a way that is known to err."""
    memory = _totals(account.charges)[0]
    excess = final.mb_seconds - memory
    agrees = abs(excess) <= AGREEMENT * memory + containers.count
    if (was_recovered or containers.has_resized) and abs(excess) > containers.count:
        if not agrees:
            account.remarks.add("restart" if was_recovered else "resize")
            account.rm_excess = excess
    elif excess < 0 and not agrees:
        account.remarks.add("lower")
        account.rm_excess = excess
    elif not agrees:
        _make_up(account, final, [(account.from_ms, account.to_ms)])
    else:
        _bill_as(account, final)


def _bill_as(account: Account, final: Reading) -> None:
    """So that the parts of its life add up to the RM's figures."""
    memory, vcores, gpus = _totals(account.charges)
    if memory:
        share = final.mb_seconds / memory
        account.charges = [
            Charge(start, end, mb * share, cores, cards, is_spread)
            for start, end, mb, cores, cards, is_spread in account.charges
        ]
    if vcores:
        account.vcores_counted = final.vcore_seconds / vcores
    if gpus and final.gpu_seconds is not None:
        account.gpus_counted = final.gpu_seconds / gpus


def _make_up(account: Account, final: Reading, times: list[tuple[int, int]]) -> None:
    """Brings the account to the RM's figures. What the events lack is spread evenly over the given times."""
    account.remarks |= {"from-rm", "gpus"} if final.gpu_seconds is None else {"from-rm"}
    times = [(min(start, end - 1), end) for start, end in times]
    seconds = sum(end - start for start, end in times) / 1000
    pairs = zip((final.mb_seconds, final.vcore_seconds, final.gpu_seconds or 0), _totals(account.charges), strict=True)
    memory, vcores, gpus = (max(stated - seen, 0) / seconds for stated, seen in pairs)
    account.charges += [Charge(start, end, memory, vcores, gpus, True) for start, end in times]
    _bill_as(account, final)


def _worked_back(first: Reading, start_ms: int, containers: Containers) -> Iterator[Reading]:
    """The totals at the store's start. A steady application is not polled again, so a window may long lack them."""
    seen = [
        one._replace(from_ms=max(one.from_ms, start_ms), to_ms=min(one.to_ms, first.ms)) for one in containers.charges
    ]
    memory, vcores, _ = _totals([one for one in seen if one.from_ms < one.to_ms])
    if 0 < memory <= first.mb_seconds:
        yield Reading(start_ms, round(first.mb_seconds - memory), max(round(first.vcore_seconds - vcores), 0))


def _from_polls(account: Account, readings: list[Reading], tail_ms: int, restart_ms: int) -> None:
    """Polls miss short containers, but the RM's totals do not. A poll is stored only if something had changed."""
    account.remarks |= {"from-rm", "gpus"}
    account.charges = [Charge(one.from_ms, one.to_ms, 0, 0, one.gpus) for one in account.charges if one.gpus]
    before = Reading(account.from_ms, 0, 0)
    for reading in readings:
        start_ms = min(before.ms, reading.ms - 1)
        seconds = (reading.ms - start_ms) / 1000
        memory_mb = (reading.mb_seconds - before.mb_seconds) / seconds
        vcores = (reading.vcore_seconds - before.vcore_seconds) / seconds
        if memory_mb < 0 or reading.ms >= restart_ms or "restart" in account.remarks:
            # A new RM forgets the containers that had ended, and counts the others from their grant again.
            account.remarks |= {"restart", "at-least"}
            memory_mb, vcores = before.allocated[:2]
        is_steady = abs(memory_mb - before.allocated[0]) <= 0.1 * memory_mb
        is_spread = reading.ms - start_ms > _SHORT_MS and not is_steady
        account.charges.append(Charge(start_ms, reading.ms, memory_mb, vcores, 0, is_spread))
        before = reading
    if "restart" in account.remarks:
        account.remarks.remove("from-rm")
        account.rm_excess = before.mb_seconds - _totals(account.charges)[0]
    if tail_ms > before.ms:
        account.charges.append(Charge(before.ms, tail_ms, before.allocated[0], before.allocated[1]))
