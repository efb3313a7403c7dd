"""Lines about the RM itself: its starts and stops, its health, and everything that it warns of."""

import re

from clew.events import facts, log_facts
from clew.events.shapes import Draft, draft
from clew.events.text.harmless_lines import why_harmless
from clew.ingest.parser.daemons import DAEMON_OF_LOGGER
from clew.ingest.parser.rules import APP, ATTEMPT, CONTAINER, NODE, Drafts, Rules, clipped, maybe, one, sparse

RULES = Rules()

_BANNER_FIELD = re.compile(r"STARTUP_MSG: +(host|version) = ([^\s/]{1,255})")
_BEFORE_HA = re.compile(r"(?:0\.23|2\.[0-2])\.")
_ID = re.compile(f"{CONTAINER}|{ATTEMPT}|{APP}", re.ASCII)
_EXCEPTION = re.compile(r"(?<![\w.$])(?:[a-z]\w*+\.)++[\w$]*(?:Exception|Error|\$InvalidToken)\b[^\n]{0,999}", re.ASCII)
_LONGEST_MESSAGE = 1000
_KIND_OF_LEVEL: dict[str, log_facts.ProblemKind] = {"INFO": "warning", "WARN": "warning", "FATAL": "rm-crash"}

# Each is looked for in "Logger: first line of the message", in this order.
PROBLEM_KINDS: dict[log_facts.ProblemKind, tuple[str, ...]] = {
    "start-failed": (
        "Error starting ResourceManager",
        "Failed to load/recover state",
        "Failed to init state store",
        "Exception handling the winning of election",
        "RM could not transition to Active",
        "Error when transitioning to Active mode",
        "TRANSITION_TO_ACTIVE_FAILED",
        "failed to transition to active",
        "HttpServer.start() threw",
        " on recovery : ",
    ),
    "state-store": (
        "RMStateStore: ",
        "STATE_STORE_",
        "State store fenced",
        "state store operation fail",
        "Statestore update failed",
    ),
    "rm-crash": (
        "Error in dispatcher thread",
        "to the Event Dispatcher",
        "to the scheduler",
        "CRITICAL_THREAD_CRASH",
        "Shutting down the resource manager",
        "Failed to transition RM to Standby",
        "threw an Error.  Shutting down now",
        "Halting due to Out Of Memory",
    ),
}


@RULES.on(
    "ResourceManager",
    r"STARTUP_MSG:(.*)",
    "STARTUP_MSG: \nSTARTUP_MSG: Starting ResourceManager\nSTARTUP_MSG:   host = rm1/10.0.0.1\n"
    "STARTUP_MSG:   version = 3.4.1",
)
def _launched(banner: str) -> Drafts:
    data: log_facts.RmLaunched = {}
    for name, value in _BANNER_FIELD.findall(banner):
        data["host" if name == "host" else "version"] = value
    launched = draft(log_facts.RM_LAUNCHED, None, data)
    # Without high availability there is no "Transitioning to active state" to wait for.
    return (launched, draft(facts.RM_STARTED, None, {})) if _BEFORE_HA.match(data.get("version", "")) else (launched,)


@RULES.on(
    "ResourceManager",
    r"SHUTDOWN_MSG:(?:.*Shutting down ResourceManager at ([^\s/]{1,255})/)?",
    "SHUTDOWN_MSG: \nSHUTDOWN_MSG: Shutting down ResourceManager at rm1/10.0.0.1",
)
def _stopped(host: str | None) -> Drafts:
    return sparse(log_facts.RM_STOPPED, None, {"host": maybe(host)})


@RULES.on("ResourceManager", "Transitioning to active", "Transitioning to active state")
def _started() -> Drafts:
    return one(facts.RM_STARTED, None, {})


RULES.plain(log_facts.RM_ACTIVE, "ResourceManager", "Transitioned to active", "Transitioned to active state")
RULES.plain(log_facts.RM_RECOVERED, "ResourceManager", "Recovery ended", "Recovery ended")
RULES.plain(log_facts.RM_STANDBY, "ResourceManager", "Transitioning to standby", "Transitioning to standby state")


@RULES.on("ResourceManager", r"RECEIVED SIGNAL \d+: (\w+)", "RECEIVED SIGNAL 15: SIGTERM")
def _signalled(signal: str) -> Drafts:
    return one(log_facts.RM_SIGNALLED, None, {"signal": signal})


@RULES.on(
    "AbstractService",
    r"Service (\S{1,200}) failed in state ([A-Z]{1,20})(?:; cause:)?(.*)",
    "Service RMActiveServices failed in state STARTED; cause: java.net.BindException: Address already in use",
)
def _service_failed(service: str, state: str, cause: str) -> Drafts:
    reason = maybe(clipped(cause.strip().partition("\n")[0]))
    failed = sparse(log_facts.RM_SERVICE_FAILED, None, {"service": service, "state": state, "reason": reason})
    kind: log_facts.ProblemKind = "warning" if state == "STOPPED" else "start-failed"
    return *failed, *problem("INFO", "AbstractService", f"Service {service} failed in state {state}\n{cause}", kind)


@RULES.on("RMAppManager", r"Recovering (\d{1,9}) applications", "Recovering 13 applications")
def _recovering(apps: str) -> Drafts:
    return one(log_facts.RM_RECOVERING, None, {"apps": int(apps)})


