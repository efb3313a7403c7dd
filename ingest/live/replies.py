"""The RM's REST replies as typed values, from JSON or XML. Only the fields that clew reads are built."""

import io
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, TypeVar

import msgspec
from defusedxml import DefusedXmlException, ElementTree
from msgspec import Struct, field

from clew.events.fields import Resources, SizeList
from clew.ingest.live.quirks import mended

T = TypeVar("T")


class BadReplyError(ValueError):
    """It is cut short, or is not what the RM sends."""


def each(value: list[T] | T | None) -> list[T]:
    """Hadoop gives null for an empty list, and may leave out the brackets around one item."""
    return value if isinstance(value, list) else [] if value is None else [value]


class Part(Struct, rename="camel", gc=False):
    pass


class ResourceType(Part):
    name: str = ""
    minimum_allocation: int = 0
    value: int = 0


class ResourceTypes(Part):
    resource_information: list[ResourceType] | ResourceType | None = None


class Resource(Part):
    memory: int = 0
    v_cores: int = 0
    resource_informations: msgspec.Raw = msgspec.Raw()  # Long, and seldom of use, so it is decoded on demand.

    @property
    def types(self) -> list[ResourceType]:
        with suppress(msgspec.DecodeError, UnicodeError):
            listed = _TYPES.decode(self.resource_informations)
            return each(listed.resource_information) if listed else []
        return []

    @property
    def custom(self) -> Resources:
        if bytes(self.resource_informations).count(b'"name"') <= len(_USUAL):
            return {}
        return _custom((one.name, one.value) for one in self.types)

    @property
    def size(self) -> SizeList:
        return listed_with(self.memory, min(self.v_cores, 2**31 - 1), self.custom)


class Entry(Part):
    key: str = ""
    value: int = 0


class Entries(Part):
    entry: list[Entry] | Entry | None = None

    @property
    def custom(self) -> Resources:
        return _custom((one.key, one.value) for one in each(self.entry))


_TYPES = msgspec.json.Decoder(ResourceTypes | None, strict=False)
_USUAL = ("memory-mb", "vcores")


def _custom(amounts: Iterable[tuple[str, int]]) -> Resources:
    return {name: amount for name, amount in sorted(amounts) if name and name not in _USUAL and 0 < amount < 2**63}


def listed_with(memory_mb: int, vcores: int, custom: Resources | None) -> SizeList:
    return (memory_mb, vcores, custom) if custom else (memory_mb, vcores)


class PartitionUsage(Part):
    partition_name: str | None = None
    used: Resource | None = None
    reserved: Resource | None = None
    pending: Resource | None = None
    am_used: Resource | None = None


class Usages(Part):
    resource_usages_by_partition: list[PartitionUsage] | PartitionUsage | None = None


class User(Part):
    username: str
    user_resource_limit: Resource | None = None


class Users(Part):
    user: list[User] | User | None = None


class PartitionShare(Part):
    partition_name: str | None = None
    capacity: float | None = None
    max_capacity: float | None = None
    weight: float = -1
    am_percent: float | None = field(default=None, name="maxAMLimitPercentage")
    configured_min_resource: Resource | None = None
    configured_max_resource: Resource | None = None
    effective_max_resource: Resource | None = None


class Shares(Part):
    queue_capacities_by_partition: list[PartitionShare] | PartitionShare | None = None


class Health(Part):
    lastrun: int = 0


class Queue(Part):
    """Either scheduler's, since a reply's `type` is spelt differently in each release and format."""

    queue_name: str = ""
    pending_containers: int | None = None

    queues: "Children | None" = None
    capacity: float | None = None
    max_capacity: float | None = None
    capacities: Shares | None = None
    state: str | None = None
    node_labels: list[str] | str | None = None
    default_node_label_expression: str | None = None
    resources_used: Resource | None = None
    resources: Usages | None = None
    maximum_allocation: Resource | None = None
    max_parallel_apps: int | None = None
    queue_priority: int | None = None
    ordering_policy_info: str | None = None
    num_active_applications: int | None = None
    num_pending_applications: int | None = None
    user_limit: float | None = None
    user_limit_factor: float | None = None
    users: Users | None = None
    am_limit: Resource | None = field(default=None, name="AMResourceLimit")
    am_used: Resource | None = field(default=None, name="usedAMResource")
    preemption_disabled: bool | None = None
    default_priority: int | None = None
    health: Health | None = None

    root_queue: "Queue | None" = None
    child_queues: "list[Queue] | Queue | None" = None
    queue: "list[Queue] | Queue | None" = None  # From 2.8 `childQueues` wraps its list in this.
    max_apps: int | None = None
    min_resources: Resource | None = None
    max_resources: Resource | None = None
    used_resources: Resource | None = None
    reserved_resources: Resource | None = None
    am_used_resources: Resource | None = None
    am_max_resources: Resource | None = None
    steady_fair_resources: Resource | None = None
    fair_resources: Resource | None = None
    cluster_resources: Resource | None = None
    scheduling_policy: str | None = None
    num_active_apps: int | None = None
    num_pending_apps: int | None = None


class Children(Part):
    queue: list[Queue] | Queue | None = None


class Scheduler(Part):
    scheduler_info: Queue


