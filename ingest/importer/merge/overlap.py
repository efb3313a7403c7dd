"""Finds where two texts are the same part of one log, which settles which record is which beyond doubt."""

from collections.abc import Sequence

from clew.ingest.importer.merge.alignment import Key

_LEAST_CHARACTERS = 8


def shared_records(stored: Sequence[Key], stored_text: str, new: Sequence[Key], text: str) -> list[tuple[int, int]]:
    """Pairs of indexes for the longest run that starts where one text starts, and ends where one ends."""
    starts = [(at, 0) for at, key in enumerate(stored) if key == new[0]]
    starts += [(0, index) for index, key in enumerate(new) if key == stored[0]]
    # A record that was cut begins like many others, so only the characters around it can show which it is.
    if _alike(stored[-1], new[0]) and shared_characters(stored_text, text) >= _last_line_length(stored_text):
        starts.append((len(stored) - 1, 0))
    if _alike(new[-1], stored[0]) and shared_characters(text, stored_text) >= _last_line_length(text):
        starts.append((0, len(new) - 1))
    for at, index in sorted(starts, key=lambda start: -min(len(stored) - start[0], len(new) - start[1])):
        length = min(len(stored) - at, len(new) - index) - 1
        if stored[at : at + length] == new[index : index + length] and _alike(stored[at + length], new[index + length]):
            return [(at + step, index + step) for step in range(length + 1)]
    return []


def shared_characters(above: str, below: str) -> int:
    """How much of the end of one text the other begins with. Very little could be chance, and counts as none."""
    at = above.find(below[:_LEAST_CHARACTERS], max(0, len(above) - len(below)))
    while at >= 0 and not (below.startswith(above[at : at + 256]) and below.startswith(above[at:])):
        at = above.find(below[:_LEAST_CHARACTERS], at + 1)
    return 0 if at < 0 else len(above) - at


def _alike(one: Key, other: Key) -> bool:
    """Either may be a last record that was cut."""
    return one[:2] == other[:2] and (one[2].startswith(other[2]) or other[2].startswith(one[2]))


def _last_line_length(text: str) -> int:
    return max(1, len(text) - text.rfind("\n") - 1)
