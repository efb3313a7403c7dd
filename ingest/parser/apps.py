"""Lines about applications and their attempts."""

import re

from clew.core import lifecycles
from clew.events import facts, log_facts
from clew.events.ids import app_of_attempt
from clew.events.shapes import Draft, draft
from clew.ingest.parser.rules import (
    APP,
    ATTEMPT,
    CONTAINER_TEXT,
    COUNT,
    LEAF_QUEUES,
    NAME,
    PARENT_QUEUES,
    SCHEDULERS,
    SIZE,
    Drafts,
    Rules,
    clipped,
    maybe,
    one,
    size,
    sparse,
    state_change,
)

RULES = Rules()

_APP = "application_1772442000000_0001"
_ATTEMPT = "appattempt_1772442000000_0001_000001"
_CHANGE = r" State change from (\w+) to (\w+)(?: on event ?= ?(\w+))?"
_COUNTS = rf"#queue-pending-applications: {COUNT} #queue-active-applications: {COUNT}"
_COUNTS_SAMPLE = (
    "#user-pending-applications: 0 #user-active-applications: 1 "
    "#queue-pending-applications: 2 #queue-active-applications: 3"
)
_UNKNOWN_EXIT_STATUS = "-1000"
_ASKED_AND_ALLOWED = re.compile(rf"Requested resource={SIZE}, maximum allowed allocation={SIZE}", re.ASCII)
_ASKED_AND_ALLOWED_BEFORE_3 = re.compile(r"requested(Memory|VirtualCores)=(-?\d{1,9}), max\1=(\d{1,9})", re.ASCII)


@RULES.on("RMAppImpl", APP + _CHANGE, f"{_APP} State change from NEW to NEW_SAVING on event = START")
def _app_transition(app: str, old: str, new: str, trigger: str | None) -> Drafts:
    data = state_change(lifecycles.APP, old, new, trigger)
    return one(facts.APP_STATE, app, data) if data else None


@RULES.on("RMAppAttemptImpl", ATTEMPT + _CHANGE, f"{_ATTEMPT} State change from NEW to SUBMITTED")
def _attempt_transition(attempt: str, old: str, new: str, trigger: str | None) -> Drafts:
    data = state_change(lifecycles.ATTEMPT, old, new, trigger)
    return one(facts.ATTEMPT_STATE, attempt, data) if data else None


@RULES.on(
    "RMAppAttemptImpl",
    rf"Storing attempt: AppId: \S+ AttemptId: {ATTEMPT} MasterContainer: (?:null|{CONTAINER_TEXT})",
    f"Storing attempt: AppId: {_APP} AttemptId: {_ATTEMPT} MasterContainer: Container: [ContainerId: "
    "container_1772442000000_0001_01_000001, NodeId: h1:8041, NodeHttpAddress: h1:8042, "
    "Resource: <memory:1024, vCores:1>",
)
def _master(attempt: str, container: str | None, node: str, memory_mb: str, vcores: str, custom: str | None) -> Drafts:
    if container is None:
        return ()
    described = draft(log_facts.CONTAINER_DESCRIBED, container, {"node": node, **size(memory_mb, vcores, custom)})
    return described, draft(facts.ATTEMPT_AM_CONTAINER, attempt, {"container": container})


@RULES.on(
    "RMAppAttemptImpl",
    rf"Updating application attempt {ATTEMPT} with final state: \w+(?:, and exit status: {COUNT})?",
    f"Updating application attempt {_ATTEMPT} with final state: FAILED, and exit status: -104",
)
def _exit_status(attempt: str, status: str | None) -> Drafts:
    if status is None or status == _UNKNOWN_EXIT_STATUS:
        return ()
    return one(facts.ATTEMPT_OUTCOME, attempt, {"exit_status": int(status)})


RULES.plain(log_facts.ATTEMPT_LAUNCHING, "AMLauncher", f"Launching master ?{ATTEMPT}", f"Launching master{_ATTEMPT}")
RULES.plain(
    log_facts.ATTEMPT_LAUNCHED,
    "AMLauncher",
    f"Done launching container .* for AM {ATTEMPT}",
    f"Done launching container Container: [] for AM {_ATTEMPT}",
)
RULES.plain(
    log_facts.ATTEMPT_REGISTERED,
    "DefaultAMSProcessor ApplicationMasterService",
    f"AM registration {ATTEMPT}",
    f"AM registration {_ATTEMPT}",
)
RULES.plain(
    log_facts.ATTEMPT_DONE,
    SCHEDULERS,
    rf"Application (?:Attempt )?{ATTEMPT} is done\.",
    f"Application Attempt {_ATTEMPT} is done. finalState=FINISHED",
)


