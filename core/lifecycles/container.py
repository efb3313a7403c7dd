"""RMContainer. Two states are ours: UNRESERVED for a dropped reservation, and FORGOTTEN after a restart."""

from clew.core.lifecycles.machine import STAY, Lifecycle, Rows

_RECOVERY: Rows = {"RECOVER": {"finished": "COMPLETED", "otherwise": "RUNNING"}}
_FORGET: Rows = {"FORGET": "FORGOTTEN"}

CONTAINER = Lifecycle(
    "container",
    {
        "NEW": {"START": "ALLOCATED", "RESERVED": "RESERVED", "ACQUIRED": "ACQUIRED", "KILL": "KILLED"}
        | _RECOVERY
        | _FORGET,
        "RESERVED": {
            "START": "ALLOCATED",
            "KILL": "KILLED",
            "RELEASED": "RELEASED",
            "UNRESERVE": "UNRESERVED",
            "RESERVED": STAY,
        }
        | _FORGET,
        "ALLOCATED": {"ACQUIRED": "ACQUIRED", "EXPIRE": "EXPIRED", "KILL": "KILLED"} | _FORGET,
        "ACQUIRED": {
            "LAUNCHED": "RUNNING",
            "FINISHED": "COMPLETED",
            "RELEASED": "RELEASED",
            "EXPIRE": "EXPIRED",
            "KILL": "KILLED",
            "ACQUIRED": STAY,
        }
        | _FORGET,
        "RUNNING": {
            "FINISHED": "COMPLETED",
            "RELEASED": "RELEASED",
            "KILL": "KILLED",
            "ACQUIRED RESERVED ACQUIRE_UPDATED_CONTAINER NM_DONE_CHANGE_RESOURCE": STAY,
        }
        | _FORGET,
        "COMPLETED": {"EXPIRE RELEASED KILL": STAY},
        "EXPIRED": {"RELEASED KILL": STAY},
        "RELEASED": {"EXPIRE RELEASED KILL FINISHED": STAY},
        "KILLED": {"EXPIRE RELEASED KILL ACQUIRED FINISHED": STAY},
        "UNRESERVED": {"KILL": "KILLED", "RELEASED": "RELEASED"},
        "FORGOTTEN": _RECOVERY,
    },
    final="COMPLETED EXPIRED RELEASED KILLED UNRESERVED FORGOTTEN",
    retired={"RUNNING": "EXPIRED"},  # In 2.8, when an increase was not confirmed.
)
