"""The projections: each table's columns, and the rows of it that are still in the state.

A table's other rows have been evicted: they left the state through its outbox, and never change again.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from clew.core.projections import rows
from clew.core.state.cluster import Cluster, Row

LiveRows = Callable[[Cluster], Iterable[Row]]

_WHOLE_NUMBERS = ("_mb", "vcores", "_apps", "seq", "port", "exit_status", "priority", "version")
JSON_COLUMNS = frozenset({"attributes", "resources", "used_resources"})
"""Those that hold an object as text."""


class Table(NamedTuple):
    name: str
    about: str
    columns: tuple[str, ...]
    key: tuple[str, ...]
    live: LiveRows


def column_type(column: str) -> type:
    return int if column.endswith(_WHOLE_NUMBERS) else str


def _table(name: str, about: str, columns: str, key: str = "", live: LiveRows = lambda c: []) -> tuple[str, Table]:
    return name, Table(name, about, tuple(columns.split()), tuple(key.split()), live)


TABLES = dict(
    [
        _table(
            "containers",
            "Every container and reservation. `started` is when it was allocated, and `cause` says why it ended. "
            "`resources` has its custom resources, such as `yarn.io/gpu`, as a JSON object.",
            "id app attempt state node memory_mb vcores exit_status cause started ended diagnostics queue resources",
            "id",
            lambda c: [rows.container_row(one) for one in c.containers.values() if one.stands_in_for is None],
        ),
        _table(
            "attempts",
            "Every application attempt.",
            "id app state am_container exit_status cause started ended diagnostics",
            "id",
            lambda c: [rows.attempt_row(one) for one in c.attempts.values()],
        ),
        _table(
            "apps",
            "Every application. `allocated_mb` leaves out reservations; `am_granted` is when its first AM got room.",
            "id name type state user queue priority final_status allocated_mb reserved_mb pending_mb am_mb "
            "submitted am_granted ended killed_by diagnostics",
            "id",
            lambda c: [rows.app_row(c, one) for one in c.apps.values()],
        ),
        _table(
            "nodes",
            "Every node. `used_mb` leaves out reservations, and keeps a killed container until its node reports it.",
            "id host port state memory_mb vcores used_mb used_vcores reserved_mb partition attributes rack report "
            "resources used_resources",
            "id",
            lambda c: [rows.node_row(c, one) for one in c.nodes.values()],
        ),
        _table(
            "queues",
            "Every queue, summed over partitions. `used_mb` includes `reserved_mb`. "
            "The AM figures and counts are for leaves. Under the FairScheduler `guaranteed_mb` is `minResources`, and "
            "`fair_share_mb` the instantaneous share.",
            "id parent guaranteed_mb max_mb used_mb used_vcores reserved_mb pending_mb "
            "am_mb am_limit_mb active_apps pending_apps fair_share_mb used_resources",
            "id",
            lambda c: [rows.queue_row(c, one) for one in c.queues.values()],
        ),
        _table(
            "queue_users",
            "Each user with work in a leaf queue. `grantable_mb` is the pending memory that the user's limit allows.",
            "queue user used_mb limit_mb pending_mb grantable_mb active_apps pending_apps",
            "queue user",
            lambda c: [row for queue in c.queues.values() for row in rows.queue_user_rows(c, queue)],
        ),
        _table(
            "resizes",
            "Every request to change a container's size; `seq` is the request's event.",
            "seq container requested kind old_mb new_mb old_vcores new_vcores version outcome token_deadline reason",
            "seq",
            lambda c: [rows.resize_row(one) for requests in c.resizes.values() for one in requests],
        ),
        _table(
            "attributes",
            "Each host's attributes.",
            "host prefix name type value",
            "host prefix name",
            rows.attribute_rows,
        ),
        _table(
            "settings",
            "The Hadoop properties that the events show.",
            "name value",
            "name",
            lambda c: list(c.settings.items()),
        ),
        _table(
            "setting_changes",
            "Each change of a property; null means not set.",
            "seq time name old new",
        ),
        _table(
            "queue_usage",
            "A queue's usage at the end of each second in which it changed, with the cluster's size.",
            "time queue used_mb used_vcores reserved_mb pending_mb cluster_mb",
            "",
            rows.queue_samples,
        ),
        _table(
            "node_usage",
            "A node's usage at the end of each second in which it changed.",
            "time node used_mb used_vcores reserved_mb",
            "",
            rows.node_samples,
        ),
        _table(
            "findings",
            "What surprised the fold: illegal transitions, and totals that differ from the RM's own.",
            "seq time kind subject summary",
        ),
        _table(
            "inferred_transitions",
            "The part of `transitions` that no event states, such as being forgotten at a restart.",
            "seq time subject old_state new_state",
        ),
    ]
)
