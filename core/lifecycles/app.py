"""RMApp. ACCEPTED means waiting for an AM to register, whatever the reason."""

from clew.core.lifecycles.machine import STAY, Lifecycle, Rows

_RECOVERY: Rows = {
    "RECOVER": {
        "finished": "FINISHED",
        "failed": "FAILED",
        "killed": "KILLED",
        "rejected": "FINAL_SAVING",
        "no_attempt": "SUBMITTED",
        "otherwise": "ACCEPTED",
    }
}
_ALIVE: Rows = {"FORGET": "FORGOTTEN", "NODE_UPDATE": STAY}

APP = Lifecycle(
    "application",
    {
        "NEW": {"START": "NEW_SAVING", "KILL": "KILLED", "APP_REJECTED": "FINAL_SAVING", **_RECOVERY, **_ALIVE},
        "NEW_SAVING": {
            "APP_NEW_SAVED": "SUBMITTED",
            "KILL APP_REJECTED": "FINAL_SAVING",
            "APP_SAVE_FAILED": "FAILED",
            **_ALIVE,
        },
        "SUBMITTED": {"APP_ACCEPTED": "ACCEPTED", "KILL APP_REJECTED": "FINAL_SAVING", **_ALIVE},
        "ACCEPTED": {
            "ATTEMPT_REGISTERED": "RUNNING",
            "ATTEMPT_FAILED": {"will_retry": "ACCEPTED", "otherwise": "FINAL_SAVING"},
            "ATTEMPT_FINISHED ATTEMPT_KILLED": "FINAL_SAVING",
            "KILL": "KILLING",
            "APP_RUNNING_ON_NODE ATTEMPT_LAUNCHED": STAY,
            **_ALIVE,
        },
        "RUNNING": {
            "ATTEMPT_UNREGISTERED": "FINAL_SAVING",
            "ATTEMPT_FINISHED": "FINISHED",
            "ATTEMPT_FAILED": {"will_retry": "ACCEPTED", "otherwise": "FINAL_SAVING"},
            "KILL": "KILLING",
            "APP_RUNNING_ON_NODE": STAY,
            **_ALIVE,
        },
        "FINAL_SAVING": {
            "APP_UPDATE_SAVED": {
                "failed": "FAILED",
                "killed": "KILLED",
                "am_alive": "FINISHING",
                "otherwise": "FINISHED",
            },
            "ATTEMPT_FINISHED APP_RUNNING_ON_NODE KILL APP_NEW_SAVED": STAY,
            **_ALIVE,
        },
        "FINISHING": {"ATTEMPT_FINISHED": "FINISHED", "APP_RUNNING_ON_NODE KILL": STAY, **_ALIVE},
        "KILLING": {
            "ATTEMPT_KILLED ATTEMPT_UNREGISTERED ATTEMPT_FAILED": "FINAL_SAVING",
            "ATTEMPT_FINISHED": "FINISHED",
            "APP_RUNNING_ON_NODE ATTEMPT_REGISTERED APP_UPDATE_SAVED KILL": STAY,
            **_ALIVE,
        },
        "FINISHED": {"APP_RUNNING_ON_NODE NODE_UPDATE ATTEMPT_UNREGISTERED ATTEMPT_FINISHED KILL": STAY},
        "FAILED": {"APP_RUNNING_ON_NODE NODE_UPDATE KILL": STAY},
        "KILLED": {
            "APP_RUNNING_ON_NODE NODE_UPDATE START APP_ACCEPTED APP_REJECTED ATTEMPT_FINISHED ATTEMPT_FAILED KILL": STAY
        },
        "FORGOTTEN": _RECOVERY,
    },
    final="FINISHED FAILED KILLED FORGOTTEN",
    # Before 2.3 an ending was not saved first, and a retry went back to SUBMITTED.
    retired={
        "NEW NEW_SAVING SUBMITTED ACCEPTED RUNNING": "FAILED KILLED",
        "ACCEPTED RUNNING": "SUBMITTED",
        "NEW": "RUNNING",
        "RUNNING": "REMOVING FINISHING",
        "REMOVING": "FINISHING FINISHED KILLED",
    },
)
