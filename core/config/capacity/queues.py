"""The queue tree, with what each queue inherits from its parent and from the cluster."""

import re
from collections import Counter, defaultdict
from typing import Literal

from clew.core.config.capacity.model import Creation, QueueConfig
from clew.core.config.capacity.values import read_capacities, read_maximum_allocation
from clew.core.config.properties import CS, RM, Properties, quoted, refusal
from clew.core.state.entities import Size

MANAGED = "auto-create-child-queue."
FLEXIBLE = "auto-queue-creation-v2."

UNLIMITED = 2**31 - 1
MAX_DEPTH = 100
MAX_QUEUES = 50_000

_LABELLED = re.compile(re.escape(CS) + r"(.+?)\.accessible-node-labels\.([^.]*)\.")
_USER_WEIGHT = re.compile(re.escape(CS) + r"(.+?)\.user-settings\.(\S+)\.weight")
_POLICIES = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.policy."
_POLICY_CLASSES = {_POLICIES + "FifoOrderingPolicy": "fifo", _POLICIES + "FairOrderingPolicy": "fair"}
_LEAF_POLICIES = ("fifo", "fair", "fifo-with-partitions", "fifo-for-pending-apps")
_PARENT_POLICIES = ("utilization", "priority-utilization")


def read_queues(properties: Properties, maximum_allocation: Size) -> dict[str, QueueConfig]:
    """Every queue by its full path, depth first."""
    reader = _TreeReader(properties, maximum_allocation)
    reader.read("root", None)
    return reader.queues


def max_depth(properties: Properties, prefix: str) -> int:
    name = FLEXIBLE + "maximum-queue-depth"
    return properties.integer(prefix + name, properties.integer(CS + name, 2))


