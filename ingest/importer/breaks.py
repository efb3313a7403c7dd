"""When time goes back inside one file: did the clock step, or does other text begin, as after `cat`?"""

import re

JITTER_MS = 500
"""A record is stamped before its thread gets to write, so neighbours are out of order by up to a quarter second."""

CONTEXT = 2**17
"""How many characters on each side of a break are consulted."""

_LARGEST_STEP_MS = 65 * 60_000
_ID = r"(?:application|appattempt|container(?:_e\d+)?)_(\d{13})_(\d{1,10})(?:_(\d\d)_(\d{1,15}))?"
_MENTION = re.compile(_ID, re.ASCII)
_BIRTH = re.compile(_ID + r" (?:State change|Container Transitioned) from NEW to (?:NEW_SAVING|ALLOCATED|RESERVED)")
_OWN_FILE = re.compile(r"STARTUP_MSG|RMAuditLogger|ApplicationSummary")


def repeats(before: str, after: str) -> bool:
    """Whether the first line after the break, timestamp and all, was already there."""
    return after.partition("\n")[0] + "\n" in before


def begins_other_text(before: str, after: str, back_ms: int, before_the_start: bool) -> bool:
    """`back_ms` is how far time went back, and `before_the_start` whether that is past where the file began."""
    if back_ms > _LARGEST_STEP_MS or _begins_a_file(after):
        return True
    older = _has_older_ids(before, after)
    return before_the_start if older is None else older


def _begins_a_file(after: str) -> bool:
    """A start of the RM, or an audit or summary log of its own."""
    lines = [line for line in after.split("\n", 8)[:8] if line[:2].isdigit()]
    return bool(lines) and ("STARTUP_MSG" in lines[0] or all(map(_OWN_FILE.search, lines)))


def _has_older_ids(before: str, after: str) -> bool | None:
    """The RM counts applications, and each attempt's containers, upwards whatever its clock does."""
    highest: dict[tuple[str, ...], int] = {}
    for cluster, app, attempt, container in set(_MENTION.findall(before)):
        highest[cluster,] = max(int(app), highest.get((cluster,), 0))
        if container:
            highest[cluster, app, attempt] = max(int(container), highest.get((cluster, app, attempt), 0))
    for birth in _BIRTH.finditer(after):
        cluster, app, attempt, container = birth.groups()
        known = highest.get((cluster, app, attempt) if container else (cluster,))
        if known is not None:
            return int(container or app) < known + bool(container)
    born = {birth.groups("") for birth in _BIRTH.finditer(before)}
    return False if born.intersection(_MENTION.findall(after)) else None
