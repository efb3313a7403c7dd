"""A NodeManager's lines, from release 2.6 to 3.5: how its containers ended, its disks, and its dealings with the RM."""

import re

from clew.events import nm_facts
from clew.ingest.parser.rules import (
    CONTAINER,
    COUNT,
    FULL_SIZE,
    HOST,
    NODE,
    Drafts,
    Rules,
    clipped,
    custom_resources,
    maybe,
    number,
    one,
    sparse,
)

RULES = Rules()

_ID = "container_1772442000000_0001_01_000002"
_EXECUTORS = "DefaultContainerExecutor LinuxContainerExecutor DockerContainerExecutor"
_STARTERS = "AbstractService CompositeService NodeManager NodeStatusUpdaterImpl"
_AMOUNT = r"(-?\d{1,9}(?:\.\d)? ?[KMGTPE]?B)"
_OUTCOMES: dict[str, nm_facts.Outcome] = {
    "EXITED_WITH_SUCCESS": "succeeded",
    "EXITED_WITH_FAILURE": "failed",
    "KILLING": "killed",
    "LOCALIZATION_FAILED": "not-localized",
}
_LONGEST_MESSAGE = 500
_ANY_CONTAINER = re.compile(CONTAINER, re.ASCII)
_STACK = re.compile(r"\n\s*at [\w.$/]+[.<]")
_THROWN = re.compile(r"^(?:Caused by: )?((?:\w+\.)+\w*(?:Exception|Error)\b.*)", re.ASCII | re.MULTILINE)
_HARMLESS = re.compile(
    "|".join(
        [
            # The ordinary course of a container that fails or is killed, which other lines tell.
            r"Exception from container-launch|Container launch failed : |Container exited with a non-zero",
            r"Recovered container exited|Shell execution returned exit code|Process tree for container",
            r"USER=.*Container Finished|delete returned false|couldn't find (?:container|app)|Event EventType: ",
            r"Error reading the stream|Unexpected: procfs stat file|Failed to track container|Container clean up",
            r"Launch container failed|Error in signalling container|Signal container failed|Got unknown resource name",
            # Starting, stopping, and following a restart of the RM.
            r"Node is out of sync|Log Aggregation is disabled",
            r"Message from ResourceManager: (?:Node not found|DECOMM)",
            r"Unable to initialize FileSignerSecretProvider|Unable to load native-hadoop|NodeManager configured with",
            r"The Auxil\w+ Service named|\S+ is interrupted\. Exiting|Removing state store|Nothing to recover",
            r"You are probably using a mapping|Cannot locate configuration|Public cache exiting",
            r"Recei?e?ved SHUTDOWN signal from Resourcemanager as part of heartbeat",
        ]
    ),
    re.ASCII,
)


@RULES.on(
    "ContainerManagerImpl",
    rf"Start request for {CONTAINER} by user \S+(?: with resource {FULL_SIZE})?",
    f"Start request for {_ID} by user ana with resource <memory:1024, vCores:1>",
)
def _started(container: str, memory_mb: str | None, vcores: str | None, custom: str | None) -> Drafts:
    data: nm_facts.ContainerStarted = {"memory_mb": maybe(number(memory_mb)), "vcores": maybe(number(vcores))}
    return sparse(nm_facts.CONTAINER_STARTED, container, data | {"resources": maybe(custom_resources(custom) or None)})


@RULES.on(
    "ContainerManagerImpl",
    f"Recovering {CONTAINER} in state LAUNCHED",
    f"Recovering {_ID} in state LAUNCHED with exit code -1000",
)
def _recovered(container: str) -> Drafts:
    return one(nm_facts.CONTAINER_STARTED, container, {})


@RULES.on(
    "ContainerManagerImpl",
    f"Stopping container with container Id: {CONTAINER}",
    f"Stopping container with container Id: {_ID}",
)
def _stop_requested(container: str) -> Drafts:
    return one(nm_facts.CONTAINER_STOP_REQUESTED, container, {})


@RULES.on(
    "ContainerManagerImpl",
    r"(Unauthorized request to start container\..*)",
    "Unauthorized request to start container. \nThis token is expired. current time is 1772443000000 found 17724426",
)
def _refused(message: str) -> Drafts:
    return one(nm_facts.CONTAINER_REFUSED, _container_in(message), {"reason": _without_stack(message)})


@RULES.on(
    "ContainerImpl Container",
    rf"Container {CONTAINER} transitioned from (\w+) to ({'|'.join(_OUTCOMES)})\b",
    f"Container {_ID} transitioned from RUNNING to EXITED_WITH_FAILURE",
)
def _ended(container: str, old: str, new: str) -> Drafts:
    return () if old == "KILLING" else one(nm_facts.CONTAINER_ENDED, container, {"outcome": _OUTCOMES[new]})