@RULES.on(
    "JvmPauseMonitor",
    r"Detected pause in JVM or host machine \(eg GC\): pause of approximately (\d{1,12})ms",
    "Detected pause in JVM or host machine (eg GC): pause of approximately 2500ms",
)
def _paused(duration_ms: str) -> Drafts:
    return one(log_facts.RM_PAUSED, None, {"duration_ms": int(duration_ms)})


@RULES.on(
    "AsyncDispatcher EventDispatcher ResourceManager",
    r"Size of (?:([^\n]{1,200}?) )?event-queue is (\d{1,9})\b",
    "Size of scheduler event-queue is 12000",
)
def _backlog(queue: str | None, size: str) -> Drafts:
    return sparse(log_facts.RM_BACKLOG, None, {"size": int(size), "queue": maybe(queue)})


@RULES.on(
    "RMContainerImpl",
    r"Can't handle this event at current state\s.*Invalid event: RELEASED at (?:NEW|ALLOCATED)\b",
    "Can't handle this event at current state\nInvalidStateTransitionException: Invalid event: RELEASED at NEW",
)
def _with_every_resize() -> Drafts:
    message = "Can't handle this event at current state (RELEASED on a stand-in; every change of size prints this)"
    data: log_facts.RmProblem = {"kind": "routine", "level": "ERROR", "logger": "RMContainerImpl", "message": message}
    return one(log_facts.RM_PROBLEM, None, data)


@RULES.on(
    "RMContainerImpl RMNodeImpl",
    rf"Invalid event (\w+) on (?:container {CONTAINER}|Node +{NODE})(?: oldState (\w+))?",
    "Invalid event CLEANUP_APP on Node  h1:8041 oldState LOST",
)
def _refused_with_id(trigger: str, container: str | None, node: str | None, state: str | None) -> Drafts:
    return sparse(log_facts.TRIGGER_REFUSED, container or node, {"trigger": trigger, "state": maybe(state)})


@RULES.on(
    "RMAppImpl RMAppAttemptImpl",
    rf"(?:App(?: attempt)?: (?:{APP}|{ATTEMPT}) c|C)an't handle this event at current state"
    r".*?Invalid event: (\w+) at (\w+)",
    "App: application_1772442000000_0001 can't handle this event at current state\n"
    "InvalidStateTransitionException: Invalid event: START at KILLED",
)
def _refused(app: str | None, attempt: str | None, trigger: str, state: str) -> Drafts:
    return one(log_facts.TRIGGER_REFUSED, app or attempt, {"trigger": trigger, "state": state})


@RULES.on("AsyncDispatcher EventDispatcher ResourceManager", r"(Exiting, bbye.*)", "Exiting, bbye..")
def _exiting(message: str) -> Drafts:
    return problem("INFO", "AsyncDispatcher", message, "rm-crash")


@RULES.on(
    "ActiveStandbyElector ClientCnxn ConnectionStateManager",
    r"((?:Session (?:disconnected|expired)|Client session timed out|Unable to reconnect to ZooKeeper"
    r"|State change: (?:LOST|SUSPENDED))[^\n]*)",
    "Session expired. Entering neutral mode and rejoining...",
)
def _zookeeper_lost(message: str) -> Drafts:
    return problem("INFO", "ActiveStandbyElector", message, "warning")


@RULES.on(
    "Client",
    r"(Retrying connect to server: \S+ Already tried \d+ time)",
    "Retrying connect to server: h1/10.0.0.3:8041. Already tried 4 time(s); maxRetries=45",
)
def _retrying(message: str) -> Drafts:
    return problem("INFO", "Client", message, "warning")


def has_exception(message: str) -> bool:
    return ("Exception" in message or "Error" in message or "$Inv" in message) and _EXCEPTION.search(
        message
    ) is not None


def problem(level: str, logger: str, message: str, kind: log_facts.ProblemKind | None = None) -> tuple[Draft]:
    """What becomes of a warning, an error or a record with an exception that no rule knows better."""
    headline, _, stack = message.partition("\n")
    exception = found[0] if (found := _EXCEPTION.search(message)) else None
    kind = kind or _kind(level, logger, headline, exception or "")
    shown = headline.strip()[:_LONGEST_MESSAGE]
    data: log_facts.RmProblem = {"kind": kind, "level": level, "logger": logger, "message": shown}
    if kind != "routine":
        root_cause = stack.rpartition("\nCaused by: ")[2].partition("\n")[0] if "\nCaused by: " in stack else None
        data["exception"] = maybe(exception)
        data["root_cause"], data["stack"] = maybe(clipped(root_cause)), maybe(clipped(stack))
    elif not why_harmless(shown):
        data["exception"] = maybe(exception)
    subject = _ID.search(f"{headline} {exception}")
    return sparse(log_facts.RM_PROBLEM, subject[0] if subject else None, data)


def _kind(level: str, logger: str, headline: str, exception: str) -> log_facts.ProblemKind:
    if level != "FATAL" and why_harmless(headline) and (logger not in DAEMON_OF_LOGGER or "Standby" not in headline):
        return "routine"
    for kind, marks in PROBLEM_KINDS.items():
        is_grave_enough = level not in ("INFO", "WARN") or kind == "start-failed"
        if is_grave_enough and any(mark in f"{logger}: {headline}" for mark in marks):
            return kind
    # The exception that an RPC or web server hands to a client would be a failure in the RM's own code.
    if level != "FATAL" and logger not in DAEMON_OF_LOGGER and why_harmless(exception):
        return "routine"
    return _KIND_OF_LEVEL.get(level, "error")
