"""The verdict that the RM keeps in the diagnostics of an application that waits for its AM."""

import re
from typing import Literal, NamedTuple

from clew.core.state.entities import Size
from clew.core.state.sizes import size_with

Stage = Literal["pending", "active", "granted", "launched"]

_STAGES: dict[str, Stage] = {
    "is not yet activated": "pending",
    "Application is Activated": "active",
    "has assigned a container for AM": "granted",
    "AM container is launched": "launched",
}
_CAUSES = {
    "Queue's AM resource limit exceeded": "am-limit",
    "exceeds maximum AM resource allowed": "am-limit",
    "User's AM resource limit exceeded": "user-am-limit",
    "cluster resource is empty": "no-nodes",
    "User capacity has reached its maximum limit": "user-limit",
    "exceeds current queue or its parents maximum resource allowed": "queue-max",
    "maximum limit of runnable applications": "parallel-limit",
}
_FIGURE = re.compile(r"([A-Za-z][A-Za-z' ]{0,60}?) ?[=:] <memory:(\d{1,15}), vCores:(\d{1,9})([^>]{0,999})")
_CUSTOM = re.compile(r", ([\w./-]{1,255}): (\d{1,18})(?!\d)")
_PARTITION = re.compile(r"AM Partition = ([\w\-]{1,255})")
_TIME = re.compile(r"\[\w{3} \w{3} \d\d [\d:]{8} [+-]\d{4} \d{4}\] ?")


class Verdict(NamedTuple):
    """`cause` is in the words of `why`, and `words` in the RM's. Only what the text states is given."""

    stage: Stage
    cause: str | None
    words: str
    partition: str | None
    am: Size | None
    am_limit: Size | None
    user_am_limit: Size | None
    am_used: Size | None


def verdict_in(diagnostics: str | None) -> Verdict | None:
    text = diagnostics or ""
    stage = next((stage for words, stage in _STAGES.items() if words in text), None)
    if stage is None:
        return None
    figures = {
        name.strip(): size_with(int(mb), int(vcores), {kind: int(amount) for kind, amount in _CUSTOM.findall(custom)})
        for name, mb, vcores, custom in _FIGURE.findall(text)
    }
    partition = _PARTITION.search(text)
    return Verdict(
        stage,
        next((cause for words, cause in _CAUSES.items() if words in text), None),
        " ".join(_TIME.sub("", text).partition("Details :")[0].split()),
        partition[1] if partition else None,
        figures.get("AM Resource Request") or figures.get("Resource request"),
        figures.get("Queue Resource Limit for AM"),
        figures.get("User AM Resource Limit of the queue"),
        figures.get("Queue AM Resource Usage"),
    )
