"""Hadoop's words for states and triggers, and ours for causes. `core/lifecycles` says which follows which."""

from typing import Literal

# fmt: off
ContainerStateName = Literal[
    "NEW", "RESERVED", "ALLOCATED", "ACQUIRED", "RUNNING", "COMPLETED", "EXPIRED", "RELEASED", "KILLED", "UNRESERVED",
    "FORGOTTEN",
]
ContainerTrigger = Literal[
    "ACQUIRED", "ACQUIRE_UPDATED_CONTAINER", "EXPIRE", "FINISHED", "FORGET", "KILL", "LAUNCHED",
    "NM_DONE_CHANGE_RESOURCE", "RECOVER", "RELEASED", "RESERVED", "START", "UNRESERVE",
]

AttemptStateName = Literal[
    "NEW", "SUBMITTED", "SCHEDULED", "ALLOCATED_SAVING", "LAUNCHED_UNMANAGED_SAVING", "ALLOCATED", "LAUNCHED",
    "RUNNING", "FINAL_SAVING", "FINISHING", "FINISHED", "FAILED", "KILLED", "FORGOTTEN", "RECOVERED",
]
AttemptTrigger = Literal[
    "ATTEMPT_ADDED", "ATTEMPT_NEW_SAVED", "ATTEMPT_UPDATE_SAVED", "CONTAINER_ALLOCATED", "CONTAINER_FINISHED", "EXPIRE",
    "FAIL", "FORGET", "KILL", "LAUNCHED", "LAUNCH_FAILED", "RECOVER", "REGISTERED", "START", "STATUS_UPDATE",
    "UNREGISTERED",
]

AppStateName = Literal[
    "NEW", "NEW_SAVING", "SUBMITTED", "ACCEPTED", "RUNNING", "FINAL_SAVING", "FINISHING", "KILLING", "FINISHED",
    "FAILED", "KILLED", "FORGOTTEN", "REMOVING",
]
AppTrigger = Literal[
    "APP_ACCEPTED", "APP_NEW_SAVED", "APP_REJECTED", "APP_RUNNING_ON_NODE", "APP_SAVE_FAILED", "APP_UPDATE_SAVED",
    "ATTEMPT_FAILED", "ATTEMPT_FINISHED", "ATTEMPT_KILLED", "ATTEMPT_LAUNCHED", "ATTEMPT_REGISTERED",
    "ATTEMPT_UNREGISTERED", "FORGET", "KILL", "NODE_UPDATE", "RECOVER", "START",
]

NodeStateName = Literal[
    "NEW", "RUNNING", "UNHEALTHY", "DECOMMISSIONING", "DECOMMISSIONED", "LOST", "SHUTDOWN", "REBOOTED", "FORGOTTEN",
]
NodeTrigger = Literal[
    "CLEANUP_APP", "CLEANUP_CONTAINER", "DECOMMISSION", "EXPIRE", "FINISHED_CONTAINERS_PULLED_BY_AM", "FORGET",
    "GRACEFUL_DECOMMISSION", "REBOOTING", "RECOMMISSION", "RECONNECTED", "RESOURCE_UPDATE", "SHUTDOWN",
    "SIGNAL_CONTAINER", "STARTED", "STATUS_UPDATE", "UPDATE_CONTAINER",
]

Cause = Literal[
    "preempted", "node-lost", "node-unhealthy", "node-decommissioned", "token-expired", "increase-expired", "released",
    "app-finished", "killed", "failed", "am-failed", "launch-failed", "am-expired", "reported-failure",
]
"""Why a container or an attempt ended."""
# fmt: on

FinalStatus = Literal["SUCCEEDED", "FAILED", "KILLED", "ENDED", "UNDEFINED"]
ResizeOutcome = Literal["pending", "granted", "applied", "confirmed", "expired", "rolled-back", "cancelled", "refused"]
