"""Merges new records into stored ones, so that each is there once and in its place. No I/O.

Records are the same if their printed time and their text are. Most name a container or an application and what
happened to it, so they occur once: those anchor the two sequences to each other. The others, such as a queue's
settings, can occur twice in a millisecond, and a file can be split between the two. Unless two texts plainly overlap,
they are matched only between anchors. What is left goes by time, and within a millisecond by which file began first.
"""

import re
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise

from clew.ingest.importer.breaks import JITTER_MS

OPEN_END = 2**62
"""The end of a span that is still being read."""

Span = tuple[int, int]
"""The times of the first and the last record of a file."""

Key = tuple[int, str, str]

_MOST_ALIKE = 20
_SIDE_LOGGERS = {"RMAuditLogger", "RMAppManager$ApplicationSummary"}
_HAPPENS_ONCE = re.compile(r"Transitioned from|State change from|Assigned container|eleased container")


@dataclass(slots=True, eq=False)
class Entry:
    """One record, stored or new."""

    key: Key
    message: str
    printed_ms: int
    line: int
    span: Span
    may_be_cut: bool = False
    rejoined: bool = False
    """Put together from the ends of two files, so less sure than a record that was read whole."""
    surplus: int = 0
    """How many more records its text has than the new one, for the same time. grep's output is the less sure."""
    ms: int = 0
    text_id: int = 0
    first_seq: int = 0
    last_seq: int = 0

    @property
    def seqs(self) -> range:
        return range(self.first_seq, self.last_seq + 1)

    @property
    def is_anchor(self) -> bool:
        return self.key[1] in _SIDE_LOGGERS or bool(_HAPPENS_ONCE.search(self.message))


Pair = tuple[Entry | None, Entry | None]
"""A place in the merged order, with the stored record and the new one that are there."""


def key_of(printed_ms: int, logger: str, message: str) -> Key:
    """Pasting changes white space, grep keeps only a record's first line, and a collector has a zone of its own."""
    return printed_ms, logger, _squeezed(message.partition("\n")[0])


def precedes(one: Span, other: Span) -> bool:
    """Whether one file ends where the other begins, or sooner."""
    return one <= other and one[1] <= other[0] + JITTER_MS


def is_fuller(new: Entry, stored: Entry) -> bool:
    """Whether the new copy of a record should replace the stored one."""
    if new.message == stored.message and not stored.rejoined:
        return False
    new_text, stored_text = _squeezed(new.message), _squeezed(stored.message)
    if new.may_be_cut and stored_text.startswith(new_text):
        return False
    if stored.rejoined or (stored.surplus < 0 and new_text != stored_text):
        return True
    is_longer = len(new_text) > len(stored_text) and new_text.startswith(stored_text)
    return is_longer and (stored.may_be_cut or not stored.surplus)


def merge(
    stored: list[Entry], new: list[Entry], behind: int, certain: dict[int, int], settled: set[int]
) -> tuple[list[Pair], list[Entry]]:
    """The merged order, and the stored records that the new text shows to be out of place.

    The first `behind` stored records lie before the new ones. `certain` goes from index in `new` to place in `stored`,
    and only anchors can match besides those in the `settled` texts.
    """
    unsure = [index for index, entry in enumerate(new) if index not in certain and entry.is_anchor]
    twins = certain | _match(sorted(set(range(len(stored))) - set(certain.values())), unsure, stored, new)
    apart = {at for at, entry in enumerate(stored) if entry.text_id in settled}
    twins |= _match_cut(stored, new, twins, apart)
    anchors = _rising([(at, index) for index, at in sorted(twins.items()) if at >= behind])
    taken = set(twins.values()) | apart
    pairs: list[tuple[int, int]] = []
    for (from_at, from_index), (to_at, to_index) in pairwise([(behind - 1, -1), *anchors, (len(stored), len(new))]):
        if to_at > from_at + 1 and to_index > from_index + 1:
            places = [at for at in range(from_at + 1, to_at) if at not in taken]
            indexes = [index for index in range(from_index + 1, to_index) if index not in twins]
            between = _match(places, indexes, stored, new)
            twins |= between
            pairs += _rising([(at, index) for index, at in between.items()])
        pairs.append((to_at, to_index))
    twins |= _match_rest(stored, new, twins, behind, apart)
    return _merged_order(stored, new, behind, pairs, twins)


def _match(places: Iterable[int], indexes: Iterable[int], stored: list[Entry], new: list[Entry]) -> dict[int, int]:
    """Pairs the first occurrence with the first, and so on. From index in `new` to place in `stored`."""
    waiting: defaultdict[Key, deque[int]] = defaultdict(deque)
    for at in places:
        waiting[stored[at].key].append(at)
    indexes = [index for index in indexes if waiting.get(new[index].key)]
    twins = {}
    # Records with one first line can differ below it, so those that are equal throughout choose first.
    for index in indexes:
        queue = waiting[new[index].key]
        same = next((at for at in islice(queue, _MOST_ALIKE) if stored[at].message == new[index].message), None)
        if same is not None:
            queue.remove(same)
            twins[index] = same
    twins |= {index: queue.popleft() for index in indexes if index not in twins and (queue := waiting[new[index].key])}
    return dict(sorted(twins.items()))


