"""Audit lines and application summaries, which an RM may also write to files of their own."""

import re
from typing import get_args

from clew.events import facts, log_facts
from clew.events.states import FinalStatus
from clew.ingest.parser.rules import (
    APP,
    CONTAINER,
    FULL_SIZE,
    NAME,
    Drafts,
    Rules,
    clipped,
    custom_resources,
    maybe,
    one,
    sparse,
)

RULES = Rules()

_APP = "application_1772442000000_0001"
_AUDIT_KEYS = (
    "USER|IP|OPERATION|TARGET|RESULT|DESCRIPTION|PERMISSIONS|APPID|APPATTEMPTID|CONTAINERID|RESOURCE|CALLERCONTEXT"
    "|CALLERSIGNATURE|QUEUENAME|NODELABEL|NODEID"
)
# Hadoop separates fields with tabs. A paste has spaces, and a stack trace in a field has tabs of its own.
_AUDIT_FIELD = re.compile(rf"(?:^|[ \t])({_AUDIT_KEYS})=")
_SUMMARY_FIELD = re.compile(r"(\w{1,40})=((?:[^\\,]|\\.)*+)(,|$)", re.ASCII | re.DOTALL)
_ESCAPE = re.compile(r"\\([\\,=nr])")
_UNESCAPED = {"n": "\n", "r": "\r"}
_APP_ID, _CONTAINER_ID = re.compile(APP, re.ASCII), re.compile(CONTAINER, re.ASCII)
_FAILED_APP = re.compile(f"(?:Unmanaged a|A)pplication {APP}", re.ASCII)
_GPU_SECONDS = re.compile(r" (\d{1,18}) yarn\.io/gpu-seconds")
_FIGURE = re.compile(r"[1-9]\d{0,17}|0", re.ASCII)
_ENDINGS: dict[str, log_facts.AppEnd] = {
    "Application Finished - Succeeded": "FINISHED",
    "Application Finished - Failed": "FAILED",
    "Application Finished - Killed": "KILLED",
}
_END_STATES = {str(state): state for state in _ENDINGS.values()}
_FINAL_STATUSES: dict[str, FinalStatus] = {status: status for status in get_args(FinalStatus)}


@RULES.on(
    "RMAuditLogger",
    rf"USER={NAME}\s+(?:IP=\S+\s+|)OPERATION=AM (?:(A)llocated|Released) Container\s+TARGET=SchedulerApp\s+"
    rf"RESULT=SUCCESS\s+APPID=\S+\s+CONTAINERID={CONTAINER}"
    rf"(?:\s+RESOURCE={FULL_SIZE}|)(?:\s+QUEUENAME={NAME}|)(?:\s+NODELABEL={NAME}|)",
    f"USER=ana\tOPERATION=AM Allocated Container\tTARGET=SchedulerApp\tRESULT=SUCCESS\tAPPID={_APP}\t"
    "CONTAINERID=container_1772442000000_0001_01_000002\tRESOURCE=<memory:1024, vCores:1>\tQUEUENAME=etl",
)
def _container(
    user: str,
    granted: str | None,
    container: str,
    mb: str | None,
    vcores: str,
    custom: str | None,
    queue: str | None,
    label: str | None,
) -> Drafts:
    data: log_facts.ContainerCharged = {"user": user}
    if mb is not None:
        data["memory_mb"], data["vcores"] = int(mb), int(vcores)
    if custom and (resources := custom_resources(custom)):
        data["resources"] = resources
    if queue:
        data["queue"] = queue
    if label:
        data["partition"] = label
    return one(log_facts.CONTAINER_CHARGED if granted else log_facts.CONTAINER_DISCHARGED, container, data)


