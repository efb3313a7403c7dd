"""What a rule is, and the pieces of pattern that rules share.

Numbers are bounded and followed by their delimiter, so a line that was cut or damaged fails to match instead of
giving a wrong figure.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar, cast

from clew.core.lifecycles import Lifecycle
from clew.events.definition import D, DataOf, EventType
from clew.events.fields import NoFields, Resources, Size
from clew.events.shapes import Data, Draft

T = TypeVar("T")
Drafts = Sequence[Draft] | None
Build = Callable[..., Drafts]

APP = r"(application_\d{1,19}_\d{4,9}\b)"
ATTEMPT = r"(appattempt_\d{1,19}_\d{4,9}_\d{6,9}\b)"
CONTAINER = r"(container_(?:e\d{1,9}_|)\d{1,19}_\d{4,9}_\d{2,9}_\d{6,19}\b)"
HOST = r"([\w.\-]{1,255})"
NODE = r"((?:[\w.\-]{1,255}|\[?[0-9a-fA-F:]{2,45}\]?):(?:\d{1,5}|-1))"
NAME = r"([^\s,\ufffd]{1,1024}(?![^\s,:]))"
COUNT = r"(-?\d{1,9})"
SIZE = r"<memory:(-?\d{1,18}),(?: max memory:\d+,|) vCores:(-?\d{1,9})(?:,[^>]{0,999}|)>"
"""Its groups are memory and vcores."""
FULL_SIZE = r"<memory:(-?\d{1,18}),(?: max memory:\d+,|) vCores:(-?\d{1,9})(?:(,[^>]{0,999})|)>"
"""With a third group for `custom_resources`."""
CONTAINER_TEXT = rf"Container: \[ContainerId: {CONTAINER},.{{0,80}}? NodeId: {NODE}, \S+ \S+ Resource: {FULL_SIZE}"
"""A container in full. Its groups are the id, the node, and those of its size."""

CAPACITY_SCHEDULER = "yarn.scheduler.capacity."
SCHEDULERS = "AbstractYarnScheduler CapacityScheduler FairScheduler FifoScheduler"
LEAF_QUEUES = "AbstractLeafQueue LeafQueue"
PARENT_QUEUES = "AbstractParentQueue ParentQueue"

LONGEST_TEXT = 4000
"""Of a diagnostic or a stack in an event. The store keeps the whole record beside it."""
_CUSTOM_RESOURCE = re.compile(r", ([A-Za-z0-9][\w./-]{0,254}): (-?\d{1,19})[A-Za-z]{0,2}(?![^,])", re.ASCII)
_DEEP_FRAMES = re.compile(r"((?:\n[ \t]+at [^\n]*+){3})(?:\n[ \t]+at [^\n]*+)++")


class Rule(NamedTuple):
    """`build` takes the pattern's groups. `sample` is a message that the pattern must match."""

    loggers: tuple[str, ...]
    pattern: re.Pattern[str]
    build: Build
    sample: str


class Rules(list[Rule]):
    """The rules of one topic, in the order in which they are tried."""

    def on(self, loggers: str, pattern: str, sample: str) -> Callable[[Build], Build]:
        def register(build: Build) -> Build:
            self.append(Rule(tuple(loggers.split()), re.compile(pattern, re.ASCII | re.DOTALL), build, sample))
            return build

        return register

    def plain(self, kind: EventType[NoFields], loggers: str, pattern: str, sample: str) -> None:
        """A rule for an event that states no field, and whose subject is the pattern's group, if it has one."""
        self.on(loggers, pattern, sample)(lambda subject=None: one(kind, subject, {}))


def one(kind: EventType[D], subject: str | None, data: DataOf[D]) -> tuple[Draft]:
    """What most lines give. This is `draft` without the cost of a second call."""
    return ((kind, subject, data),)  # type: ignore[return-value]


def sparse(kind: EventType[D], subject: str | None, data: DataOf[D]) -> tuple[Draft]:
    """The same, without the fields which the line did not state. Mark those with `maybe`."""
    stated = {name: value for name, value in cast(Data, data).items() if value is not None}
    return (Draft((kind, subject, stated)),)


def maybe(value: T | None) -> T:
    """Lets mypy check the type of a field that `sparse` will leave out if it is None."""
    return cast(T, value)


def size(memory_mb: str, vcores: str, custom: str | None = None) -> Size:
    if custom and (resources := custom_resources(custom)):
        return {"memory_mb": int(memory_mb), "vcores": int(vcores), "resources": resources}
    return {"memory_mb": int(memory_mb), "vcores": int(vcores)}


def custom_resources(text: str | None) -> Resources:
    """From what follows the vcores in a size. Each amount is in its type's unit, and some releases print zeros."""
    amounts = ((name, int(amount)) for name, amount in _CUSTOM_RESOURCE.findall(text or ""))
    return {name: amount for name, amount in amounts if 0 < abs(amount) < 2**63}


def number(digits: str | None) -> int | None:
    return None if digits is None else int(digits)


def clipped(text: str | None) -> str | None:
    """A long text loses its deeper stack frames first, and then its middle, since its cause tends to come last."""
    text = (text or "").strip()
    if len(text) > LONGEST_TEXT:
        text = _DEEP_FRAMES.sub(r"\1", text)
    if len(text) > LONGEST_TEXT:
        text = f"{text[: LONGEST_TEXT // 2 - 3]}\n…\n{text[-LONGEST_TEXT // 2 :]}"
    return text or None


def state_change(lifecycle: Lifecycle, old: str, new: str, trigger: str | None = None) -> Any:
    """The data of the lifecycle's event. None if a name is no state, or is what a cut left of a longer one."""
    if old not in lifecycle.stated or new not in lifecycle.stated:
        return None
    if trigger in lifecycle.triggers:
        return {"old": old, "new": new, "trigger": trigger}
    if not lifecycle.allows(old, new) and any(lifecycle.allows(old, s) for s in lifecycle.stated if s.startswith(new)):
        return None
    return {"old": old, "new": new}