def _match_cut(stored: list[Entry], new: list[Entry], twins: dict[int, int], apart: set[int]) -> dict[int, int]:
    """A last record that ends in mid-line, with the whole one on the other side."""
    taken = set(twins.values()) | apart
    found: dict[int, int] = {}
    stored_keys, new_keys = {entry.key for entry in stored}, {entry.key for entry in new}
    for at, entry in enumerate(stored):
        if entry.may_be_cut and at not in taken and entry.key not in new_keys:
            fuller = [index for index, other in enumerate(new) if index not in twins and _begins(entry, other)]
            if fuller:
                found[min(fuller, key=lambda index: new[index].key in stored_keys)] = at
    last = len(new) - 1
    if new[last].may_be_cut and new[last].key not in stored_keys and last not in found | twins:
        start = max(twins.values(), default=-1) + 1
        for at in [*range(start, len(stored)), *range(start)]:
            if at not in taken and at not in found.values() and _begins(new[last], stored[at]):
                return found | {last: at}
    return found


def _begins(part: Entry, whole: Entry) -> bool:
    return part.key[:2] == whole.key[:2] and _squeezed(whole.message).startswith(_squeezed(part.message))


def _match_rest(
    stored: list[Entry], new: list[Entry], twins: dict[int, int], behind: int, apart: set[int]
) -> dict[int, int]:
    """Stored records may have been put on the wrong side of an anchor, as when two greps came first."""
    taken = set(twins.values())
    first_ms, last_ms = new[0].span
    places = [
        at
        for at in range(behind, len(stored))
        if at not in taken and (at not in apart or first_ms + JITTER_MS < stored[at].printed_ms < last_ms - JITTER_MS)
    ]
    return _match(places, [index for index in range(len(new)) if index not in twins], stored, new)


def _rising(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The longest run of pairs whose stored places rise, as the new ones do."""
    if all(one < other for one, other in pairwise(pairs)):
        return pairs
    ends: list[int] = []
    lengths = []
    for at, _ in pairs:
        length = bisect_left(ends, at)
        ends[length : length + 1] = [at]
        lengths.append(length)
    kept: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(ends) - 1 - len(kept):
            kept.append(pair)
    return kept[::-1]


def _merged_order(
    stored: list[Entry], new: list[Entry], behind: int, pairs: list[tuple[int, int]], twins: dict[int, int]
) -> tuple[list[Pair], list[Entry]]:
    in_place = {index for _, index in pairs}
    crossed = {index: at for index, at in twins.items() if index not in in_place}
    ignored = {index for index, at in crossed.items() if stored[at].surplus > 0}
    moved = {at for index, at in crossed.items() if index not in ignored}
    merged: list[Pair] = [(stored[at], None) for at in range(behind) if at not in moved]
    for (from_at, from_index), (to_at, to_index) in pairwise([(behind - 1, -1), *pairs]):
        if to_at > from_at + 1 or to_index > from_index + 1:
            merged += _interleave(
                deque(stored[at] for at in range(from_at + 1, to_at) if at not in moved),
                deque(new[index] for index in range(from_index + 1, to_index) if index not in ignored),
            )
        if to_index < len(new):
            merged.append((stored[to_at], new[to_index]))
    return merged, [stored[at] for at in sorted(moved)]


def _interleave(stored: deque[Entry], new: deque[Entry]) -> Iterator[Pair]:
    while stored and new:
        yield (stored.popleft(), None) if _goes_first(stored[0], new[0]) else (None, new.popleft())
    yield from ((entry, None) for entry in stored)
    yield from ((None, entry) for entry in new)


def _goes_first(stored: Entry, new: Entry) -> bool:
    if precedes(stored.span, new.span) or (new.rejoined and stored.span[0] == new.span[0]):
        return True
    if precedes(new.span, stored.span):
        return False
    # A followed file has no known end, but what it had when the other began comes first.
    if stored.span[1] == OPEN_END and stored.span[0] < new.span[0] and stored.printed_ms <= new.span[0]:
        return True
    # Two logs side by side. An audit line or a summary tells of what has just happened.
    stored_rank = (stored.ms, stored.key[1] in _SIDE_LOGGERS, stored.span)
    return stored_rank <= (new.printed_ms, new.key[1] in _SIDE_LOGGERS, new.span)


def _squeezed(text: str) -> str:
    return "".join(text.split())
