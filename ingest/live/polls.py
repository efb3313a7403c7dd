"""One poll: what the RM's replies say, as the data of observations."""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast, get_args

from clew.core.config.arithmetic import add_up
from clew.core.config.catalogue import is_read
from clew.core.state.sizes import stated_size, stored_size
from clew.events import observations
from clew.events.fields import Resources
from clew.events.ids import APP_ID, CONTAINER_ID, host_and_port
from clew.events.observations import AppPolled, AskPolled, ContainerPolled, ListName, NodePolled, QueuePolled
from clew.events.states import FinalStatus, NodeStateName
from clew.ingest.live import queues, replies
from clew.ingest.live.replies import Reply, each, listed_with

ENDED = ("FINISHED", "FAILED", "KILLED")
LONGEST_DIAGNOSTICS = 8000
"""Characters. The cause comes first, and an AM can append megabytes."""

_NEVER_ASSUMED = "yarn.scheduler.minimum-allocation-"
"""`why` takes no default for granted here, so it has to be told."""
_FAIR_TIME = re.compile(r"\A\[[^\]]{20,40}\] (?=Application is added)")
_STATES, _NODE_STATES = set(get_args(observations.ClientState)), set(get_args(NodeStateName))
_FINAL_STATUSES = set(get_args(FinalStatus))


class Silence(NamedTuple):
    """A poll that got no usable answer."""

    source: str
    answered_ms: int
    reason: str


@dataclass
class Poll:
    """An application has `asks`, and an entry in `containers`, only if they were read."""

    source: str
    asked_ms: int = 0
    answered_ms: int = 0
    every_ms: int | None = None
    skew_ms: int = 0
    version: str | None = None
    scheduler: str | None = None
    cluster_ms: int | None = None
    settings: dict[str, str] = field(default_factory=dict)
    queues: dict[str, QueuePolled] = field(default_factory=dict)
    nodes: dict[str, NodePolled] = field(default_factory=dict)
    apps: dict[str, AppPolled] = field(default_factory=dict)
    containers: dict[str, dict[str, ContainerPolled]] = field(default_factory=dict)
    pending_mb: dict[str, int] = field(default_factory=dict)  # By application, where the list of them says.
    lists: list[ListName] = field(default_factory=list)
    metrics: replies.Metrics | None = None
    latest_ms: int = 0  # The latest time that the replies themselves show, by the RM's clock.

    def add(self, reply: Reply, with_asks: bool | None = True) -> None:
        """`with_asks` is None where nothing says whether they were asked for, so only those that are there count."""
        if info := reply.cluster_info:
            self.version, self.cluster_ms = info.resource_manager_version, info.id
        if reply.cluster_metrics:
            self.metrics = reply.cluster_metrics
            self.queues["root"] = queues.root_of(self.metrics) | self.queues.get("root", {})
        if reply.scheduler:
            self._add_scheduler(reply.scheduler.scheduler_info)
        for node in each(reply.nodes.node if reply.nodes else reply.node):
            self._add_node(node)
        for app in each(reply.apps.app if reply.apps else reply.app):
            self._add_app(app, with_asks)
        for one in reply.properties or each(reply.configuration.property if reply.configuration else None):
            name, origin = one.key or one.name or "", one.resource or "".join(each(one.source)[-1:])
            is_chosen = not origin.endswith("-default.xml") or name.startswith(_NEVER_ASSUMED)
            if one.value is not None and is_read(name) and is_chosen:
                self.settings[name] = one.value

    def add_containers(self, app_id: str, reply: Reply) -> None:
        """The list is later than the application's totals, and takes their place."""
        listed = {
            one.container_id: _container(one)
            for one in each(reply.containers.container if reply.containers else reply.container)
            if CONTAINER_ID.fullmatch(one.container_id) and one.container_state != "COMPLETE"
        }
        app = self.apps.get(app_id)
        if app is not None and "allocated" in app and listed:
            self.containers[app_id] = listed
            app["allocated"] = stored_size(add_up([stated_size(one) for one in listed.values()]))
            app["containers"] = len(listed)

    def counted_apps(self) -> int | None:
        """How many the scheduler has, by its own count."""
        leaves = [queue for queue in self.queues.values() if queue["leaf"]]
        if leaves:
            return sum(queue.get("active_apps", 0) + queue.get("pending_apps", 0) for queue in leaves)
        return self.metrics.apps_pending + self.metrics.apps_running if self.metrics else None

    def _add_scheduler(self, info: replies.Queue) -> None:
        self.scheduler = queues.scheduler_name(info)
        root = self.queues.get("root")
        self.queues = queues.queues_of(info)
        if root and "root" in self.queues:
            self.queues["root"] = root | self.queues["root"]
        self.settings = self.settings | queues.shown_in_passing(info)
        self.latest_ms = max(self.latest_ms, info.health.lastrun if info.health else 0)
        self.lists.append("queues")

    def _add_node(self, node: replies.Node) -> None:
        """Hadoop gives zeros for a node that the scheduler has dropped, and lists it beside one that came back."""
        is_scheduled = node.state in ("RUNNING", "DECOMMISSIONING")
        if node.state not in _NODE_STATES or not node.id or (node.id in self.nodes and not is_scheduled):
            return
        said: dict[str, Any] = {"state": node.state}
        total = node.total_resource.size if node.total_resource else None
        if is_scheduled and node.used_mb is not None and node.available_mb is not None:
            total = total or (node.used_mb + node.available_mb, node.used_virtual_cores + node.available_virtual_cores)
            custom = node.used_resource.custom if node.used_resource else None
            said["used"] = listed_with(node.used_mb, node.used_virtual_cores, custom)
            said["containers"] = node.num_containers
        if total and total[0]:
            said["memory_mb"], said["vcores"] = total[:2]
            said["resources"] = total[2] if len(total) == 3 else None
        said["rack"], said["http_port"] = node.rack, host_and_port(node.http_address or "")[1]
        said["partition"] = each(node.node_labels)[0] if node.node_labels else ""
        said["report"] = node.health_report if node.state != "RUNNING" and node.health_report else None
        if listed := node.node_attributes_info and each(node.node_attributes_info.node_attribute_info):
            said["attributes"] = [
                {"prefix": one.prefix, "name": one.name, "type": one.type or "STRING", "value": one.value or ""}
                for one in listed
            ]
        self.nodes[node.id] = cast(NodePolled, _known(said))
        self.latest_ms = max(self.latest_ms, node.last_health_update)

    def _add_app(self, app: replies.App, with_asks: bool | None) -> None:
        if app.state not in _STATES or not APP_ID.fullmatch(app.id):
            return
        said, pending_mb = described(app), 0
        is_hidden = not app.started_time  # An ACL leaves the fields that it hides at zero.
        usages = each(app.resource_info.resource_usages_by_partition) if app.resource_info else []
        if not is_hidden:
            said |= _times_and_usage(app, usages)
            self.latest_ms = max(self.latest_ms, app.finished_time or app.started_time + app.elapsed_time)
        if app.state not in ENDED and not is_hidden:
            for usage in usages:
                self.pending_mb[app.id] = pending_mb = pending_mb + (usage.pending.memory if usage.pending else 0)
                if usage.am_used and usage.am_used.memory:
                    said.setdefault("am", usage.am_used.size)
            if with_asks or app.resource_requests or self.pending_mb.get(app.id) == 0:
                said["asks"] = _asks(app) if app.resource_requests else []
        self.apps[app.id] = cast(AppPolled, _known(said))


