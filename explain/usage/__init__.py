"""The bill: memory-, vcore- and GPU-seconds in a window, by user, queue, application or day."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from clew.events.errors import ClewError
from clew.events.shapes import Data
from clew.explain.periods import days
from clew.explain.usage.accounts import AGREEMENT, Account, accounts
from clew.explain.usage.containers import GPU
from clew.explain.wording import count
from clew.replay.gaps import gaps, is_filtered
from clew.replay.moments import cluster_at
from clew.replay.when import Position, When, span_text
from clew.replay.windows import Span, read_window
from clew.store.reader import END, Reader

KEYS = ("user", "queue", "app", "day")
_UNITS = "mb_seconds", "vcore_seconds", "gpu_seconds", "rm_vcore_seconds", "rm_gpu_seconds"
FIGURES = ("apps", *_UNITS, "complete", "note")
GB_HOUR = 1024 * 3600
"""In MB-seconds."""

_REMARKS = {
    "from-rm": "the RM's own figure is used for {apps}, of which the events show only a part",
    "spread": "only the total is known for {apps}, so the share of it in this time is an estimate",
    "at-least": "the use of {apps} is only partly known",
    "cut": "this store was cut in the life of {apps}, so the whole log may give another figure",
    "gpus": "the RM's figure has no GPUs, so those of {apps} may be too few",
    "restart": "the RM counted {excess} in all for {apps}, as its count does not last through a restart",
    "off-books": "containers of {apps} ran on unbilled from a new RM's launch until their nodes reported them",
    "resize": "the RM counted {excess} in all for {apps}, as it bills a resized container at its last size",
    "lower": "the RM counted {excess} for {apps} than the containers in the log add up to",
    "earlier": "the use of {apps} before the store begins is included, unless --from is within the store",
}
_INCOMPLETE = ("spread", "at-least", "cut", "gpus")


class Bill(NamedTuple):
    """`notes` are about all of the rows."""

    columns: list[str]
    rows: list[Data]
    total: Data
    span: Span
    notes: list[str]


@dataclass
class _Sum:
    memory: float = 0  # These five are in milliseconds.
    vcores: float = 0
    gpus: float = 0
    rm_vcores: float = 0
    rm_gpus: float = 0
    apps: set[str] = field(default_factory=set)
    remarks: dict[str, dict[str, float]] = field(default_factory=lambda: defaultdict(dict))  # The RM's excess, by app.
    has_hole: bool = False


def bill(reader: Reader, by: str | Sequence[str] = (), start: When = None, end: When = None) -> Bill:
    keys = _keys(by)
    span = read_window(reader, start, end)
    # The RM's figures reach back before the log, and so does the bill, unless it is told where to begin.
    from_ms = 0 if start is None else max(min(span.first.ms, span.from_ms), 0)
    to_ms, before_ms = span.to_ms, span.from_ms if from_ms < span.from_ms else None
    holes = [(gap.from_ms, gap.to_ms or END) for gap in gaps(reader)] + [(0, END)] * is_filtered(reader)
    has_gpus = bool(reader.value("SELECT 1 FROM nodes WHERE instr(resources, ?)", GPU))
    sums: dict[tuple[str | None, ...], _Sum] = defaultdict(_Sum)
    total, described = _Sum(), {}
    for account in accounts(reader, from_ms, to_ms):
        described[account.id] = {"name": account.name, "user": account.user}
        for queue, day, since_ms, until_ms in _parts(account, from_ms, to_ms, keys, reader.zone):
            if part := _sum_of(account, since_ms, until_ms, has_gpus, before_ms):
                values = {"user": account.user, "queue": queue, "app": account.id, "day": day}
                _add(sums[tuple(values[key] for key in keys)], part)
                _add(total, part)
    total.has_hole = any(a < to_ms and b > from_ms for a, b in holes)
    periods = days(span.from_ms, to_ms, reader.zone) if "day" in keys else ()
    holed = {str(day.start.date()) for day in periods if any(a < day.to_ms and b > day.from_ms for a, b in holes)}
    rows = []
    for key, found in sums.items():
        row: Data = dict(zip(keys, key, strict=True))
        if "app" in keys:
            row |= described[row["app"]]
        else:  # A whole application may be missing.
            found.has_hole = row["day"] in holed if "day" in keys else total.has_hole
        rows.append(row | _figures(found))
    rows.sort(key=lambda row: (row.get("day", ""), -row["mb_seconds"], [row[key] or "" for key in keys]))
    columns = list(dict.fromkeys([*keys, *(("name", "user") if "app" in keys else ()), *FIGURES]))
    return Bill(columns, rows, _figures(total), span, list(_notes(reader, span, total)))


def _keys(by: str | Sequence[str]) -> list[str]:
    words = [word.strip().lower() for text in ([by] if isinstance(by, str) else by) for word in text.split(",")]
    keys = ["app" if word.startswith("application") else word.removesuffix("s") for word in words]
    for word, key in zip(words, keys, strict=True):
        if key not in KEYS:
            raise ClewError(f"usage cannot be summed by {word!r}; use {', '.join(KEYS)}")
    return list(dict.fromkeys(keys)) or ["user"]


def _parts(
    account: Account, from_ms: int, to_ms: int, keys: list[str], zone: str
) -> Iterator[tuple[str | None, str | None, int, int]]:
    """The times in the window that go to different rows, each with its queue and day."""
    from_ms = max(from_ms, min([account.from_ms, *(charge.from_ms for charge in account.charges)]))
    to_ms = min(to_ms, max([account.to_ms, *(charge.to_ms for charge in account.charges)]))
    queues = account.queues if "queue" in keys else account.queues[-1:]
    moves = [ms for ms, _ in queues[1:]]
    for (_, queue), since_ms, until_ms in zip(queues, [from_ms, *moves], [*moves, to_ms], strict=True):
        since_ms, until_ms = max(since_ms, from_ms), min(until_ms, to_ms)
        if since_ms > until_ms:
            continue
        if "day" in keys:
            yield from ((queue, str(day.start.date()), *day[1:]) for day in days(since_ms, until_ms, zone))
        else:
            yield queue, None, since_ms, until_ms


def _sum_of(account: Account, from_ms: int, to_ms: int, has_gpus: bool, log_start_ms: int | None) -> _Sum | None:
    """None if it is known to have used nothing. `log_start_ms` is given if the window reaches back before that."""
    part, remarks = _Sum(apps={account.id}), set[str](account.remarks)
    for start_ms, end_ms, memory_mb, vcores, gpus, is_spread in account.charges:
        if (ms := min(end_ms, to_ms) - max(start_ms, from_ms)) > 0:
            part.memory += ms * memory_mb
            part.vcores += ms * vcores
            part.gpus += ms * gpus
            if is_spread and memory_mb and ms < end_ms - start_ms:
                remarks.add("spread")
            if max(start_ms, from_ms) < (log_start_ms or 0):
                remarks.add("earlier")
    part.rm_vcores, part.rm_gpus = part.vcores * account.vcores_counted, part.gpus * account.gpus_counted
    if "lacks-start" in remarks and log_start_ms:
        remarks.add("at-least")
    if not has_gpus:
        remarks.discard("gpus")
    for remark in remarks:
        part.remarks[remark][account.id] = account.rm_excess
    return part if part.memory or "at-least" in remarks else None


def _add(to: _Sum, part: _Sum) -> None:
    to.memory += part.memory
    to.vcores += part.vcores
    to.gpus += part.gpus
    to.rm_vcores += part.rm_vcores
    to.rm_gpus += part.rm_gpus
    to.apps |= part.apps
    for remark, apps in part.remarks.items():
        to.remarks[remark] |= apps


def _figures(found: _Sum) -> Data:
    said = [*_remarks(found), *["applications that ran only where the log lacks lines are missing"] * found.has_hole]
    return {
        "apps": len(found.apps),
        "mb_seconds": round(found.memory / 1000),
        "vcore_seconds": round(found.vcores / 1000, 1),
        "gpu_seconds": round(found.gpus / 1000, 1),
        "rm_vcore_seconds": round(found.rm_vcores / 1000, 1),
        "rm_gpu_seconds": round(found.rm_gpus / 1000, 1),
        "complete": not found.has_hole and found.remarks.keys().isdisjoint(_INCOMPLETE),
        "note": "; ".join(said) or None,
    }


def hours_text(hours: float) -> str:
    return "<0.01" if 0 < hours < 0.005 else f"{hours:,.2f}"


def _remarks(found: _Sum) -> Iterator[str]:
    for remark, text in _REMARKS.items():
        if apps := found.remarks.get(remark):
            excess = sum(apps.values())
            amount = f"{hours_text(abs(excess) / GB_HOUR)} GB-hours {'more' if excess > 0 else 'less'}"
            named = next(iter(apps)) if len(apps) == 1 else count(len(apps), "application")
            yield text.format(apps=named, excess=amount)


def _notes(reader: Reader, span: Span, total: _Sum) -> Iterator[str]:
    if span.note:
        yield span.note
    yield from _remarks(total)
    if total.vcores > (1 + AGREEMENT) * total.rm_vcores > 0:
        yield (
            f"the RM counts {1 - total.rm_vcores / total.vcores:.0%} fewer vcore-seconds, as it rounds each container "
            "down to a second; --csv has its figure as rm_vcore_seconds"
        )
    if is_filtered(reader):
        yield "the log is filtered, as by grep, so applications may be missing"
    for gap in gaps(reader):
        if gap.from_ms < span.to_ms and (gap.to_ms or END) > span.from_ms:
            yield f"the log has a gap {span_text(gap, reader.zone)}; applications that ran only then are missing"
    if not total.has_hole and _may_lack_apps(reader):
        yield "the log begins after the RM started, so an application that no line names is missing"


def _may_lack_apps(reader: Reader) -> bool:
    is_unknown = reader.value("SELECT used_mb IS NULL FROM queues WHERE id = 'root'") != 0
    return is_unknown and not cluster_at(reader, Position()).known.all_apps