@RULES.on(
    _EXECUTORS,
    rf"Exit code from container {CONTAINER} is : {COUNT}\b",
    f"Exit code from container {_ID} is : 143",
)
def _exited(container: str, code: str) -> Drafts:
    return one(nm_facts.CONTAINER_EXITED, container, {"exit_code": int(code)})


@RULES.on(
    "ContainersMonitorImpl",
    rf"Container \[pid=\w+, ?containerID={CONTAINER}\] is running (?:\d+B )?beyond (?:the ')?(?i:(physical|virtual))'? "
    rf"memory limits?\.(?: Current usage: {_AMOUNT} of {_AMOUNT} physical memory used; {_AMOUNT} of {_AMOUNT} virt)?",
    f"Container [pid=7516,containerID={_ID}] is running 11157504B beyond the 'PHYSICAL' memory limit. Current usage: "
    "74.6 MB of 64 MB physical memory used; 2.3 GB of 134.4 MB virtual memory used. Killing container.",
)
def _over_memory(container: str, kind: str, *amounts: str | None) -> Drafts:
    kind = kind.lower()
    used, limit = amounts[:2] if kind == "physical" else amounts[2:]
    data: nm_facts.ContainerOverLimit = {
        "limit": "physical-memory" if kind == "physical" else "virtual-memory",
        "diagnostics": f"Killed for going beyond its {kind} memory limit",
    }
    if used and limit:
        data["diagnostics"] = f"Killed for using {used} of {kind} memory, where {limit} is allowed"
        data["used_mb"], data["limit_mb"] = _megabytes(used), _megabytes(limit)
    return one(nm_facts.CONTAINER_OVER_LIMIT, container, data)


def _megabytes(amount: str) -> int:
    figure = amount.rstrip("BKMGTPE ")
    return round(float(figure) * 1024.0 ** ("BKMGTPE".index(amount.removeprefix(figure).strip()[0]) - 2))


@RULES.on(
    "ContainersMonitorImpl",
    rf"Container \[pid=\w+, ?containerID={CONTAINER}\] is logging beyond",
    f"Container [pid=7516,containerID={_ID}] is logging beyond the container total log limit.",
)
def _over_log_size(container: str) -> Drafts:
    diagnostics = "Killed for writing more logs than a container may"
    return one(nm_facts.CONTAINER_OVER_LIMIT, container, {"limit": "log-size", "diagnostics": diagnostics})


@RULES.on(
    "DefaultOOMHandler",
    f"container {CONTAINER} killed by elastic cgroups OOM handler",
    f"container {_ID} killed by elastic cgroups OOM handler.",
)
def _node_out_of_memory(container: str) -> Drafts:
    diagnostics = "Killed because the node's containers together ran out of memory"
    return one(nm_facts.CONTAINER_OVER_LIMIT, container, {"limit": "node-memory", "diagnostics": diagnostics})


@RULES.on(
    "ResourceLocalizationService ContainerLaunch LinuxContainerExecutor",
    r"((?:Localizer failed|Failed to download resource|Failed to launch container|\{ .{0,2000}? \} failed\b"
    r"|Exit code from container \S+ startLocalizer).*)",
    f"{{ hdfs://nn/job.jar, 1772442000000, FILE, null }} failed for {_ID} : File does not exist: hdfs://nn/job.jar",
)
def _launch_failed(message: str) -> Drafts:
    """A kill interrupts the localizer, which is no fault."""
    headline = message.partition("\n")[0]
    reason = _root_cause(message) or re.sub(r"^\{.*\} failed(?: for \S+)? ?: ", "", headline)[:_LONGEST_MESSAGE]
    return () if "Interrupt" in reason else one(nm_facts.LAUNCH_FAILED, _container_in(headline), {"reason": reason})


@RULES.on(
    "NodeManager",
    rf"STARTUP_MSG:(?:.{{0,300}}?host = {HOST}/)?",
    "STARTUP_MSG: \n/****\nSTARTUP_MSG: Starting NodeManager\nSTARTUP_MSG:   host = h1/198.51.100.1",
)
def _launched(host: str | None) -> Drafts:
    return sparse(nm_facts.LAUNCHED, None, {"host": maybe(host)})


