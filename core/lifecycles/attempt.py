"""RMAppAttempt. Every ending passes through FINAL_SAVING, where the RM writes the outcome to its state store."""

from clew.core.lifecycles.machine import STAY, Lifecycle, Rows

_RECOVERY: Rows = {"RECOVER": {"finished": "FINISHED", "failed": "FAILED", "killed": "KILLED", "otherwise": "LAUNCHED"}}
_FORGET: Rows = {"FORGET": "FORGOTTEN"}
_INTERRUPT: Rows = {"KILL FAIL": "FINAL_SAVING"} | _FORGET
_LATE = "LAUNCHED EXPIRE UNREGISTERED CONTAINER_ALLOCATED CONTAINER_FINISHED KILL FAIL"

ATTEMPT = Lifecycle(
    "attempt",
    {
        "NEW": {"START": "SUBMITTED", "REGISTERED": "FINAL_SAVING", **_RECOVERY, **_INTERRUPT},
        "SUBMITTED": {
            "ATTEMPT_ADDED": {"unmanaged": "LAUNCHED_UNMANAGED_SAVING", "otherwise": "SCHEDULED"},
            "REGISTERED": "FINAL_SAVING",
            **_INTERRUPT,
        },
        "SCHEDULED": {
            "CONTAINER_ALLOCATED": {"no_container": STAY, "otherwise": "ALLOCATED_SAVING"},
            "CONTAINER_FINISHED": "FINAL_SAVING",
            **_INTERRUPT,
        },
        "ALLOCATED_SAVING": {"ATTEMPT_NEW_SAVED": "ALLOCATED", "CONTAINER_FINISHED": "FINAL_SAVING", **_INTERRUPT},
        "LAUNCHED_UNMANAGED_SAVING": {"ATTEMPT_NEW_SAVED": "LAUNCHED", "REGISTERED": "FINAL_SAVING", **_INTERRUPT},
        "ALLOCATED": {
            "LAUNCHED": "LAUNCHED",
            "REGISTERED": "RUNNING",
            "LAUNCH_FAILED CONTAINER_FINISHED": "FINAL_SAVING",
            **_INTERRUPT,
        },
        "LAUNCHED": {
            "REGISTERED": "RUNNING",
            "EXPIRE": "FINAL_SAVING",
            "CONTAINER_FINISHED": {"am_container": "FINAL_SAVING", "otherwise": STAY},
            **_INTERRUPT,
        },
        "RUNNING": {
            "UNREGISTERED EXPIRE": "FINAL_SAVING",
            "CONTAINER_FINISHED": {"am_container": "FINAL_SAVING", "otherwise": STAY},
            "LAUNCHED REGISTERED STATUS_UPDATE CONTAINER_ALLOCATED": STAY,
            **_INTERRUPT,
        },
        "FINAL_SAVING": {
            "ATTEMPT_UPDATE_SAVED": {
                "failed": "FAILED",
                "killed": "KILLED",
                "am_alive": "FINISHING",
                "otherwise": "FINISHED",
            },
            f"{_LATE} STATUS_UPDATE LAUNCH_FAILED ATTEMPT_NEW_SAVED ATTEMPT_ADDED": STAY,
            **_FORGET,
        },
        "FINISHING": {
            "CONTAINER_FINISHED": {"am_container": "FINISHED", "otherwise": STAY},
            "EXPIRE": "FINISHED",
            "LAUNCHED UNREGISTERED STATUS_UPDATE CONTAINER_ALLOCATED KILL FAIL": STAY,
            **_FORGET,
        },
        "FINISHED": {_LATE: STAY},
        "FAILED": {f"{_LATE} LAUNCH_FAILED REGISTERED STATUS_UPDATE": STAY},
        "KILLED": {f"{_LATE} LAUNCH_FAILED REGISTERED STATUS_UPDATE ATTEMPT_ADDED": STAY},
        "FORGOTTEN": _RECOVERY,
    },
    final="FINISHED FAILED KILLED FORGOTTEN",
    # Before 2.3 an ending was not saved first.
    retired={
        "NEW SUBMITTED SCHEDULED ALLOCATED_SAVING LAUNCHED_UNMANAGED_SAVING": "FAILED KILLED",
        "ALLOCATED LAUNCHED RUNNING": "FAILED KILLED",
        "RUNNING": "FINISHING FINISHED",
        "NEW": "RECOVERED",
    },
)
