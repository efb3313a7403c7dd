"""What the RM states is the answer, nothing that failed is passed over, and nothing healthy raises an alarm."""

import lzma
from pathlib import Path

import pytest
from incidents import imported, records
from stores import cli, cli_json

from clew.explain.diagnostics import gist

APP = "application_1772442000000_0007"
ATTEMPT = "appattempt_1772442000000_0007_000002"
FRAME = "\n\tat org.apache.hadoop.yarn.server.resourcemanager.Some.method(Some.java:1)"
FAILED = f"INFO RMAppImpl: Application {APP} failed 2 times due to "
EXITED = f"{FAILED}AM Container for {ATTEMPT} exited with  exitCode: "
LAUNCH_ERROR = f"Error launching {ATTEMPT}. Got exception: "
REFUSED = (
    "java.net.ConnectException: Call From rm/10.0.0.1 to h5:8041 failed on connection exception: Connection refused"
)
NODE_UP = "INFO RMNodeImpl: h1:8041 Node Transitioned from NEW to RUNNING"
STANDBY = "INFO ResourceManager: Transitioning to standby state"
LATE_CALL = (
    f"ERROR ApplicationMasterService: Application attempt {ATTEMPT} doesn't exist in ApplicationMasterService cache."
)
DENIED = "WARN RMAuditLogger: USER=bo\tOPERATION={}\tTARGET=X\tRESULT=FAILURE\tDESCRIPTION=Failed\tPERMISSIONS={}"
CAPTURE = Path(__file__).parents[1] / "captures" / "3.3.6-capacity" / "rm.log.xz"

SCRAPS = {
    "memory": (
        [
            f"{EXITED}-103\nFailing this attempt.Diagnostics: [2026-03-02 09:00:00.000]Container [pid=1] is running 9B "
            "beyond the 'VIRTUAL' memory limit. Current usage: 0.3 GB of 1 GB physical memory used; 2.4 GB of 2.1 GB "
            "virtual memory used."
        ],
        "app-failed",
        ["virtual memory limit, using 2.4 GB of 2.1 GB", "vmem-pmem-ratio"],
    ),
    "cause below a long stack": (
        [f"{EXITED}1\nDiagnostics: java.io.IOException: no{FRAME * 90}\nCaused by: java.io.IOException: bad magic"],
        "app-failed",
        ["exit status 1: IOException: bad magic"],
    ),
    "cut outcome": ([FAILED + LAUNCH_ERROR + REFUSED], "launch-failed", ["nothing listens at h5:8041"]),
    "audit line without its id": (
        [
            "WARN RMAuditLogger: USER=bo  OPERATION=Application Finished - Failed TARGET=RMAppManager RESULT=FAILURE "
            f"PERMISSIONS=Application {APP} failed 2 times due to {LAUNCH_ERROR}{REFUSED}{FRAME}"
        ],
        "launch-failed",
        [APP, "h5:8041"],
    ),
    "rejection": (
        [f"INFO CapacityScheduler: Failed to submit application {APP} to queue a from user bo\nQueue a is STOPPED."],
        "app-failed",
        ["was rejected", "refreshQueues"],
    ),
    "ask": (
        [
            f"WARN DefaultAMSProcessor: Invalid resource ask by application {ATTEMPT}\n"
            "requestedMemory=900, maxMemory=800,"
        ],
        "invalid-ask",
        ["900 MB"],
    ),
    "refused trigger": (
        [
            f"ERROR RMAppAttemptImpl: App attempt: {ATTEMPT} can't handle this event at current state\n"
            "Invalid event: A at B"
        ],
        "illegal-transition",
        [ATTEMPT],
    ),
    "refused trigger with no id": (
        [
            "ERROR RMNodeImpl: Can't handle this event at current state\n"
            f"a.b.StateException: Invalid event: A at B{FRAME}"
        ],
        "error",
        ["Invalid event: A at B"],
    ),
    "service": (
        [
            "INFO AbstractService: Service RMActiveServices failed in state INITED\n"
            f"java.lang.ClassNotFoundException: Class a.b.Store not found{FRAME}"
        ],
        "start-failed",
        ["the class a.b.Store was not found"],
    ),
    "standby": (
        [NODE_UP, "INFO ActiveStandbyElector: Session expired. Entering neutral mode and rejoining...", STANDBY],
        "no-active-rm",
        ["at 09:00:02, after losing ZooKeeper"],
    ),
    "zookeeper": (
        [NODE_UP, "WARN ClientCnxn: Session 0x0 for server null\njava.net.ConnectException: Connection refused"],
        "zookeeper-lost",
        ["Connection refused"],
    ),
    "renewal": (
        [
            f"INFO RMAuditLogger: USER=bo\tOPERATION=Submit Application Request\tRESULT=SUCCESS\tAPPID={APP}",
            "WARN DelegationTokenRenewer: Unable to add the application to the delegation token renewer.\n"
            f"java.io.IOException: Failed to renew token: Kind: HDFS, Service: h5:8041, Ident: (){FRAME}\n"
            f"Caused by: {REFUSED}",
        ],
        "token-renewal",
        ["could not renew the HDFS for h5:8041", APP],
    ),
    "small node": (
        [
            "INFO ResourceTrackerService: NodeManager from  h2 doesn't satisfy minimum allocations, Sending SHUTDOWN "
            "signal. Node capabilities are <memory:4096, vCores:1>; minimums are 1024mb and 2 vcores"
        ],
        "node-turned-away",
        ["turned away h2", "cpu-vcores to 2"],
    ),
    "expiry alone": (
        ["INFO AbstractLivelinessMonitor: Expired:h3:8041 Timed out after 600 secs", NODE_UP],
        "node-lost",
        ["h3:8041 was declared LOST"],
    ),
    "expiry after the loss": (
        [
            "INFO RMNodeImpl: h3:8041 Node Transitioned from RUNNING to LOST",
            "INFO AbstractLivelinessMonitor: Expired:h3:8041 Timed out after 600 secs",
        ],
        "node-lost",
        ["after 10 min without a heartbeat"],
    ),
    "refresh": (
        [
            f"WARN AdminService: Exception refresh queues.\njava.io.IOException: Illegal capacity of 1.1{FRAME}",
            DENIED.format("refreshQueues", ""),
        ],
        "request-failed",
        ["Illegal capacity of 1.1", "earlier settings still hold"],
    ),
    "submission": (
        [DENIED.format("Submit Application Request", f"User bo does not have permission to submit\tAPPID={APP}")],
        "request-failed",
        ["submit ACL"],
    ),
    "warning with an exception": (
        [f"WARN NodesListManager: Failed to init hostsReader\njava.io.IOException: odd{FRAME}"],
        "error",
        ["hostsReader: IOException: odd"],
    ),
    "recovery in grep output": (
        [f"INFO RMAppImpl: {APP} State change from NEW to ACCEPTED on event = RECOVER"],
        "rm-restart",
        [f"recovered {APP}"],
    ),
}