@RULES.on(
    "NodeStatusUpdaterImpl",
    f"Registered with ResourceManager as {NODE} with total resource of {FULL_SIZE}",
    "Registered with ResourceManager as h1:8041 with total resource of <memory:8192, vCores:8>",
)
def _registered(node: str, memory_mb: str, vcores: str, custom: str | None) -> Drafts:
    data: nm_facts.Registered = {"node": node, "memory_mb": int(memory_mb), "vcores": int(vcores)}
    return sparse(nm_facts.REGISTERED, None, data | {"resources": maybe(custom_resources(custom) or None)})


@RULES.on(
    _STARTERS,
    r"(?:.{0,2000}?Registration of NodeManager failed, )?Message from ResourceManager: "
    r"(?!Node not found|Too far|DECOMM)([^\n]+)",
    "Service NodeManager failed in state STARTED; cause: Recieved SHUTDOWN signal from Resourcemanager, Registration "
    "of NodeManager failed, Message from ResourceManager: Disallowed NodeManager from  h1, Sending SHUTDOWN signal",
)
def _turned_away(said: str) -> Drafts:
    reason = " ".join(re.split(r"[,.;]? Sending SHUTDOWN", said)[0].split())[:_LONGEST_MESSAGE]
    host = re.search(rf"NodeManager (?:from|nodeId:) {HOST}", reason, re.ASCII)
    return sparse(nm_facts.TURNED_AWAY, None, {"reason": reason, "host": maybe(host and host[1])})


@RULES.on(
    "Client",
    r"Retrying connect to server: (\S{1,300})\. Already tried \d*9 time",
    "Retrying connect to server: rm/198.51.100.9:8031. Already tried 9 time(s); retry policy is ",
)
def _retrying(server: str) -> Drafts:
    return one(nm_facts.RETRYING, None, {"server": server})


@RULES.on("NodeManager", r"RECEIVED SIGNAL \d+: (\w+)", "RECEIVED SIGNAL 15: SIGTERM")
def _signalled(signal: str) -> Drafts:
    return one(nm_facts.SIGNALLED, None, {"reason": signal})


@RULES.on(
    "DirectoryCollection",
    r"(?:Directory|Unable to create directory) (\S{1,1000}) error,? ([^\n]+?)(?:, removing from [^\n]*)?$",
    "Directory /data/1/yarn error, used space above threshold of 90.0%, removing from list of valid directories",
)
def _directory_failed(directory: str, reason: str) -> Drafts:
    return one(nm_facts.DIRECTORY_FAILED, None, {"directory": directory, "reason": reason[:_LONGEST_MESSAGE]})


@RULES.on(
    "LocalDirsHandlerService",
    r"(?:(Most) of the disks failed\.|Disk\(s\) (?:failed[:.]|(turned good):)) ?([^\n]*)",
    "Most of the disks failed. 1/1 local-dirs are bad: /data/1/yarn; 1/1 log-dirs are bad: /data/1/logs",
)
def _disks_checked(most: str | None, good: str | None, report: str) -> Drafts:
    data: nm_facts.DisksChecked = {"verdict": "some-bad", "report": clipped(report) or ""}
    if most or good:
        data["verdict"] = "most-bad" if most else "recovered"
    return one(nm_facts.DISKS_CHECKED, None, data)


@RULES.on(
    "NodeHealthScriptRunner TimedHealthReporterService",
    r'[Hh]ealth status being set as:? "?\s*([^"\s][^\n]*?)(?:"\.)?(?:\n|$)',
    'Health status being set as: "ERROR disk /data/4 is read-only\n".',
)
def _health_script_failed(report: str) -> Drafts:
    return one(nm_facts.HEALTH_SCRIPT_FAILED, None, {"reason": report[:_LONGEST_MESSAGE]})


def problem(level: str, logger: str, message: str) -> Drafts:
    """What becomes of a record that no rule knows better. Hadoop logs a service's failure at INFO."""
    headline = message.partition("\n")[0].strip()
    if (level == "INFO" and " failed in state " not in headline) or _HARMLESS.match(headline):
        return ()
    data: nm_facts.Problem = {
        "level": "ERROR" if level == "INFO" else level,
        "logger": logger,
        "message": headline[:_LONGEST_MESSAGE],
        "root_cause": maybe(_root_cause(message)),
    }
    return sparse(nm_facts.PROBLEM, None, data)


def _root_cause(message: str) -> str | None:
    thrown: list[str] = _THROWN.findall(message)
    return thrown[-1].strip()[:_LONGEST_MESSAGE] if thrown else None


def _without_stack(message: str) -> str:
    return " ".join(_STACK.split(message, 1)[0].split())[:_LONGEST_MESSAGE]


def _container_in(text: str) -> str | None:
    found = _ANY_CONTAINER.search(text)
    return found[1] if found else None
