"""Lines about nodes, their partitions and their attributes."""

import re

from clew.core import lifecycles
from clew.events import facts, log_facts
from clew.events.shapes import Draft, draft
from clew.ingest.parser.process import problem
from clew.ingest.parser.rules import (
    FULL_SIZE,
    HOST,
    NODE,
    SCHEDULERS,
    SIZE,
    Drafts,
    Rules,
    clipped,
    custom_resources,
    maybe,
    one,
    size,
    sparse,
    state_change,
)

RULES = Rules()

_LABELS = "CommonNodeLabelsManager RMNodeLabelsManager"
_HOST_ATTRIBUTES = re.compile(rf"(?:^|, ){HOST}=\[([^\]]*)\]", re.ASCII)
_ATTRIBUTE = re.compile(r"(?:^|, )([\w.\-]+)/([\w.\-]+)\((\w+)\)=([\w.\-]*)(?=, |$)", re.ASCII)
_LABEL = re.compile(r"<?([\w\-]+)(?::exclusivity=(true|false)>)?", re.ASCII)


@RULES.on(
    "RMNodeImpl", rf"{NODE} Node Transitioned from (\w+) to (\w+)", "h1:8041 Node Transitioned from NEW to RUNNING"
)
def _transition(node: str, old: str, new: str) -> Drafts:
    data = state_change(lifecycles.NODE, old, new)
    return one(facts.NODE_STATE, node, data) if data else None


@RULES.on(
    "RMNodeImpl",
    rf"Node {NODE} reported UNHEALTHY with details:(.*)",
    "Node h1:8041 reported UNHEALTHY with details: 1/1 local-dirs are bad",
)
def _unhealthy(node: str, report: str) -> Drafts:
    return one(log_facts.NODE_REPORTED, node, {"report": clipped(report) or ""})


@RULES.on(
    "ResourceTrackerService",
    rf"NodeManager from node \S+\(cmPort: (\d+) httpPort: (\d{{1,5}})\) registered with capability: {FULL_SIZE}, "
    rf"assigned nodeId {NODE}",
    "NodeManager from node h1(cmPort: 8041 httpPort: 8042) registered with capability: <memory:8192, vCores:8>, "
    "assigned nodeId h1:8041",
)
def _registered(port: str, http_port: str, memory_mb: str, vcores: str, custom: str | None, node: str) -> Drafts:
    if not node.endswith(f":{port}"):
        return None
    data: facts.NodeRegistered = {"memory_mb": int(memory_mb), "vcores": int(vcores), "http_port": int(http_port)}
    return sparse(facts.NODE_REGISTERED, node, data | {"resources": maybe(custom_resources(custom) or None)})


RULES.plain(
    facts.NODE_ADDED, SCHEDULERS, f"Added node {NODE} ", "Added node h1:8041 clusterResource: <memory:8192, vCores:8>"
)
RULES.plain(
    facts.NODE_REMOVED,
    SCHEDULERS,
    f"Removed node {NODE} ",
    "Removed node h1:8041 cluster capacity: <memory:0, vCores:0>",
)
RULES.plain(
    log_facts.NODE_RECONNECTED,
    "ResourceTrackerService",
    f"Reconnect from the node at: {HOST}",
    "Reconnect from the node at: h1",
)


@RULES.on(
    "ResourceTrackerService",
    rf"((?:(?:Disallowed )?NodeManager (?:nodeId:|from(?! node )) +|Node not found (?:resyncing|rebooting) )"
    rf"(?:{NODE}|{HOST}).*)",
    "Disallowed NodeManager nodeId: h1:8041 hostname: h1",
)
def _turned_away(reason: str, node: str | None, host: str | None) -> Drafts:
    return one(log_facts.NODE_TURNED_AWAY, node or host, {"reason": clipped(reason) or ""})


@RULES.on(
    "ResourceTrackerService",
    rf"(Unresolved nodemanager registration: [^\n]*hostname={HOST}\))",
    "Unresolved nodemanager registration: hostname cannot be resolved (ip=10.0.0.7, hostname=h1)",
)
def _unresolved(reason: str, host: str) -> Drafts:
    return one(log_facts.NODE_TURNED_AWAY, host, {"reason": clipped(reason) or ""})


