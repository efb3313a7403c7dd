"""An allocation file as values."""

from typing import Literal

from msgspec import Struct

from clew.core.config.fair.names import ALLOCATIONS
from clew.core.config.fair.placement import Rule, read_rules
from clew.core.config.fair.resources import (
    UNBOUNDED,
    Amount,
    CustomAmounts,
    Fractions,
    custom_in,
    read_amount,
    read_custom,
)
from clew.core.config.properties import Properties, quoted, refusal
from clew.core.state.entities import NOTHING, Size
from clew.core.state.sizes import size_with

Policy = Literal["fair", "fifo", "drf"]

UNLIMITED = 2**31 - 1
NEVER = 2**63 - 1
MAX_DEPTH = 100

_CLASSES = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.policies."
POLICIES: dict[str, Policy] = {
    "fair": "fair",
    "fifo": "fifo",
    "drf": "drf",
    f"{_CLASSES}fairsharepolicy": "fair",
    f"{_CLASSES}fifopolicy": "fifo",
    f"{_CLASSES}dominantresourcefairnesspolicy": "drf",
}


def allows(parent: Policy, child: Policy) -> bool:
    """A fair parent has no share of vcores for a drf child to divide, and fifo is only for leaves."""
    return parent == "drf" or (parent == "fair" and child != "drf")


class FairQueue(Struct, frozen=True):
    """One queue, with all that it inherits. `max_am_share` is None where AMs have no limit."""

    path: str
    weight: float
    policy: Policy
    minimum: Size
    maximum: Amount
    custom_maximum: CustomAmounts
    max_container: Size
    custom_max_container: CustomAmounts
    max_running_apps: int
    max_am_share: float | None
    min_share_timeout_ms: int
    fair_share_timeout_ms: int
    fair_share_threshold: float
    preemptable: bool


