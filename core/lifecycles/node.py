"""RMNode. A node that comes back after it ended is a new object in Hadoop, so it starts again from NEW."""

from clew.core.lifecycles.machine import STAY, Condition, Lifecycle, Rows

_BY_HEALTH: dict[Condition, str] = {"unhealthy": "UNHEALTHY", "otherwise": "RUNNING"}
_JOIN: Rows = {"STARTED": _BY_HEALTH, "DECOMMISSION": "DECOMMISSIONED", "EXPIRE": "LOST"}
_LEAVE: Rows = {
    "DECOMMISSION": "DECOMMISSIONED",
    "EXPIRE": "LOST",
    "REBOOTING": "REBOOTED",
    "SHUTDOWN": "SHUTDOWN",
    "FORGET": "FORGOTTEN",
}
_HEALTH: Rows = {"STATUS_UPDATE": _BY_HEALTH, "GRACEFUL_DECOMMISSION": "DECOMMISSIONING"}
_ANY_TIME = "RESOURCE_UPDATE FINISHED_CONTAINERS_PULLED_BY_AM"
_CLEANUP = f"{_ANY_TIME} CLEANUP_APP CLEANUP_CONTAINER"

NODE = Lifecycle(
    "node",
    {
        "NEW": _JOIN | {"FORGET": "FORGOTTEN", _ANY_TIME: STAY},
        "RUNNING": _HEALTH | _LEAVE | {f"{_CLEANUP} RECONNECTED SIGNAL_CONTAINER UPDATE_CONTAINER": STAY},
        "UNHEALTHY": _HEALTH | _LEAVE | {f"{_CLEANUP} RECONNECTED SIGNAL_CONTAINER": STAY},
        "DECOMMISSIONING": _LEAVE
        | {
            "RECOMMISSION": "RUNNING",
            "STATUS_UPDATE RECONNECTED": {"drained": "DECOMMISSIONED", "otherwise": STAY},
            f"{_CLEANUP} GRACEFUL_DECOMMISSION": STAY,
        },
        "DECOMMISSIONED": {_ANY_TIME: STAY},
        "LOST": {_ANY_TIME: STAY},
        "SHUTDOWN": {_ANY_TIME: STAY},
        "REBOOTED": {"RESOURCE_UPDATE": STAY},
        "FORGOTTEN": _JOIN,
    },
    final="DECOMMISSIONED LOST SHUTDOWN REBOOTED FORGOTTEN",
)
