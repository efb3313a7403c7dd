"""Puts things that are alike, or close in time, together."""

import re
from collections.abc import Callable, Hashable, Iterable
from functools import lru_cache
from typing import TypeVar

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)

EPISODE_MS = 10 * 60_000
"""Things of one kind that follow each other more closely than this are one finding."""

_IDS_AND_NUMBERS = re.compile(r"(?:application|appattempt|container)_\w+|[\w.-]+:\d+|[\da-f-]*\d[\da-f.-]*")
_TO_ZEROS = str.maketrans("123456789", "0" * 9)  # Repeats then have one text, which is searched once.
_DAYS = "mon|tue|tues|wed|wednes|thu|thurs|fri|sat|satur|sun"
_MONTHS = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|"
    "nov(?:ember)?|dec(?:ember)?"
)
_VARYING = re.compile(
    rf"[\da-f]{{8}}(?:-[\da-f]{{4}}){{3}}-[\da-f]{{12}}|(?<![a-z\d])(?=[a-f]*\d)[\da-f]{{7,}}(?![a-z\d])"
    rf"|(?<![a-z])(?:(?:{_DAYS})(?:day)?|{_MONTHS})(?![a-z])|\d+"
)
_RUN_OF_THEM = re.compile(r"#(?:[\W_t]+#|#)*z?")


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def episodes(items: Iterable[Item], time: Callable[[Item], int]) -> list[list[Item]]:
    found: list[list[Item]] = []
    for item in sorted(items, key=time):
        if not found or time(item) - time(found[-1][-1]) > EPISODE_MS:
            found.append([])
        found[-1].append(item)
    return found


def template(text: str | None) -> str:
    """A message without its ids, addresses and numbers, so that its repeats can be told."""
    return _template((text or "")[:300].translate(_TO_ZEROS))


@lru_cache(maxsize=1024)
def _template(text: str) -> str:
    return _IDS_AND_NUMBERS.sub("#", text)


def job_of(name: str) -> str:
    """A name without the dates, numbers and ids by which one run differs from the next."""
    return _RUN_OF_THEM.sub("#", _VARYING.sub("#", name[:500].lower()))