@RULES.on(
    "AMLauncher",
    rf"Error launching {ATTEMPT}\. Got exception: (.*)",
    f"Error launching {_ATTEMPT}. Got exception: java.io.IOException: Connection refused",
)
def _launch_failed(attempt: str, exception: str) -> Drafts:
    return sparse(facts.ATTEMPT_OUTCOME, attempt, {"cause": "launch-failed", "diagnostics": maybe(clipped(exception))})


@RULES.on(
    "AbstractLivelinessMonitor",
    rf"Expired:{ATTEMPT} Timed out after (\d{{1,9}}) secs",
    f"Expired:{_ATTEMPT} Timed out after 900 secs",
)
def _master_expired(attempt: str, timeout_s: str) -> Drafts:
    return one(facts.LIVENESS_EXPIRED, attempt, {"timeout_s": int(timeout_s)})


@RULES.on(
    "RMAppImpl",
    rf"((?:Unmanaged application|Application) {APP} failed .*)",
    f"Application {_APP} failed 2 times due to ApplicationMaster for attempt {_ATTEMPT} timed out.",
)
def _failed(diagnostics: str, app: str) -> Drafts:
    return one(facts.APP_OUTCOME, app, {"diagnostics": clipped(diagnostics) or ""})


@RULES.on(
    "CapacityScheduler",
    rf"Accepted application {APP} from user: {NAME}, in queue: {NAME}",
    f"Accepted application {_APP} from user: ana, in queue: etl",
)
def _accepted(app: str, user: str, queue: str) -> Drafts:
    return one(facts.APP_PLACED, app, {"queue": queue, "user": user})


@RULES.on(
    PARENT_QUEUES,
    rf"Application added - appId: {APP} user: \S+ leaf-queue of parent: {NAME} #(?:applications: (\d{{1,9}}))?",
    f"Application added - appId: {_APP} user: ana leaf-queue of parent: root #applications: 1",
)
def _admitted(app: str, parent: str, apps: str | None) -> Drafts:
    return one(log_facts.APP_ADMITTED, app, {"parent": parent, "apps": int(apps)} if apps else {"parent": parent})


@RULES.on(
    LEAF_QUEUES,
    rf"Application added - appId: {APP} user: {NAME}, leaf-queue: {NAME} "
    rf"(?:.*#user-active-applications: {COUNT} )?.*{_COUNTS}",
    f"Application added - appId: {_APP} user: ana, leaf-queue: root.etl {_COUNTS_SAMPLE}",
)
def _enqueued(app: str, user: str, queue: str, own: str | None, pending: str, active: str) -> Drafts:
    # Before 2.8 the "user" here is a Java object's address.
    placed = sparse(facts.APP_PLACED, app, {"queue": queue, "user": maybe(None if "$User@" in user else user)})
    return *placed, draft(facts.APP_ENQUEUED, app, {}), _counted(queue, pending, active, own)


@RULES.on(
    LEAF_QUEUES,
    rf"Application removed - appId: {APP} user: {NAME} queue: {NAME} .*{_COUNTS}",
    f"Application removed - appId: {_APP} user: ana queue: root.etl {_COUNTS_SAMPLE}",
)
def _dequeued(app: str, user: str, queue: str, pending: str, active: str) -> Drafts:
    return draft(facts.APP_DEQUEUED, app, {}), _counted(queue, pending, active)


def _counted(queue: str, pending: str, active: str, own: str | None = None) -> Draft:
    data: log_facts.QueueCounted = {"active_apps": int(active), "pending_apps": int(pending)}
    if own is not None:
        data["user_active_apps"] = int(own)
    return draft(log_facts.QUEUE_COUNTED, queue, data)


@RULES.on(
    LEAF_QUEUES,
    rf"Application {APP} from user: {NAME} activated in queue: {NAME}",
    f"Application {_APP} from user: ana activated in queue: root.etl",
)
def _activated(app: str, user: str, queue: str) -> Drafts:
    return one(facts.APP_ACTIVATED, app, {"queue": queue, "user": user})


