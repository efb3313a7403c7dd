"""The RM's INFO messages that add nothing: another line says the same, or they concern no state that clew keeps."""

import re

_SILENT = """
    AMRMTokenSecretManager AllocationFileLoaderService AppSchedulingInfo ApplicationMasterLauncher
    CapacitySchedulerConfiguration DecommissioningNodesWatcher DelegationTokenRenewer FileSystemRMStateStore
    LeveldbRMStateStore NMTokenSecretManagerInRM NodesListManager RMActiveServiceContext RMContainerTokenSecretManager
    RMDelegationTokenSecretManager RMStateStore ZKRMStateStore"""
SILENT_LOGGERS = frozenset(_SILENT.split())

# How each message starts. A "#" stands for one word, such as an id.
_OPENINGS = {
    "AMLauncher": "Cleaning master|Command to launch container|Error cleaning master",
    "AbstractContainerAllocator RegularContainerAllocator": "Reserved container",
    "AbstractLeafQueue LeafQueue": """LeafQueue: # update max app related|assignedContainer application|# used=
        |Queue # is STOPPED|Queue # already has|Refresh after resource calculation
        |Failed to submit application to parent|User # already has""",
    "AbstractParentQueue ParentQueue": """Application removed - |movedContainer|Initialized parent-queue
        |Re-sorting completed queue|Re-sorting queues since|Failed to submit application to parent""",
    "AbstractYarnScheduler CapacityScheduler FairScheduler FifoScheduler": """Added Application Attempt
        |Allocation proposal accepted|Failed to accept allocation proposal|Application attempt # released container
        |Application # released container|Application # is submitted without priority|Application Submission:
        |Null container completed|Container # completed with event|Container Container: |Skip killing
        |# doesn't exist. Add the container|Release request cache is cleaned up|Reinitializing SchedulingMonitorManager
        |Re-initializing queues|Initialized queue mappings|Unknown application|Trying to fulfill reservation
        |Skipping scheduling since node|Skip recovering container|# is released by application|Cannot rollback resource
        |Updated the cluste max priority|update exist container|Node: # has already been taken out
        |Application # has already been stopped|AsyncScheduleThread|ResourceCommitterService|Removing queue""",
    "ApplicationMasterService DefaultAMSProcessor": """Registering app attempt|Unregistering app attempt
        |# unregistered successfully|disabled placement handler|Setting client token master key
        |Application # retrieved""",
    "ClientRMService": "Allocated new applicationId|Application with id # submitted by user|Exception in submitting",
    "FSAppAttempt FSSchedulerApp FiCaSchedulerApp AppSchedulable SchedulerApplicationAttempt": """Completed container:
        |Making reservation|Releasing reservation|Additional complete request|SchedulerAttempt # is recovering
        |Application # reserved container|Application attempt # reserved container|Raising locality level""",
    "FSPreemptionThread": "Preempting container|Preemption thread interrupted",
    "FSSchedulerNode FiCaSchedulerNode SchedulerNode": "Updated reserved container",
    "RMAppAttemptImpl": "Recovering attempt",
    "RMAppImpl": """Storing application with id|Updating application|update the launch time|Recovering app
        |The number of failed attempts|Max app attempts is|Removing application with id|Remove attempt from state store
        |The attemptFailuresValidityInterval|Application # is registered for timeout""",
    "RMAppManager": """Placed application with ID|Successfully recovered|Max number of completed apps
        |Application should be expired""",
    "RMNodeImpl": """Deactivating Node|Put Node|Preserve original total capability|Container # already scheduled
        |Container # belongs to an application|Node # in DECOMMISSIONING|No containers running on
        |# is already DECOMMISSIONING""",
    "RMNodeLabelsManager": "# labels on nodes",
    "ResourceManager": """registered UNIX signal handlers|Transitioned to standby|Already in|Recovery started
        |TimelineServicePublisher is not|system metrics publisher|Using #""",
    "ResourceTrackerService": """DECOMMISSIONING # is ready|Node with node id|received container statuses
        |Received duplicate heartbeat|Node not found, ignoring|Too far behind""",
}


def _pattern(openings: str) -> re.Pattern[str]:
    choices = (re.escape(opening.strip()).replace(r"\#", r"\S+") for opening in openings.split("|"))
    return re.compile("|".join(choices))


OPENINGS = {logger: _pattern(openings) for loggers, openings in _OPENINGS.items() for logger in loggers.split()}