def scrap(folder, lines):
    return imported(folder, records(*(f"09:00:{second:02} {line}" for second, line in enumerate(lines))))


def run_suggestions(store, commands):
    """Follows `why` on to what it suggests in turn."""
    waiting, done = list(map(tuple, commands)), set()
    while waiting:
        command, *arguments = words = waiting.pop()
        if words in done or command in ("whatif", "tune"):
            continue
        done.add(words)
        result = cli(command, store.path, *arguments)
        assert result.exit_code == 0, (words, result.output)
        if command == "why":
            waiting += map(tuple, cli_json(command, store.path, *arguments)["next"])


@pytest.mark.parametrize(("lines", "kind", "phrases"), SCRAPS.values(), ids=SCRAPS)
def test_a_scrap_gives_one_finding_whose_commands_work(tmp_path, lines, kind, phrases):
    store = scrap(tmp_path, lines)
    (finding,) = store.report()["findings"]
    assert finding["kind"] == kind
    text = " ".join([finding["summary"], *finding["details"]])
    assert [phrase for phrase in phrases if phrase not in text] == [], text
    named = [name for name in (APP, ATTEMPT, finding["subject"]) if name and name in "".join(lines)]
    run_suggestions(store, [*finding["next"], *(["why", name] for name in named)])


@pytest.mark.parametrize(
    ("name", "cause"), [("memory", "am-failed"), ("cut outcome", "launch-failed"), ("rejection", "rejected")]
)
def test_why_takes_the_stated_outcome(tmp_path, name, cause):
    assert scrap(tmp_path, SCRAPS[name][0]).why(APP)["cause"] == cause


@pytest.mark.parametrize(
    ("text", "clause"),
    [
        ("Attempt recovered after RM restartJob failed: no input", "Job failed: no input"),
        (
            "Exception from container-launch.\nContainer id: c\nStack trace: ExitCodeException exitCode=1:",
            "",
        ),
        ("failed = 3, diagnostics = [2026-03-02 09:00:05.201]Exception from container-launch.", "failed = 3"),
        ("Task failed:\nno input", "Task failed. no input"),
        ("INFO A: start\nERROR A: Uncaught:\njava.lang.IllegalStateException: no", "IllegalStateException: no"),
        (
            'java.net.UnknownHostException: Invalid host name: local host is: "rm"; destination host is: "h9":8041',
            "the name h9 does not resolve (UnknownHostException)",
        ),
        (
            "NoRouteToHostException: No Route to Host from  rm/10.0.0.1 to h7:8041 failed on socket timeout exception",
            "there is no route to h7:8041 (No route to host)",
        ),
        (
            "This token is expired. current time is 1772442900000 found 1772442600000",
            "by the node's clock, the container's token had expired 300 s earlier",
        ),
        (
            "BindException: Problem binding to [rm:8031] BindException: Cannot assign requested address",
            "rm:8031 is not an address of that machine (BindException: Cannot assign requested address)",
        ),
    ],
)
def test_the_gist_is_the_cause(text, clause):
    assert gist(text).clause == clause


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("WARN LeafQueue: Something new", "Something new"),
        (f"INFO AMLauncher: Error cleaning master \n{REFUSED}", "nothing listens at h5:8041"),
        ("INFO Server: readAndProcess from client h threw exception [javax.security.sasl.SaslException: no]", "Sasl"),
        (LATE_CALL, "had dropped its attempt"),
    ],
)
def test_what_is_not_known_to_be_harmless_is_shown(tmp_path, line, words):
    screen = " ".join(cli("report", scrap(tmp_path, [NODE_UP, line]).path).stdout.split())
    assert "No findings" not in screen
    assert words in screen


