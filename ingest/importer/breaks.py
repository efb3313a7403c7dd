"""When time goes back inside one file: did the clock step, or does other text begin, as after `cat`?"""

import re

JITTER_MS = 500
"""A record is stamped before its thread gets to write, so neighbours are out of order by up to a quarter second."""

CONTEXT = 2**17
"""How many characters on each side of a break are consulted."""

_LARGEST_STEP_MS = 65 * 60_000
_CHANGE = r"\b((?:application|container)_\w{1,60}) (?:State change|Container Transitioned) from "
_BIRTH = re.compile(_CHANGE + "NEW to (?:NEW_SAVING|ALLOCATED)", re.ASCII)
_LATER_CHANGE = re.compile(_CHANGE + "(?!NEW to|RESERVED)", re.ASCII)
_APPLICATION = re.compile(r"_(\d{13})_(\d{4,10})", re.ASCII)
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
    """Whatever its clock does, the RM makes a thing before it changes it, and counts applications upwards."""
    if not set(_BIRTH.findall(after)).isdisjoint(_LATER_CHANGE.findall(before)):
        return True
    if not set(_BIRTH.findall(before)).isdisjoint(_LATER_CHANGE.findall(after)):
        return False
    newest_before, newest_after = _newest_application(before), _newest_application(after)
    if not newest_before or not newest_after or newest_before == newest_after:
        return None
    return newest_after < newest_before


def _newest_application(text: str) -> tuple[int, int] | None:
    return max(((int(start), int(number)) for start, number in set(_APPLICATION.findall(text))), default=None)
