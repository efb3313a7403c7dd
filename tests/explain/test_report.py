import re

import pytest
from incidents import STEMS, VARIANTS, imported, log_text, records
from stores import cli, cli_json

APP = "application_1772442000000_0001"
ATTEMPT = "appattempt_1772442000000_0001_000001"
WAITS = "am-limit user-am-limit user-limit queue-max cluster-full no-fit partition-empty launch-pending"
KINDS = {
    **dict.fromkeys(WAITS.split(), "long-wait"),
    **dict.fromkeys(["am-expired", "am-failed", "rejected", "reported-failure"], "app-failed"),
    **{name: name for name in ["invalid-ask", "launch-failed", "node-lost", "node-unhealthy", "rm-restart"]},
    **dict.fromkeys(["token-expired", "increase-expired"], "token-expired"),
    "no-nodes": "node-unhealthy",
    "preempted": "preemption",
    "reserved": "long-reservation",
}
STARVING = "cluster-full", "queue-max", "reserved", "user-limit"
LAUNCH = "INFO ResourceManager: STARTUP_MSG: \nSTARTUP_MSG: Starting ResourceManager\nSTARTUP_MSG:   version = 3.4.1"
GO_ACTIVE = "INFO ResourceManager: Transitioning to active state"
SUBMISSION = f"INFO RMAppImpl: {APP} State change from NEW to NEW_SAVING on event = START"


def kinds(report):
    return [finding["kind"] for finding in report["findings"]]


def start(clock):
    return f"{clock} {LAUNCH}", f"{clock} {GO_ACTIVE}"


@pytest.mark.sweep
@pytest.mark.parametrize("source", ["run", "log"])
@pytest.mark.parametrize("name", [name for name, stem in STEMS.items() if stem.parent != VARIANTS])
def test_finds_the_staged_fault_and_nothing_else(incident, name, source):
    store = incident(name, source)
    report = store.report()
    starved = {"starved"} if source == "run" and name in STARVING else set()
    assert set(kinds(report)) == ({KINDS[name]} if name in KINDS else set()) | starved
    for finding in report["findings"]:
        assert finding["evidence"]
        for command, *arguments in finding["next"]:
            assert command in ("whatif", "tune") or cli(command, store.path, *arguments).exit_code == 0


def test_consequences_are_grouped_under_their_cause(incident):
    (finding,) = incident("no-nodes").report()["findings"]
    assert (finding["count"], finding["containers"], finding["users"]) == (6, 6, ["boris", "priya", "lena"])
    assert "3 applications waited up to 3 min 5 s" in " ".join(finding["details"])


def test_a_restart_names_the_node_that_never_returned(incident):
    (finding,) = incident("rm-restart").report()["findings"]
    assert "no shutdown line" in finding["summary"]
    assert finding["containers"] == 2
    assert "1 node did not register again: ip-10-4-7-75.ec2.internal:8041." in finding["details"]


@pytest.mark.parametrize(("name", "words"), [("killed", "by boris"), ("node-decommissioned", "ended 2 containers")])
def test_what_people_did_on_purpose_is_told_but_is_no_finding(incident, name, words):
    assert words in " ".join(incident(name).report()["also"])


def test_harmless_errors_are_set_aside_and_totals_are_checked(incident):
    report = incident("increase-expired").report()
    errors = sum(row["count"] for row in report["harmless"] if row["level"] == "ERROR")
    assert errors == log_text("increase-expired").count("Can't handle this event") > 0
    assert report["accounting"]["compared"] > 0 == report["accounting"]["differed"]


def test_a_total_that_differs_is_reported(tmp_path):
    text, edits = re.subn(r"(has 2 containers, <memory:)", r"\g<1>1", log_text("healthy"), count=1)
    report = imported(tmp_path, text).report()
    assert (edits, kinds(report)) == (1, ["accounting-mismatch"])
    assert report["accounting"]["differed"] > 0


def test_missing_lines_are_one_finding(tmp_path):
    lines = log_text("healthy").splitlines(keepends=True)
    second = next(index for index, line in enumerate(lines) if "_0002_000001 State change from SUBMITTED" in line)
    assert kinds(imported(tmp_path, "".join(lines[: second + 1] + lines[second + 120 :])).report()) == ["log-gap"]


def test_the_span_leaves_out_what_lies_outside_it(incident):
    store = incident("node-unhealthy")
    assert kinds(store.report(end="14:44:00")) == []
    assert kinds(store.report("14:47:00")) == []
    (finding,) = store.report("14:44:00", "14:45:00")["findings"]
    assert "It was still out at the end." in finding["details"]


def test_an_outage_that_reaches_into_the_span_is_mentioned(incident):
    report = incident("node-unhealthy").report("14:46:00")
    assert report["also"] == ["Already out of service when the span begins: dn009:8041 (UNHEALTHY)."]


def test_a_crash_outranks_the_state_store_and_takes_in_the_restart(tmp_path):
    text = records(
        *start("09:00:00"),
        f"09:00:10 {SUBMISSION}",
        "09:00:20 ERROR RMStateStore: Error storing app\njava.io.IOException: no quorum",
        "09:00:21 FATAL AsyncDispatcher: Error in dispatcher thread\njava.lang.NullPointerException",
        *start("09:05:00"),
    )
    crash, store = imported(tmp_path, text).report()["findings"]
    assert (crash["kind"], store["kind"], crash["apps"]) == ("rm-crash", "state-store", [APP])
    assert "NullPointerException" in crash["summary"]
    assert crash["details"][0] == "It was down for 4 min 39 s, from 09:00:21."


