"""Audit lines and application summaries, which an RM may also write to files of their own."""

import re

from clew.core import lifecycles
from clew.events.shapes import Data
from clew.ingest.parser.rules import APP, CONTAINER, NAME, SIZE, Drafts, Rules, clipped, sparse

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
_FIGURE = re.compile(r"[1-9]\d{0,17}|0", re.ASCII)
_ENDINGS = {
    "Application Finished - Succeeded": "FINISHED",
    "Application Finished - Failed": "FAILED",
    "Application Finished - Killed": "KILLED",
}
_SUMMARY_TEXTS = {"name": "name", "user": "user", "queue": "queue", "applicationType": "type"}
_SUMMARY_TIMES = {"submitTime": "submit_ms", "startTime": "start_ms", "launchTime": "launch_ms"}
_SUMMARY_TIMES["finishTime"] = "finish_ms"
_SUMMARY_AMOUNTS = {"memorySeconds": "memory_seconds", "vcoreSeconds": "vcore_seconds"}
_FINAL_STATUSES = ("UNDEFINED", "SUCCEEDED", "FAILED", "KILLED", "ENDED")


@RULES.on(
    "RMAuditLogger",
    rf"USER={NAME}\s+(?:IP=\S+\s+)?OPERATION=AM (?:(A)llocated|Released) Container\s+TARGET=SchedulerApp\s+"
    rf"RESULT=SUCCESS\s+APPID=\S+\s+CONTAINERID={CONTAINER}"
    rf"(?:\s+RESOURCE={SIZE})?(?:\s+QUEUENAME={NAME})?(?:\s+NODELABEL={NAME})?",
    f"USER=ana\tOPERATION=AM Allocated Container\tTARGET=SchedulerApp\tRESULT=SUCCESS\tAPPID={_APP}\t"
    "CONTAINERID=container_1772442000000_0001_01_000002\tRESOURCE=<memory:1024, vCores:1>\tQUEUENAME=etl",
)
def _container(
    user: str, granted: str | None, container: str, mb: str | None, vcores: str, queue: str | None, label: str | None
) -> Drafts:
    data: Data = {"user": user} if mb is None else {"user": user, "memory_mb": int(mb), "vcores": int(vcores)}
    if queue:
        data["queue"] = queue
    if label:
        data["partition"] = label
    return (("container.charged" if granted else "container.discharged", container, data),)


@RULES.on(
    "RMAuditLogger",
    r"(USER=.*RESULT=(?:SUCCESS|FAILURE).*)",
    f"USER=ops\tIP=10.0.0.1\tOPERATION=Kill Application Request\tTARGET=RMAppImpl\tRESULT=SUCCESS\tAPPID={_APP}",
)
def _operation(line: str) -> Drafts:
    parts = _AUDIT_FIELD.split(line)
    fields = {key: clipped(value) for key, value in zip(parts[1::2], parts[2::2], strict=True)}
    operation, user, address = fields.get("OPERATION"), fields.get("USER"), fields.get("IP")
    app = _id_in(_APP_ID, fields.get("APPID"))
    if operation is None:
        return None
    if state := _ENDINGS.get(operation):
        ending = sparse(state=state, user=user, diagnostics=fields.get("PERMISSIONS"))
        return (("app.concluded", app, ending),) if app else None
    done = sparse(operation=operation, user=user, address=address)
    if fields.get("RESULT") == "FAILURE":
        denied = done | sparse(description=fields.get("DESCRIPTION"), reason=fields.get("PERMISSIONS"))
        return (("operation.denied", _id_in(_CONTAINER_ID, fields.get("CONTAINERID")) or app, denied),)
    if operation == "Submit Application Request":
        submitted = sparse(user=user, queue=fields.get("QUEUENAME"), partition=fields.get("NODELABEL"))
        return (("app.submitted", app, submitted),) if app else None
    if operation == "Kill Application Request":
        return (("app.kill_requested", app, sparse(by=user, address=address)),) if app else None
    if operation.startswith(("Get ", "AM ", "Register App Master", "Unregister App Master")):
        return ()
    return (("operation.done", app, done),)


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
    if fields.get("state") not in lifecycles.APP.final - {"FORGOTTEN"}:
        return None
    data = sparse(state=fields["state"], diagnostics=clipped(fields.get("diagnostics")))
    if fields.get("finalStatus") in _FINAL_STATUSES:
        data["final_status"] = fields["finalStatus"]
    data |= {name: clipped(fields[key]) for key, name in _SUMMARY_TEXTS.items() if clipped(fields.get(key))}
    # No release ends the line with one of these figures, so one that stands last was cut.
    figures = {key: int(text) for key, text in fields.items() if key != last and _FIGURE.fullmatch(text)}
    data |= {name: figures[key] for key, name in _SUMMARY_TIMES.items() if figures.get(key)}
    data |= {name: figures[key] for key, name in _SUMMARY_AMOUNTS.items() if key in figures}
    return (("app.summarized", app, data),)


def _summary_fields(text: str) -> tuple[dict[str, str], str]:
    """The fields, and the key of the last one."""
    fields, key, at = {}, "", 0
    while field := _SUMMARY_FIELD.match(text, at):
        key, at = field[1], field.end()
        fields[key] = _ESCAPE.sub(lambda escape: _UNESCAPED.get(escape[1], escape[1]), field[2])
    return fields, key