class _TreeReader:
    def __init__(self, properties: Properties, maximum_allocation: Size) -> None:
        self.properties = properties
        self.maximum_allocation = maximum_allocation
        self.queues: dict[str, QueueConfig] = {}
        self.partitions: dict[str, set[str]] = defaultdict(set)
        self.user_weights: dict[str, dict[str, float]] = defaultdict(dict)
        for name in properties.values:
            if match := _LABELLED.match(name):
                self.partitions[match[1]].add(match[2])
                self.partitions["root"].add(match[2])
            elif match := _USER_WEIGHT.fullmatch(name):
                self.user_weights[match[1]][match[2]] = properties.single(name, 1)
        self.am_percent = properties.single(CS + "maximum-am-resource-percent", 0.1)
        self.user_limit_percent = properties.single(CS + "minimum-user-limit-percent", 100)
        self.user_limit_factor = properties.single(CS + "user-limit-factor", 1)
        self.max_parallel_apps = properties.integer(CS + "max-parallel-apps", UNLIMITED)
        self.monitored = properties.flag(RM + "scheduler.monitor.enable", False)

    def read(self, path: str, parent: QueueConfig | None) -> None:
        queue = self.queues[path] = self._queue(path, parent)
        if queue.children and (path.count(".") >= MAX_DEPTH or len(self.queues) + len(queue.children) > MAX_QUEUES):
            raise refusal(f"{CS}{path}.queues", f"past the limit of {MAX_QUEUES:,} queues, {MAX_DEPTH} deep")
        for child in queue.children:
            self.read(child, queue)

    def _queue(self, path: str, parent: QueueConfig | None) -> QueueConfig:
        properties, prefix = self.properties, f"{CS}{path}."
        children = tuple(f"{path}.{name}" for name in self._child_names(prefix + "queues"))
        creates_children = self._creates_children(prefix)
        if creates_children == "legacy":  # Hadoop refuses a bad template as it starts, before any leaf is made from it.
            read_capacities(properties, f"{path}.leaf-queue-template", "", 0.0, None)
        leaf = not children and not creates_children and parent is not None
        labels = self._labels(prefix, parent)
        am_percent = properties.single(prefix + "maximum-am-resource-percent", self.am_percent)
        configured_state = self._state(prefix + "state")
        max_applications = properties.integer(prefix + "maximum-applications", -1) if leaf else -1
        max_lifetime_s, default_lifetime_s = self._lifetimes(prefix, parent)
        inherited_allocation = parent.maximum_allocation if parent else self.maximum_allocation
        return QueueConfig(
            path=path,
            name=path.rpartition(".")[2],
            parent=parent.path if parent else None,
            children=children,
            leaf=leaf,
            creates_children=creates_children,
            creation=self._creation(prefix, creates_children) if creates_children else None,
            removable=properties.flag(f"{prefix}{FLEXIBLE}queue-auto-removal.enable", True),
            capacities={
                label: read_capacities(
                    properties, path, label, am_percent, parent.capacities.get(label) if parent else None
                )
                for label in sorted({"", *self.partitions.get(path, ())})
            },
            allow_zero_sum=properties.flag(prefix + "allow-zero-capacity-sum", False),
            labels=labels,
            default_label=self._default_label(prefix, labels, parent),
            state=configured_state or (parent.state if parent else "RUNNING"),
            configured_state=configured_state,
            priority=properties.integer(prefix + "priority", 0),
            ordering_policy=self._ordering_policy(prefix + "ordering-policy", leaf, parent),
            size_based_weight=properties.flag(prefix + "ordering-policy.fair.enable-size-based-weight", False),
            maximum_allocation=read_maximum_allocation(properties, path, inherited_allocation, self.maximum_allocation),
            am_percent=am_percent,
            user_limit_percent=properties.single(prefix + "minimum-user-limit-percent", self.user_limit_percent),
            user_limit_factor=properties.single(prefix + "user-limit-factor", self.user_limit_factor),
            user_weights=(parent.user_weights if parent else {}) | self.user_weights.get(path, {}),
            configured_max_applications=max_applications if max_applications >= 0 else None,
            max_parallel_apps=properties.integer(prefix + "max-parallel-apps", self.max_parallel_apps),
            default_priority=properties.integer(prefix + "default-application-priority", 0),
            max_lifetime_s=max_lifetime_s,
            default_lifetime_s=default_lifetime_s,
            preemption_disabled=not self.monitored
            or properties.flag(prefix + "disable_preemption", bool(parent and parent.preemption_disabled)),
            submit_acl=properties.get(prefix + "acl_submit_applications") or (" " if parent else "*"),
            admin_acl=properties.get(prefix + "acl_administer_queue") or (" " if parent else "*"),
        )

    def _child_names(self, name: str) -> list[str]:
        """Hadoop would build a tree from such a list, but one whose paths no longer name single queues."""
        children = self.properties.names(name)
        for child, count in Counter(children).items():
            if count > 1 or "." in child:
                raise refusal(name, f"{quoted(child)} " + ("is listed twice" if count > 1 else "has a dot in it"))
        return children

    def _creates_children(self, prefix: str) -> Literal["legacy", "flexible"] | None:
        if self.properties.flag(f"{prefix}{MANAGED}enabled", False):
            return "legacy"
        return "flexible" if self.properties.flag(f"{prefix}{FLEXIBLE}enabled", False) else None

    def _creation(self, prefix: str, mode: str) -> Creation:
        return Creation(
            max_queues=self.properties.integer(f"{prefix}{MANAGED if mode == 'legacy' else FLEXIBLE}max-queues", 1000),
            max_depth=max_depth(self.properties, prefix),
            fails_when_full=self.properties.flag(f"{prefix}{MANAGED}fail-on-exceeding-parent-capacity", False),
        )

    def _labels(self, prefix: str, parent: QueueConfig | None) -> frozenset[str]:
        name = prefix + "accessible-node-labels"
        if parent and self.properties.get(name) is None:
            return parent.labels
        labels = self.properties.names(name)
        return frozenset(["*"] if parent is None or "*" in labels else labels)

    def _default_label(self, prefix: str, labels: frozenset[str], parent: QueueConfig | None) -> str | None:
        written = self.properties.get(prefix + "default-node-label-expression")
        if written is not None:
            return written.strip()
        return parent.default_label if parent and labels >= parent.labels else None

    def _state(self, name: str) -> str | None:
        written = self.properties.get(name)
        if written is not None and written.upper() not in ("RUNNING", "STOPPED"):
            raise refusal(name, f"{quoted(written)} is neither RUNNING nor STOPPED")
        return written and written.upper()

    def _ordering_policy(self, name: str, leaf: bool, parent: QueueConfig | None) -> str:
        """A name with dots is somebody's own class: Hadoop may have it, so it is not refused."""
        policy = self.properties.text(name, "fifo" if leaf else parent.ordering_policy if parent else "utilization")
        policy, known = _POLICY_CLASSES.get(policy, policy), _LEAF_POLICIES if leaf else _PARENT_POLICIES
        if policy not in known and "." not in policy:
            kind = "leaf" if leaf else "parent"
            raise refusal(name, f"{quoted(policy)} is not a policy for a {kind} queue: use {', '.join(known)}")
        return policy

    def _lifetimes(self, prefix: str, parent: QueueConfig | None) -> tuple[int, int]:
        """The longest life of an application and its default, in seconds. Zero or less is no limit."""
        longest = self.properties.integer(prefix + "maximum-application-lifetime", -1, 64)
        default = self.properties.integer(name := prefix + "default-application-lifetime", -1, 64)
        if parent is None:
            return longest, default
        longest = longest if longest >= 0 else parent.max_lifetime_s
        if default < 0 and self._default_lifetime_is_set(parent):
            default = min(parent.default_lifetime_s, longest)
        if 0 < longest < default:
            raise refusal(name, f"{default} is more than the maximum lifetime, {longest}")
        return longest, default if default > 0 else longest

    def _default_lifetime_is_set(self, queue: QueueConfig) -> bool:
        if self.properties.integer(f"{CS}{queue.path}.default-application-lifetime", -1, 64) >= 0:
            return True
        return queue.parent is not None and self._default_lifetime_is_set(self.queues[queue.parent])