@RULES.on(
    LEAF_QUEUES,
    rf"(?:Skipping activateApplications for {ATTEMPT} since|Application attempt {ATTEMPT} is not runnable)",
    f"Skipping activateApplications for {_ATTEMPT} since cluster resource is <memory:0, vCores:0>",
)
def _held_back(without_nodes: str | None, one_too_many: str) -> Drafts:
    app = app_of_attempt(without_nodes or one_too_many)
    return one(log_facts.APP_HELD_BACK, app, {"reason": "no-nodes" if without_nodes else "max-parallel-apps"})


@RULES.on(
    LEAF_QUEUES,
    rf"Not activating application {APP} .*exceeds (amLimit|userAmLimit)",
    f"Not activating application {_APP} as  amIfStarted: <memory:4096, vCores:2> exceeds amLimit",
)
def _over_am_limit(app: str, limit: str) -> Drafts:
    return one(log_facts.APP_HELD_BACK, app, {"reason": "am-limit" if limit == "amLimit" else "user-am-limit"})


@RULES.on(
    LEAF_QUEUES,
    "not starting application as amIfStarted exceeds (amLimit|userAmLimit)",
    "not starting application as amIfStarted exceeds userAmLimit",
)
def _unnamed_over_am_limit(limit: str) -> Drafts:
    return one(log_facts.ACTIVATION_REFUSED, None, {"reason": "am-limit" if limit == "amLimit" else "user-am-limit"})


@RULES.on(
    SCHEDULERS,
    rf"App: {APP} successfully moved from \S+ to: {NAME}",
    f"App: {_APP} successfully moved from root.ml to: bi",
)
def _moved(app: str, queue: str) -> Drafts:
    return one(facts.APP_MOVED, app, {"queue": queue})


@RULES.on(
    SCHEDULERS,
    rf"Priority '{COUNT}' is (?:acceptable|updated) in queue ?: ?\S+ for application: {APP}",
    f"Priority '3' is updated in queue :root.etl for application: {_APP} for the user: ana",
)
def _prioritized(priority: str, app: str) -> Drafts:
    return one(facts.APP_PRIORITIZED, app, {"priority": int(priority)})


@RULES.on(
    SCHEDULERS,
    rf"Failed to submit application {APP} to queue {NAME} from user {NAME}\s+(?:\S+Exception: )?([^\n]+)",
    f"Failed to submit application {_APP} to queue etl from user ana\n"
    "org.apache.hadoop.security.AccessControlException: Queue root.etl is STOPPED.",
)
def _rejected(app: str, queue: str, user: str, reason: str) -> Drafts:
    return one(log_facts.APP_REJECTED, app, {"reason": clipped(reason) or "", "user": user, "queue": queue})


@RULES.on(
    "DefaultAMSProcessor ApplicationMasterService RMAppManager",
    rf"(?:Invalid resource ask by application {ATTEMPT}|RM app submission failed in validating .{{0,60}}? {APP})"
    r"\s*(?:\S+Exception: )?([^\n]*)",
    f"Invalid resource ask by application {_ATTEMPT}\nInvalidResourceRequestException: "
    "Invalid resource request! Requested resource=<memory:11264, vCores:1>, "
    "maximum allowed allocation=<memory:8192, vCores:4>",
)
def _ask_refused(attempt: str | None, app: str | None, reason: str) -> Drafts:
    data: log_facts.AskRefused = {"reason": clipped(reason) or "Invalid resource ask"}
    if sizes := _ASKED_AND_ALLOWED.search(reason):
        data["memory_mb"], data["vcores"], data["max_mb"], data["max_vcores"] = map(int, sizes.groups())
    elif sizes := _ASKED_AND_ALLOWED_BEFORE_3.search(reason):
        if sizes[1] == "Memory":
            data["memory_mb"], data["max_mb"] = int(sizes[2]), int(sizes[3])
        else:
            data["vcores"], data["max_vcores"] = int(sizes[2]), int(sizes[3])
    return one(log_facts.ASK_REFUSED, attempt or app, data)


@RULES.on(
    "DefaultAMSProcessor ApplicationMasterService",
    r"blacklist are updated in Scheduler.blacklistAdditions: \[([^\]]*)\], blacklistRemovals: \[([^\]]*)\]",
    "blacklist are updated in Scheduler.blacklistAdditions: [h1, h2], blacklistRemovals: []",
)
def _blacklisted(added: str, removed: str) -> Drafts:
    data: log_facts.AttemptBlacklisted = {
        "added": added.replace(",", " ").split(),
        "removed": removed.replace(",", " ").split(),
    }
    return one(log_facts.ATTEMPT_BLACKLISTED, None, data)
