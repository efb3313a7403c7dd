"""The part of a checkpoint that has no table: what is known, asks, stated limits, and each source's own memory."""

import msgspec
from msgspec.structs import replace

from clew.core.fold.effects import inferred
from clew.core.inference import asks
from clew.core.rm.state import RmState
from clew.core.state.cluster import Cluster
from clew.core.state.debug import Debug
from clew.core.state.entities import Demand, QueueUser, Size
from clew.core.state.known import Known
from clew.core.state.node_managers import NodeManagers
from clew.events.checkpoint_facts import DETAILS_RESTATED, DetailsRestated
from clew.events.shapes import Draft, draft


class Asks(msgspec.Struct, omit_defaults=True):
    demands: dict[str, Demand] = {}
    blacklist: dict[str, None] = {}
    am_blacklist: dict[str, None] = {}


class StatedLimits(msgspec.Struct, omit_defaults=True):
    am_limit: dict[str, Size] = {}
    user_limits: dict[str, dict[str, Size]] = {}


class Details(msgspec.Struct, omit_defaults=True):
    """Steps and seqs will differ after the checkpoint, so it holds none but relative ones."""

    known: Known
    debug: Debug
    node_managers: NodeManagers
    asks: dict[str, Asks] = {}  # By application.
    limits: dict[str, StatedLimits] = {}  # By queue.
    charged: dict[str, list[str]] = {}  # By node, in the order in which the built-in RM would end them.
    rm: RmState | None = None
    nodes_of_earlier_rm: list[str] = []


def restate_details(cluster: Cluster) -> Draft:
    others = cluster.step - cluster.node_managers.events - cluster.node_managers.other_events
    details = Details(
        replace(cluster.known, polls=False),  # A checkpoint of the polls follows.
        cluster.debug,
        replace(cluster.node_managers, events=min(cluster.node_managers.events, 1), other_events=others),
    )
    for key, app in cluster.apps.items():
        if app.demands or app.blacklist or app.am_blacklist:
            details.asks[key] = Asks(app.demands, app.blacklist, app.am_blacklist)
    for path, queue in cluster.queues.items():
        of_users = {name: user.stated_limit for name, user in queue.users.items() if user.stated_limit}
        if queue.stated_am_limit or of_users:
            details.limits[path] = StatedLimits(queue.stated_am_limit, of_users)
    if cluster.known.scheduler:
        _add_built_in_rm(details, cluster)
    return draft(DETAILS_RESTATED, None, {"notes": msgspec.to_builtins(details)})


def _add_built_in_rm(details: Details, cluster: Cluster) -> None:
    apps = {key: replace(app, ran_on=dict.fromkeys(app.ran_on, 0)) for key, app in cluster.rm.apps.items()}
    details.rm = replace(cluster.rm, apps=apps, started_seq=0)
    details.charged = {key: list(node.containers) for key, node in cluster.nodes.items() if len(node.containers) > 1}
    details.nodes_of_earlier_rm = [
        key for key, node in cluster.nodes.items() if (node.state_seq or 0) <= cluster.rm.started_seq
    ]


@inferred.on(DETAILS_RESTATED)
def take_details(cluster: Cluster, subject: None, data: DetailsRestated) -> None:
    try:
        details = msgspec.convert(data["notes"], Details, str_keys=True)
    except msgspec.ValidationError:  # Another release made them. Without them less is known, and nothing is wrong.
        return
    for key, held in details.asks.items():
        app = cluster.app(key)
        asks.replace(cluster, app, held.demands)
        app.blacklist, app.am_blacklist = held.blacklist, held.am_blacklist
    for path, limits in details.limits.items():
        queue = cluster.queue(path)
        queue.stated_am_limit = limits.am_limit
        for name, limit in limits.user_limits.items():
            queue.users.setdefault(name, QueueUser()).stated_limit = limit
    cluster.known, cluster.debug, cluster.node_managers = details.known, details.debug, details.node_managers
    heard = cluster.node_managers
    if heard.events:
        heard.events = cluster.step - heard.other_events if heard.others_heard is None else heard.events
        heard.other_events = cluster.step - heard.events - heard.other_events
    else:
        heard.other_events = 0
    if details.rm is not None:
        _resume_built_in_rm(cluster, details, details.rm)
    cluster.effects = {}
    cluster.forget_derived()


def _resume_built_in_rm(cluster: Cluster, details: Details, rm: RmState) -> None:
    cluster.rm, cluster.lookahead, cluster.sightings = rm, None, None
    for key, containers in details.charged.items():
        cluster.node(key).containers = dict.fromkeys(containers)
    for key in details.nodes_of_earlier_rm:
        cluster.node(key).state_seq = None