@pytest.mark.parametrize(
    "lines",
    [
        [f"INFO RMAppAttemptImpl: {ATTEMPT} State change from FINAL_SAVING to KILLED", LATE_CALL],
        [NODE_UP, "ERROR ResourceManager: RECEIVED SIGNAL 15: SIGTERM", STANDBY],
        ["INFO ResourceTrackerService: Node not found resyncing h1:8041"],
        [
            "INFO ResourceTrackerService: Disallowed NodeManager nodeId: h1:8041 hostname: h1",
            "INFO RMNodeImpl: h1:8041 Node Transitioned from RUNNING to DECOMMISSIONED",
        ],
        [NODE_UP, "INFO Server: IPC Server handler 1\norg.apache.hadoop.yarn.ApplicationNotFoundException: no"],
    ],
)
def test_what_a_healthy_rm_prints_is_no_alarm(tmp_path, lines):
    assert scrap(tmp_path, lines).report()["headline"] == "No findings."


@pytest.mark.parametrize(("second_web_port", "nodes"), [(8042, 1), (8142, 2)])
def test_nodes_on_one_host_are_told_apart_by_their_web_port(tmp_path, second_web_port, nodes):
    lines = [
        f"INFO ResourceTrackerService: NodeManager from node h1(cmPort: {port} httpPort: {web_port}) registered with "
        f"capability: <memory:8192, vCores:8>, assigned nodeId h1:{port}"
        for port, web_port in ((40001, 8042), (40002, second_web_port))
    ]
    assert scrap(tmp_path, lines).report()["totals"]["nodes"] == nodes


@pytest.mark.sweep
@pytest.mark.parametrize("begins", ["", "2026-12-29 08:49:4"])
def test_a_real_log_whole_and_from_the_middle_of_a_wait(tmp_path, begins):
    text = lzma.decompress(CAPTURE.read_bytes()).decode()
    store = imported(tmp_path, text[text.index(begins) :])
    report = store.report()
    by_kind = {finding["kind"]: finding for finding in report["findings"]}
    assert set(by_kind) == {"rm-restart", "node-lost", "node-unhealthy", "preemption", "app-failed", "long-wait"}
    assert "waited 1 min 13 s" in by_kind["long-wait"]["summary"]
    assert report["warnings"] == []
    changes = [row for row in store.audit("settings") if row["change"] != "set"]
    assert [(row["old_value"], row["new_value"]) for row in changes] == ([] if begins else [("0.1", "0.5")])
    assert any("Settings changed" in text for text in report["also"]) == (not begins)
    run_suggestions(store, [words for finding in report["findings"] for words in finding["next"]])


def test_a_preemption_on_a_shrunk_node_is_put_down_to_that(tmp_path):
    container, size = "container_1772442000000_0007_02_000002", "<memory:8192, vCores:1>"
    lines = [
        "INFO ResourceManager: Transitioning to active state",
        NODE_UP,
        "INFO CapacityScheduler: Added node h1:8041 clusterResource: <memory:8192, vCores:8>",
        f"INFO RMContainerImpl: {container} Container Transitioned from NEW to ALLOCATED",
        f"INFO SchedulerNode: Assigned container {container} of capacity {size} on host h1:8041, which has 1 "
        f"containers, {size} used and <memory:0, vCores:7> available after allocation",
        f"INFO CapacityScheduler: Update resource on node: h1 from: {size}, to: <memory:4096, vCores:8>",
        f"INFO RMAppAttemptMetrics: Non-AM container preempted, current appAttemptId={ATTEMPT}, "
        f"containerId={container}, resource={size}",
        f"INFO RMContainerImpl: {container} Container Transitioned from ALLOCATED to KILLED",
    ]
    reasons = scrap(tmp_path, lines).why(container)["reasons"]
    (purpose,) = [reason for reason in reasons if "resized" in reason["text"]]
    assert purpose["basis"] == "inferred"
    assert "to 4096 MB, and still held 8192 MB" in purpose["text"]