@RULES.on(
    "ResourceTrackerService",
    r"(Disallowed NodeManager Version [^\n]*)",
    "Disallowed NodeManager Version 2.7.3, is less than the minimum version 3.1.1 sending SHUTDOWN signal",
)
def _too_old(message: str) -> Drafts:
    """It names no node."""
    return problem("INFO", "ResourceTrackerService", message, "error")


@RULES.on(
    "AbstractLivelinessMonitor",
    rf"Expired:{NODE} Timed out after (\d{{1,9}}) secs",
    "Expired:h1:8041 Timed out after 600 secs",
)
def _expired(node: str, timeout_s: str) -> Drafts:
    return one(facts.LIVENESS_EXPIRED, node, {"timeout_s": int(timeout_s)})


@RULES.on(
    "AdminService",
    rf"Update resource on node\({NODE}\) with resource\(Resource:{FULL_SIZE}",
    "Update resource on node(h1:8041) with resource(Resource:<memory:16384, vCores:8>, overCommitTimeout:-1)",
)
def _resized(node: str, memory_mb: str, vcores: str, custom: str | None) -> Drafts:
    data: facts.NodeResized = {"memory_mb": int(memory_mb), "vcores": int(vcores)}
    return sparse(facts.NODE_RESIZED, node, data | {"resources": maybe(custom_resources(custom) or None)})


@RULES.on(
    SCHEDULERS,
    rf"Update resource on node: {HOST}(?::\d+)? from: {SIZE}, to: {FULL_SIZE}",
    "Update resource on node: h1 from: <memory:16384, vCores:4>, to: <memory:4096, vCores:2> in 0 ms",
)
def _host_resized(host: str, old_mb: str, old_vcores: str, memory_mb: str, vcores: str, custom: str | None) -> Drafts:
    return one(facts.NODE_RESIZED, host, {**size(memory_mb, vcores, custom), "old_mb": int(old_mb)})


@RULES.on(_LABELS, r"(Add|Remove) labels: \[([^\]]*)\]", "Add labels: [<gpu:exclusivity=false>,<ssd:exclusivity=true>]")
def _partitions(action: str, labels: str) -> Drafts:
    named = [found.groups() for label in labels.split(",") if (found := _LABEL.fullmatch(label))]
    if action == "Remove":
        return [draft(log_facts.PARTITION_REMOVED, name, {}) for name, _ in named]
    return [draft(facts.PARTITION_ADDED, name, {"exclusive": exclusive != "false"}) for name, exclusive in named]


@RULES.on(_LABELS, rf" *NM={NODE}, labels=\[([\w\-]*)\]", "  NM=h1:8041, labels=[gpu]")
def _partitioned(node: str, partition: str) -> Drafts:
    """Port 0 stands for every node of the host."""
    return one(facts.NODE_PARTITIONED, node.removesuffix(":0"), {"partition": partition})


@RULES.on(
    "NodeAttributesManagerImpl",
    r"Updated NodeAttribute event to RM:\{(.*)\}",
    "Updated NodeAttribute event to RM:{h1=[rm.yarn.io/os(STRING)=linux, nm.yarn.io/gpu(STRING)=], h2=[]}",
)
def _attributes(hosts: str) -> Drafts:
    """The line lists all that each host has after the change."""
    if "\ufffd" in hosts:
        return None
    return [_host_attributes(host, listed) for host, listed in _HOST_ATTRIBUTES.findall(hosts)]


def _host_attributes(host: str, listed: str) -> Draft:
    attributes: list[facts.Attribute] = [
        {"prefix": prefix, "name": name, "type": kind, "value": value}
        for prefix, name, kind, value in _ATTRIBUTE.findall(listed)
    ]
    return draft(facts.ATTRIBUTES_CHANGED, host, {"action": "replace", "attributes": attributes})