def test_failed_starts_are_grouped_and_are_no_restarts(tmp_path):
    failure = "FATAL ResourceManager: Error starting ResourceManager\njava.net.BindException: Port in use: rm1:8088"
    text = records(
        *start("09:00:00"), f"09:00:01 {failure}", *start("09:01:00"), f"09:01:01 {failure}", *start("09:02:00")
    )
    (finding,) = imported(tmp_path, text).report()["findings"]
    assert (finding["kind"], finding["count"], finding["details"]) == ("start-failed", 2, ["It did start at 09:02:00."])


def test_an_orderly_restart_with_nothing_running_is_minor(tmp_path):
    text = records(
        *start("09:00:00"), "09:01:00 ERROR ResourceManager: RECEIVED SIGNAL 15: SIGTERM", *start("09:02:00")
    )
    assert [(one["kind"], one["severity"]) for one in imported(tmp_path, text).report()["findings"]] == [
        ("rm-restart", "minor")
    ]


def test_a_restart_is_found_when_only_a_container_shows_the_old_rm(tmp_path):
    moved = "container_1772442000000_0001_01_000002 Container Transitioned from ACQUIRED to RUNNING"
    text = records(f"09:00:00 INFO RMContainerImpl: {moved}", *start("09:02:00"))
    assert [one["kind"] for one in imported(tmp_path, text).report()["findings"]] == ["rm-restart"]


def test_the_start_of_a_standby_is_no_restart(tmp_path):
    standby = "INFO ResourceManager: Transitioning to standby state"
    text = records(
        f"09:00:00 {LAUNCH}",
        f"09:00:01 {standby}",
        f"09:00:02 {GO_ACTIVE}",
        f"09:01:00 {LAUNCH}",
        f"09:01:01 {standby}",
        f"09:02:00 {SUBMISSION}",
    )
    assert kinds(imported(tmp_path, text).report()) == []


@pytest.mark.parametrize(
    ("lines", "kind", "words"),
    [
        (["09:00:00 INFO AsyncDispatcher: Size of event-queue is 12000"], "event-lag", "12,000 events"),
        (
            [
                f"09:00:00 INFO DefaultAMSProcessor: AM registration {ATTEMPT}",
                f"09:00:13 INFO RMAppAttemptImpl: {ATTEMPT} State change from LAUNCHED to RUNNING",
            ],
            "event-lag",
            "took 13 s",
        ),
        ([f"09:00:00 INFO RMAppImpl: {APP} State change from FINISHED to RUNNING"], "illegal-transition", "FINISHED"),
        (
            [f"09:00:0{n} ERROR ClientRMService: Cannot reach h{n}:8041" for n in range(3)],
            "error",
            "logged 3 errors from 09:00:00 to 09:00:02",
        ),
        (
            [
                f"09:00:00 INFO RMAppImpl: Application {APP} failed 2 times due to ApplicationMaster for attempt "
                f"{ATTEMPT} timed out. Failing the application."
            ],
            "app-failed",
            "timed out",
        ),
        (["09:00:00 INFO RMNodeImpl: Node h1:8041 reported UNHEALTHY with details: bad"], "node-unhealthy", "bad"),
        ([f"09:00:00 {SUBMISSION}", "09:03:00 INFO NodesListManager: idle"], "long-wait", "state store"),
    ],
)
def test_a_scrap_says_what_it_shows(tmp_path, lines, kind, words):
    (finding,) = imported(tmp_path, records(*lines)).report()["findings"]
    assert finding["kind"] == kind
    assert words in finding["summary"]


def test_text_from_the_log_stays_text(tmp_path):
    report = "<script>alert(1)</script> \x1b]0;title\x07"
    store = imported(tmp_path, log_text("node-unhealthy").replace("1/1 local-dirs", report))
    page = store.report_html()
    assert "<script" not in page
    assert "&lt;script&gt;alert(1)" in page
    for screen in (cli("report", store.path, "--all"), cli("why", store.path, "dn009:8041", "--at", "14:45")):
        assert "\x1b" not in screen.stdout
        assert "\\x1b]0;title\\x07" in screen.stdout


def test_the_page_has_charts_and_fetches_nothing(incident, tmp_path):
    assert cli("report", incident("am-limit").path, "--html", tmp_path / "page.html").exit_code == 0
    page = (tmp_path / "page.html").read_text()
    assert page.count("<svg") == 3
    assert "root.stream</title></path>" in page
    assert not re.search(r'src=|href="[^#]|url\(|@import', page)


def test_the_page_never_replaces_another_kind_of_file(tmp_path):
    store = imported(tmp_path, records(f"09:00:00 {SUBMISSION}"))
    before = store.path.read_bytes()
    assert cli("report", store.path, "--html", store.path).exit_code == 1
    assert store.path.read_bytes() == before
    assert [cli("report", store.path, "--html", tmp_path / "page.html").exit_code for _ in range(2)] == [0, 0]


def test_the_command_equals_the_call(incident):
    store = incident("node-lost")
    assert cli_json("report", store.path, "--from", "06:10") == store.report("06:10")
    assert "\n1. node-lost  2026-10-27 06:14:43  hit 1 application" in cli("report", store.path).stdout


def test_an_empty_span_and_a_backward_one(incident):
    store = incident("healthy")
    assert "is before the log; the store has 2026-" in cli("report", store.path, "--to", "2001-01-01").stderr
    result = cli("report", store.path, "--from", "end", "--to", "@1")
    assert (result.exit_code, "ends before it starts" in result.stderr) == (1, True)