@RULES.on(
    "RMAuditLogger",
    r"(USER=.*RESULT=(?:SUCCESS|FAILURE).*)",
    f"USER=ops\tIP=10.0.0.1\tOPERATION=Kill Application Request\tTARGET=RMAppImpl\tRESULT=SUCCESS\tAPPID={_APP}",
)
def _operation(line: str) -> Drafts:
    parts = _AUDIT_FIELD.split(line)
    fields = {key: clipped(value) for key, value in zip(parts[1::2], parts[2::2], strict=True)}
    operation, app = fields.get("OPERATION"), _id_in(_APP_ID, fields.get("APPID"))
    user, address, reason = maybe(fields.get("USER")), maybe(fields.get("IP")), maybe(fields.get("PERMISSIONS"))
    if operation is None:
        return None
    if state := _ENDINGS.get(operation):
        app = app or _id_in(_FAILED_APP, reason)  # The id stands last, below any stack trace, so a paste may lack it.
        ending: log_facts.AppConcluded = {"state": state, "user": user, "diagnostics": reason}
        return sparse(log_facts.APP_CONCLUDED, app, ending) if app else None
    done: log_facts.OperationDone = {"operation": operation, "user": user, "address": address}
    if fields.get("RESULT") == "FAILURE":
        denied: log_facts.OperationDenied = {**done, "description": maybe(fields.get("DESCRIPTION")), "reason": reason}
        return sparse(log_facts.OPERATION_DENIED, _id_in(_CONTAINER_ID, fields.get("CONTAINERID")) or app, denied)
    if operation == "Submit Application Request":
        queue, partition = maybe(fields.get("QUEUENAME")), maybe(fields.get("NODELABEL"))
        return sparse(facts.APP_SUBMITTED, app, {"user": user, "queue": queue, "partition": partition}) if app else None
    if operation == "Kill Application Request":
        return sparse(facts.APP_KILL_REQUESTED, app, {"by": user, "address": address}) if app else None
    if operation.startswith(("Get ", "AM ", "Register App Master", "Unregister App Master")):
        return ()
    return sparse(log_facts.OPERATION_DONE, app, done)


def _id_in(pattern: re.Pattern[str], text: str | None) -> str | None:
    found = pattern.match(text or "")
    return found[1] if found else None


@RULES.on(
    "RMAppManager$ApplicationSummary ApplicationSummary",
    rf"appId={APP},([^\n]*)",
    rf"appId={_APP},name=select a\, b,user=ana,queue=root.etl,state=FINISHED,trackingUrl=N/A,appMasterHost=h1,"
    "startTime=1772442003000,finishTime=1772442009000,finalStatus=FAILED",
)
def _summary(app: str, rest: str) -> Drafts:
    fields, last = _summary_fields(rest.rstrip())
    if (state := _END_STATES.get(fields.get("state", ""))) is None:
        return None
    texts = {key: clipped(text) for key, text in fields.items()}
    # No release ends the line with one of these figures, so one that stands last was cut.
    figures = {key: int(text) for key, text in fields.items() if key != last and _FIGURE.fullmatch(text)}
    gpus = _GPU_SECONDS.search(fields.get("resourceSeconds", ""))
    data: log_facts.AppSummarized = {
        "state": state,
        "diagnostics": maybe(texts.get("diagnostics")),
        "final_status": maybe(_FINAL_STATUSES.get(fields.get("finalStatus", ""))),
        "name": maybe(texts.get("name")),
        "user": maybe(texts.get("user")),
        "queue": maybe(texts.get("queue")),
        "type": maybe(texts.get("applicationType")),
        "submit_ms": maybe(figures.get("submitTime") or None),
        "start_ms": maybe(figures.get("startTime") or None),
        "launch_ms": maybe(figures.get("launchTime") or None),
        "finish_ms": maybe(figures.get("finishTime") or None),
        "memory_seconds": maybe(figures.get("memorySeconds")),
        "vcore_seconds": maybe(figures.get("vcoreSeconds")),
        "gpu_seconds": maybe(int(gpus[1]) if gpus else None),
    }
    return sparse(log_facts.APP_SUMMARIZED, app, data)


def _summary_fields(text: str) -> tuple[dict[str, str], str]:
    """The fields, and the key of the last one."""
    fields, key, at = {}, "", 0
    while field := _SUMMARY_FIELD.match(text, at):
        key, at = field[1], field.end()
        fields[key] = _ESCAPE.sub(lambda escape: _UNESCAPED.get(escape[1], escape[1]), field[2])
    return fields, key
