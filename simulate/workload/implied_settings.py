"""Settings that a log shows late, or only by their effects."""

from collections.abc import Collection, Iterable, Mapping
from itertools import pairwise

from clew.core.config.capacity.mapping_rules import AS_JSON
from clew.core.config.capacity.queues import FLEXIBLE, MANAGED
from clew.core.config.fair.names import FAIR
from clew.core.config.properties import CS, RM, Properties
from clew.core.config.resource_manager import RESOURCE_TYPES
from clew.core.state.cluster import Cluster
from clew.events.commands import NODE_REGISTER
from clew.simulate.workload.attempts import Work
from clew.simulate.workload.model import Workload, of_type

_MONITOR = RM + "scheduler.monitor."
_OFF_SWITCH = CS + "per-node-heartbeat.maximum-offswitch-assignments"
_AT_ONCE_MS = 15
_CHANCE_SHARE = 0.1
"""Of the grants, so many may seem to share a heartbeat only because their nodes are guesses."""
_AS_PLACED = {
    CS + "mapping-rule-format": "json",
    AS_JSON: '{"rules": [{"type": "user", "matches": "*", "policy": "specified"}]}',
    CS + "queue-mappings-override.enable": "true",
}


def backdate_templates(cluster: Cluster, history: Iterable[dict[str, str]]) -> None:
    """A template is printed only with a queue that is made from it, and held before that too."""
    created = tuple(f"{CS}{path}." for path, queue in cluster.queues.items() if queue.created)
    shown = {
        name: cluster.settings[name]
        for name in (cluster.inference.dumped_properties if created else ())
        if name in cluster.settings and ("template." in name or name.endswith(".enabled") or name.startswith(created))
    }
    monitors = {name: value for name, value in cluster.settings.items() if name.startswith(_MONITOR)} if shown else {}
    mistaken = [name.replace(FLEXIBLE, MANAGED) for name in shown if name.endswith(FLEXIBLE + "enabled")]
    for earlier in history if shown else ():
        for name, value in shown.items():
            earlier.setdefault(name, value)
        if _MONITOR + "policies" not in earlier:  # They are logged after the queues.
            earlier.update(monitors)
        for name in mistaken:
            earlier.pop(name, None)


def shown_by_work(work: Collection[Work], is_fair: bool) -> dict[str, str]:
    """Those of yarn-site.xml without which the containers could not have come and gone as they did."""
    shown = {}
    if any(one.container and one.container.cause == "preempted" for one in work):
        shown[FAIR + "preemption" if is_fair else _MONITOR + "enable"] = "true"
    if is_fair and come_in_bursts(work):
        shown[FAIR + "assignmultiple"] = "true"
    return shown


def come_in_bursts(work: Collection[Work]) -> bool:
    """Whether a node is often given several containers at once."""
    grants = sorted((one.node, one.granted) for one in work if one.node and not one.held_on)
    together = sum(a[0] == b[0] and b[1] - a[1] <= _AT_ONCE_MS for a, b in pairwise(grants))
    return together > _CHANCE_SHARE * len(grants)


def needed_to_replay(settings: Mapping[str, str], workload: Workload) -> dict[str, str]:
    """A log has the queue that each application was given, and a managed parent takes only those that a rule sends."""
    values, needed = Properties(settings), dict[str, str]()
    is_managed = any(name.endswith(MANAGED + "enabled") and values.flag(name, False) for name in settings)
    if is_managed and not workload.known.requests:
        needed |= _AS_PLACED
    if values.flag("yarn.acl.enable", False) and not workload.known.requests:
        needed["yarn.acl.enable"] = "false"  # The real RM let them in, and knew their groups.
    if workload.has_bursts and settings.get(_OFF_SWITCH, "1") == "1":
        needed[_OFF_SWITCH] = "100"  # The RM scheduled on threads of its own, or the asks named hosts.
    on_nodes = {name for _, data in of_type(NODE_REGISTER, workload.commands) for name in data.get("resources", ())}
    if on_nodes - (listed := set(values.names(RESOURCE_TYPES))):
        needed[RESOURCE_TYPES] = ",".join(sorted(on_nodes | listed))
    return needed