def described(app: replies.App) -> dict[str, Any]:
    """Neither a recovery nor the time that the FairScheduler stamps on its verdict at each heartbeat is a change."""
    diagnostics = (app.diagnostics or "").removeprefix("Attempt recovered after RM restart")
    if "(Resource request" in diagnostics:
        diagnostics = _FAIR_TIME.sub("", diagnostics)
    return {
        "state": app.state,
        "name": app.name,
        "type": app.application_type,
        "user": app.user,
        "queue": app.queue or None,
        "priority": app.priority,
        "partition": app.am_node_label_expression,
        "unmanaged": app.unmanaged_application,
        "final_status": app.final_status if app.final_status in _FINAL_STATUSES else None,
        "diagnostics": diagnostics[:LONGEST_DIAGNOSTICS] or None,
        "memory_seconds": app.memory_seconds,
        "vcore_seconds": app.vcore_seconds,
    }


def _times_and_usage(app: replies.App, usages: list[replies.PartitionUsage]) -> dict[str, Any]:
    am = CONTAINER_ID.search(app.am_container_logs or "")
    said: dict[str, Any] = {
        "submitted": app.started_time,
        "launched": app.launch_time or None,
        "ended": app.finished_time or None,
        "am_container": am and am[0],
        "am_node": app.master_node_id or None,
    }
    if app.allocated_mb is not None and app.allocated_mb >= 0:
        allocated = listed_with(app.allocated_mb, app.allocated_v_cores, _custom([usage.used for usage in usages]))
        said |= {"allocated": allocated, "containers": app.running_containers}
        if app.reserved_mb is not None:
            custom = _custom([usage.reserved for usage in usages]) if app.reserved_mb else None
            said["reserved"] = listed_with(app.reserved_mb, app.reserved_v_cores, custom)
    return said


def _custom(sizes: list[replies.Resource | None]) -> Resources:
    total: Resources = {}
    for size in sizes:
        if size and (custom := size.custom):
            total |= {name: total.get(name, 0) + amount for name, amount in custom.items()}
    return total


def _asks(app: replies.App) -> list[AskPolled]:
    """Asks for hosts and racks can run to thousands, and matter only where no other node will do."""
    requests = [one for one in each(app.resource_requests) if one.capability and one.num_containers > 0]
    is_strict = any(one.resource_name in ("*", None) and not one.relax_locality for one in requests)
    asks = [
        AskPolled(
            priority=one.priority if isinstance(one.priority, int) else one.priority.priority,
            place=one.resource_name or "*",
            count=one.num_containers,
            memory_mb=one.capability.memory,
            vcores=one.capability.v_cores,
            relax=one.relax_locality,
            partition=one.node_label_expression or "",
        )
        | ({"resources": custom} if (custom := one.capability.custom) else {})
        for one in requests
        if one.capability and (is_strict or one.resource_name in ("*", None))
    ]
    merged: dict[tuple[object, ...], AskPolled] = {}
    for ask in sorted(asks, key=lambda ask: (ask["priority"], ask["place"], ask["memory_mb"])):
        first = merged.setdefault(tuple(str(value) for name, value in ask.items() if name != "count"), ask)
        first["count"] = min(first["count"] + ask["count"] * (first is not ask), 2**31 - 1)
    return list(merged.values())


def _container(one: replies.Container) -> ContainerPolled:
    said = ContainerPolled(
        id=one.container_id,
        node=one.assigned_node_id,
        memory_mb=one.allocated_mb,
        vcores=one.allocated_v_cores,
        priority=one.priority,
    )
    if custom := one.allocated_resources and one.allocated_resources.custom:
        said["resources"] = custom
    return said | {"started": one.started_time} if one.started_time > 0 else said


def _known(said: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in said.items() if value is not None}