class Attribute(Part):
    prefix: str
    name: str
    type: str | None = None
    value: str | None = None


class Attributes(Part):
    node_attribute_info: list[Attribute] | Attribute | None = None


class Node(Part):
    id: str
    state: str
    rack: str | None = None
    http_address: str | None = field(default=None, name="nodeHTTPAddress")
    last_health_update: int = 0
    health_report: str | None = None
    num_containers: int | None = None
    used_mb: int | None = field(default=None, name="usedMemoryMB")
    available_mb: int | None = field(default=None, name="availMemoryMB")
    used_virtual_cores: int = 0
    available_virtual_cores: int = 0
    total_resource: Resource | None = None
    used_resource: Resource | None = None
    node_labels: list[str] | str | None = None
    node_attributes_info: Attributes | None = None


class Nodes(Part):
    node: list[Node] | Node | None = None


class Priority(Part):
    priority: int = 0


class Request(Part):
    priority: int | Priority = 0  # An object in 2.7.
    resource_name: str | None = None
    capability: Resource | None = None
    num_containers: int = 0
    relax_locality: bool = True
    node_label_expression: str | None = None


class App(Part):
    id: str
    state: str
    user: str | None = None
    name: str | None = None
    queue: str | None = None
    application_type: str | None = None
    final_status: str | None = None
    diagnostics: str | None = None
    priority: int | None = None
    started_time: int = 0
    launch_time: int = 0
    finished_time: int = 0
    elapsed_time: int = 0
    am_container_logs: str | None = None
    master_node_id: str | None = None
    allocated_mb: int | None = field(default=None, name="allocatedMB")
    allocated_v_cores: int = 0
    reserved_mb: int | None = field(default=None, name="reservedMB")
    reserved_v_cores: int = 0
    running_containers: int = 0
    memory_seconds: int | None = None
    vcore_seconds: int | None = None
    unmanaged_application: bool | None = None
    am_node_label_expression: str | None = None
    resource_requests: list[Request] | Request | None = None
    resource_info: Usages | None = None


class Apps(Part):
    app: list[App] | App | None = None


class Container(Part):
    container_id: str
    assigned_node_id: str
    allocated_mb: int = field(name="allocatedMB")
    allocated_v_cores: int = 0
    priority: int = 0
    started_time: int = 0
    container_state: str | None = None
    allocated_resources: Entries | None = None


class Containers(Part):
    container: list[Container] | Container | None = None


class Info(Part):
    id: int
    ha_state: str | None = None
    resource_manager_version: str | None = None


class Metrics(Part):
    allocated_mb: int = field(name="allocatedMB")
    reserved_mb: int = field(default=0, name="reservedMB")
    total_mb: int = field(default=0, name="totalMB")
    pending_mb: int | None = field(default=None, name="pendingMB")
    allocated_virtual_cores: int = 0
    reserved_virtual_cores: int = 0
    total_virtual_cores: int = 0
    containers_pending: int | None = None
    apps_pending: int = 0
    apps_running: int = 0
    active_nodes: int = 0


class Property(Part):
    name: str | None = None  # In XML.
    key: str | None = None
    value: str | None = None
    resource: str | None = None
    source: list[str] | str | None = None


class Configuration(Part):
    property: list[Property] | Property | None = None


class Reply(Part):
    """One of these is set. A list that is null is an empty list, so those have UNSET for "another kind of reply"."""

    cluster_info: Info | None = None
    cluster_metrics: Metrics | None = None
    scheduler: Scheduler | None = None
    nodes: Nodes | msgspec.UnsetType | None = msgspec.UNSET
    node: Node | None = None
    apps: Apps | msgspec.UnsetType | None = msgspec.UNSET
    app: App | None = None
    containers: Containers | None = None
    container: list[Container] | Container | None = None
    properties: list[Property] | None = None
    configuration: Configuration | None = None


_JSON = msgspec.json.Decoder(Reply | None, strict=False)  # Some replies quote their numbers.
_IS_XML = re.compile(rb"\s*<").match


def decode(body: bytes | bytearray) -> Reply:
    try:
        if _IS_XML(body):
            return msgspec.convert(_from_xml(body.lstrip()), Reply, strict=False)
        with suppress(msgspec.DecodeError, UnicodeError):
            return _JSON.decode(body) or Reply()
        return _JSON.decode(mended(body)) or Reply()
    except (msgspec.DecodeError, ElementTree.ParseError, DefusedXmlException, RecursionError, UnicodeError) as error:
        raise BadReplyError(str(error)) from None


def _from_xml(body: bytes | bytearray) -> dict[str, Any]:
    """As the JSON form would be: an element that repeats is a list, and an empty one is null."""
    open_elements: list[dict[str, Any]] = [{}]
    for event, element in ElementTree.iterparse(io.BytesIO(body), ("start", "end")):
        if event == "start":
            open_elements.append({})
            continue
        value: object
        value, parent = open_elements.pop() or (element.text and element.text.strip()) or None, open_elements[-1]
        if element.tag == "resourceInformations":
            value = msgspec.Raw(msgspec.json.encode(value))
        if element.tag in parent:
            parent[element.tag] = each(parent[element.tag])
            parent[element.tag].append(value)
        else:
            parent[element.tag] = value
        element.clear()
    return open_elements[0]