class Allocations:
    """Raises ClewError, naming the property, for a file that no release of Hadoop would load."""

    def __init__(self, values: Properties) -> None:
        self._values = values
        self._queues: dict[str, FairQueue] = {}
        self.declared = _declared(values)
        """Whether each queue of the file is a leaf. Parents come before their children."""
        self.rules: tuple[Rule, ...] = read_rules(values)
        if self._policy(ALLOCATIONS + "defaultQueueSchedulingPolicy") == "fifo":
            raise refusal(ALLOCATIONS + "defaultQueueSchedulingPolicy", "cannot be fifo, which is only for leaf queues")
        for path in self.declared:
            self.queue(path)
        for name in values.values:
            if name.startswith(ALLOCATIONS) and name.endswith(("maxRunningApps", "AppsDefault")):
                values.integer(name, UNLIMITED)
            elif name.startswith(ALLOCATIONS) and name.endswith(("Resources", "ResourcesDefault")):
                self._amount(name, UNBOUNDED)

    def queue(self, path: str) -> FairQueue:
        """One that the file does not declare has the defaults."""
        if path not in self._queues:
            self._queues[path] = self._read_queue(path)
        return self._queues[path]

    def user_max_running_apps(self, user: str) -> int:
        return self._values.integer(self.user_source(user), UNLIMITED)

    def user_source(self, user: str) -> str:
        """The property that limits a user's running applications."""
        return self._first_set(f"user.{user}.maxRunningApps", "userMaxAppsDefault")

    def source(self, path: str, element: str) -> str:
        """The property from which a queue has this element's value. Where none is set, it is the queue's own."""
        parent = path.rpartition(".")[0]
        fallbacks = {
            "maxResources": [f"{parent}.maxChildResources"] * (path not in self.declared)
            + ["queueMaxResourcesDefault"],
            "maxRunningApps": ["queueMaxAppsDefault"],
            "maxAMShare": ["queueMaxAMShareDefault"],
            "schedulingPolicy": ["defaultQueueSchedulingPolicy"],
        }
        if "Preemption" in element and not parent:
            fallbacks[element] = [f"default{element[0].upper()}{element[1:]}"]
        return self._first_set(f"{path}.{element}", *fallbacks.get(element, ()))

    def _first_set(self, *names: str) -> str:
        return ALLOCATIONS + next((name for name in names if ALLOCATIONS + name in self._values.values), names[0])

    def _read_queue(self, path: str) -> FairQueue:
        values, parent = self._values, path.rpartition(".")[0]
        above = self.queue(parent) if parent else None
        am_share = min(values.single(self.source(path, "maxAMShare"), 0.5), 1.0)
        threshold = values.single(
            self.source(path, "fairSharePreemptionThreshold"), above.fair_share_threshold if above else 0.5
        )
        largest = values.text(self.source(path, "maxContainerAllocation"), "")
        largest = "" if "%" in largest else largest
        return FairQueue(
            path=path,
            weight=values.single(self.source(path, "weight"), 1.0),
            policy=self._policy(self.source(path, "schedulingPolicy")),
            minimum=self._minimum(self.source(path, "minResources")),
            custom_maximum=read_custom(values.text(self.source(path, "maxResources"), "")),
            custom_max_container=above.custom_max_container if above and not largest else read_custom(largest),
            maximum=self._amount(self.source(path, "maxResources"), UNBOUNDED) or UNBOUNDED,
            max_container=self._size(self.source(path, "maxContainerAllocation"), UNBOUNDED)
            or (above.max_container if above else UNBOUNDED),
            max_running_apps=values.integer(self.source(path, "maxRunningApps"), UNLIMITED),
            max_am_share=None if abs(am_share + 1) < 0.0001 else am_share,
            min_share_timeout_ms=self._timeout_ms(
                self.source(path, "minSharePreemptionTimeout"), above.min_share_timeout_ms if above else NEVER
            ),
            fair_share_timeout_ms=self._timeout_ms(
                self.source(path, "fairSharePreemptionTimeout"), above.fair_share_timeout_ms if above else NEVER
            ),
            fair_share_threshold=max(0.0, min(threshold, 1.0)),
            preemptable=values.text(self.source(path, "allowPreemptionFrom"), "true").lower() == "true"
            and (above is None or above.preemptable),
        )

    def _policy(self, name: str) -> Policy:
        """A class of the site's own is taken for the fair policy, with a warning."""
        text = self._values.text(name, "fair")
        if text.lower() not in POLICIES and "." not in text:
            raise refusal(name, f"{quoted(text)} is not fair, fifo, drf or the name of a class")
        return POLICIES.get(text.lower(), "fair")

    def _amount(self, name: str, missing: Size) -> Amount | None:
        return read_amount(name, text, missing) if (text := self._values.text(name, "")) else None

    def _size(self, name: str, missing: Size) -> Size | None:
        """Hadoop takes a percentage here, and then ignores it."""
        amount = self._amount(name, missing)
        return None if isinstance(amount, Fractions) else amount

    def _minimum(self, name: str) -> Size:
        if (size := self._size(name, NOTHING)) is None:
            return NOTHING
        custom = read_custom(self._values.text(name, ""))
        return size_with(size[0], size[1], custom_in(custom, dict.fromkeys(custom.named, 0)))

    def _timeout_ms(self, name: str, inherited: int) -> int:
        return self._values.integer(name, 0, 64) * 1000 if self._values.get(name) else inherited


def _declared(values: Properties) -> dict[str, bool]:
    leaves = {"root": False}
    for name in sorted(values.values):
        if name.startswith(ALLOCATIONS + "root.") and name.endswith(".type"):
            parts = name.split(".")[1:-1]
            if (kind := values.text(name, "")) not in ("leaf", "parent"):
                raise refusal(name, f"{quoted(kind)} is neither leaf nor parent")
            if len(parts) > MAX_DEPTH:
                raise refusal(quoted(name), f"is past the limit of {MAX_DEPTH} levels of queues")
            leaves.update({".".join(parts[:depth]): False for depth in range(1, len(parts))})
            leaves.setdefault(".".join(parts), kind == "leaf")
    return leaves
