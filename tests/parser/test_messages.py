import pytest

from clew.ingest.parser import parse

APP = "application_1772442000000_0001"
ATTEMPT = "appattempt_1772442000000_0001_000001"


@pytest.mark.parametrize("ending", ["", " on event=START", " on event = START"])
def test_a_state_change_is_read_in_each_wording(ending):
    [(kind, subject, data)] = parse("INFO", "RMAppImpl", f"{APP} State change from NEW to NEW_SAVING{ending}")
    assert (kind, subject, data["new"], data.get("trigger")) == ("app.state", APP, "NEW_SAVING", ending[-5:] or None)


@pytest.mark.parametrize("cut", ["ALLOC", "ALLOCATED"])
def test_what_a_cut_left_of_a_state_is_not_a_state(cut):
    assert parse("INFO", "RMAppAttemptImpl", f"{ATTEMPT} State change from SCHEDULED to {cut}") is None


def test_only_the_rms_unknown_messages_are_not_understood():
    assert parse("INFO", "RMAppImpl", "Something new") is None
    assert parse("INFO", "RMAppImpl", f"Storing application with id {APP}") == ()
    assert parse("INFO", "HttpServer2", "Something new") == ()
    assert parse("ERROR", "NodeManager", "Something new") == ()
    assert parse("DEBUG", "RMAppImpl", f"{APP} State change from NEW to NEW_SAVING") == ()


@pytest.mark.parametrize(
    ("level", "logger", "message", "kind"),
    [
        ("FATAL", "ResourceManager", "Error starting ResourceManager", "start-failed"),
        ("WARN", "ActiveStandbyElector", "Exception handling the winning of election", "start-failed"),
        ("ERROR", "RMStateStore", "Error storing app: 7", "state-store"),
        ("ERROR", "EventDispatcher", "Error in handling event type NODE_UPDATE to the Event Dispatcher", "rm-crash"),
        ("FATAL", "Anything", "Nobody has seen this", "rm-crash"),
        ("ERROR", "EventDispatcher", "Returning, interrupted : java.lang.InterruptedException", "routine"),
        ("ERROR", "Anything", "Nobody has seen this", "error"),
        ("WARN", "Anything", "Nobody has seen this", "warning"),
    ],
)
def test_problems_are_sorted_by_kind(level, logger, message, kind):
    assert parse(level, logger, message)[0][2]["kind"] == kind


def test_an_error_keeps_its_subject_exception_root_cause_and_stack():
    stack = "java.io.IOException: no\n\tat a.B.c(B.java:1)\nCaused by: x.Y: first\nCaused by: x.Z: last\n\t... 3 more"
    [(_, subject, data)] = parse("ERROR", "RMAppImpl", f"Trouble with {APP}\n{stack}")
    assert (subject, data["exception"], data["root_cause"]) == (APP, "java.io.IOException: no", "x.Z: last")
    assert data["stack"] == stack


def test_a_failure_audit_line_keeps_a_reason_that_spans_lines():
    reason = "Error launching\n\tat a.B.c(B.java:1)"
    line = "USER=ana\tOPERATION=Application Finished - Failed\tTARGET=RMAppManager\tRESULT=FAILURE\tDESCRIPTION=x\t"
    assert parse("WARN", "RMAuditLogger", f"{line}PERMISSIONS={reason}\tAPPID={APP}") == (
        ("app.concluded", APP, {"state": "FAILED", "user": "ana", "diagnostics": reason}),
    )


def test_a_name_in_a_summary_cannot_pose_as_a_field():
    line = rf"appId={APP},name=x\,state\=KILLED\\,user=ana,state=FINISHED,finalStatus=FAILED"
    data = parse("INFO", "RMAppManager$ApplicationSummary", line)[0][2]
    assert data == {"name": "x,state=KILLED\\", "user": "ana", "state": "FINISHED", "final_status": "FAILED"}


def test_an_old_invalid_ask_gives_the_one_resource_that_it_names():
    line = f"Invalid resource ask by application {ATTEMPT}\na.BException: Invalid, requestedMemory=9216, maxMemory=8192"
    data = parse("WARN", "ApplicationMasterService", line)[0][2]
    assert (data["memory_mb"], data["max_mb"], data.get("vcores")) == (9216, 8192, None)


def test_a_damaged_name_is_not_taken_for_a_shorter_one():
    assert parse("INFO", "LeafQueue", f"Application {APP} from user: ana activated in queue: root.e\ufffdtl") is None
