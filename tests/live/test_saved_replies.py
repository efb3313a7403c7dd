"""Replies that were saved to files, as input to `import`."""

import json
from xml.sax.saxutils import escape

import pytest
from captured_rm import API, log_between, rounds, time_of, write_rounds
from stores import cli

import clew
from clew.core.state.invariants import violations
from clew.replay.moments import cluster_at
from clew.replay.opening import reading
from clew.replay.when import resolve

CAPTURE = "3.3.6-capacity"
BACKFILL, REVENUE = "application_1798534112016_0002", "application_1798534112016_0003"
APP = "application_1750000000412_0007"
VERDICT = (
    "[Tue Jun 17 09:12:30 +0000 2025] Application is added to the scheduler and is not yet activated. {} Details : "
    "AM Partition = <DEFAULT_PARTITION>; AM Resource Request = <memory:2048, vCores:1>; Queue Resource Limit for AM = "
    "<memory:5120, vCores:1>; User AM Resource Limit of the queue = <memory:3072, vCores:1>; Queue AM Resource Usage = "
    "<memory:4096, vCores:2>; "
)
STATUS = f"""25/06/17 09:20:01 INFO client.RMProxy: Connecting to ResourceManager at rm/192.0.2.1:8032
Application Report :
\tApplication-Id : {APP}
\tApplication-Name : Größe
\tUser : ana
\tQueue : etl
\tStart-Time : 1750151550000
\tFinish-Time : 0
\tState : ACCEPTED
\tFinal-State : UNDEFINED
\tDiagnostics : {VERDICT.format("Queue's AM resource limit exceeded. ")}
\tUnmanaged Application : false
"""
SPARK = f"""25/06/17 09:12:31 INFO yarn.Client: Application report for {APP} (state: ACCEPTED)
25/06/17 09:12:31 INFO yarn.Client:
\t client token: N/A
\t diagnostics: {VERDICT.format("User's AM resource limit exceeded. ")}
\t ApplicationMaster host: N/A
\t queue: etl
\t start time: 1750151550000
\t final status: UNDEFINED
\t user: ana
25/06/17 09:14:30 INFO yarn.Client: Application report for {APP} (state: ACCEPTED)
"""


@pytest.fixture
def store(tmp_path):
    return clew.open(tmp_path / "a.db")


def saved(folder, name, content):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def as_xml(name, value):
    if isinstance(value, list):
        return "".join(as_xml(name, item) for item in value)
    if isinstance(value, dict):
        return f"<{name}>{''.join(as_xml(*pair) for pair in value.items())}</{name}>"
    return f"<{name}>{escape(value) if isinstance(value, str) else json.dumps(value)}</{name}>"


def pages(number=21):
    return {page: rounds(CAPTURE)[number][API + page]["body"] for page in ("scheduler", "apps", "nodes", "metrics")}


FORMS = {
    "json": lambda body: body,
    "indented": lambda body: "\ufeff" + json.dumps(json.loads(body), indent=2).replace("\n", "\r\n"),
    "with headers": lambda body: f"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n\r\n{body}",
    "fenced": lambda body: f"```json\n{body}\n```\n",
    "from a terminal": lambda body: f"[ana@gw ~]$ curl -s http://rm:8088/ws/v1/cluster/...\n{body}[ana@gw ~]$ ",
    "not quite JSON": lambda body: body.replace('"progress":0.0', '"progress":NaN').replace("train-", "\\ud83d"),
    "xml": lambda body: '<?xml version="1.0" encoding="UTF-8"?>' + as_xml(*json.loads(body).popitem()),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_four_pages_are_one_poll(store, tmp_path, form):
    files = [saved(tmp_path, page, FORMS[form](body)) for page, body in pages().items()]
    store.import_logs(*files)
    reports = next(row for row in store.queues() if row["id"] == "root.reports")
    assert (reports["used_mb"], reports["pending_mb"], reports["am_limit_mb"], reports["max_mb"]) == (
        5120,
        7168,
        1024,
        9830,
    )
    assert [row["used_mb"] for row in store.nodes()] == [1024, 2048, 2112]
    assert (store.why(REVENUE)["cause"], store.why(BACKFILL)["cause"]) == ("am-limit", "user-limit")
    assert store.import_logs(*files)["new_events"] == 0


def test_metrics_alone_give_the_clusters_usage(store, tmp_path):
    store.import_logs(saved(tmp_path, "metrics.json", pages()["metrics"]))
    assert [(row["id"], row["used_mb"], row["pending_mb"]) for row in store.queues()] == [("root", 5184, 7168)]


def test_a_filtered_list_does_not_pass_for_the_whole(store, tmp_path):
    apps = json.loads(pages()["apps"])
    apps["apps"]["app"] = [app for app in apps["apps"]["app"] if app["id"] == REVENUE]
    store.import_logs(saved(tmp_path, "apps", json.dumps(apps)), saved(tmp_path, "queues", pages()["scheduler"]))
    reports = next(row for row in store.queues() if row["id"] == "root.reports")
    assert (reports["used_mb"], reports["active_apps"], reports["pending_mb"]) == (5120, 1, 7168)


def test_what_an_acl_hides_is_unknown(store, tmp_path):
    app = next(app for app in json.loads(pages()["apps"])["apps"]["app"] if app["id"] == BACKFILL)
    hidden = ("startedTime", "launchTime", "elapsedTime", "allocatedMB", "allocatedVCores", "runningContainers")
    app = {name: value for name, value in app.items() if name not in ("resourceRequests", "amContainerLogs")}
    store.import_logs(saved(tmp_path, "app.json", json.dumps({"app": app | dict.fromkeys(hidden, 0)})))
    (row,) = store.apps()
    assert (row["state"], row["allocated_mb"], row["pending_mb"], row["submitted"]) == ("RUNNING", None, None, None)
    assert store.why(BACKFILL)["cause"] == "unknown"


def test_half_a_reply_is_refused(store, tmp_path):
    result = cli("import", store.path, saved(tmp_path, "apps.json", pages()["apps"][:3000]))
    assert result.exit_code == 1
    assert "apps.json: the RM's reply is cut short or damaged" in result.stderr
    assert not store.path.exists()
    folder = tmp_path / "bundle"
    folder.mkdir()
    saved(folder, "apps.json", pages()["apps"][:3000])
    saved(folder, "nodes.json", pages()["nodes"])
    summary = store.import_logs(folder)
    assert (summary["found"]["nodes"], len(summary["skipped"])) == (3, 1)


@pytest.mark.parametrize(
    ("text", "cause", "words"),
    [
        (STATUS, "am-limit", "hold 4096 MB of the 5120 MB allowed, and its own needs 2048 MB"),
        (STATUS.replace("\t", "    ").replace("\n", "\r\n"), "am-limit", "hold 4096 MB of the 5120 MB"),
        (STATUS.replace(" ", "\xa0").replace("'", "\u2019"), "am-limit", "hold 4096 MB of the 5120 MB"),
        (SPARK, "user-am-limit", "waited 2 min for an AM: the AMs of ana in etl are at one user's limit of 3072 MB"),
    ],
)
def test_a_clients_output_gives_the_rms_verdict(store, tmp_path, text, cause, words):
    store.import_logs(saved(tmp_path, "pasted.txt", text))
    answer = store.why(APP)
    assert answer["cause"] == cause
    assert words in answer["summary"]


def truth(capture, number):
    """Each node's state and usage, and each live application's state, usage and asks, as the RM gave them."""
    nodes, apps = (json.loads(rounds(capture)[number][API + page]["body"])[page] for page in ("nodes", "apps"))
    cells = {(node["id"], "state"): node["state"] for node in nodes["node"]}
    cells |= {(node["id"], "used_mb"): node["usedMemoryMB"] for node in nodes["node"]}
    for app in apps["app"]:
        if app["state"] in ("ACCEPTED", "RUNNING"):
            asks = [ask["numContainers"] * ask["capability"]["memory"] for ask in app.get("resourceRequests", [])]
            cells |= {(app["id"], "allocated_mb"): max(app["allocatedMB"], 0), (app["id"], "pending_mb"): sum(asks)}
    return cells


@pytest.mark.sweep
@pytest.mark.parametrize(("capture", "checked"), [(CAPTURE, (35, 47, 77, 107)), ("3.3.6-fair", (29, 44, 62))])
def test_polls_and_a_rotated_log_give_one_store_in_either_order(tmp_path, capture, checked):
    polls = write_rounds(tmp_path / "rest.jsonl", capture, range(12, max(rounds(capture)), 3))
    log = saved(tmp_path, "rm.log", log_between(capture, time_of(capture, 11), "9"))
    stores = [clew.open(tmp_path / f"{name}.db") for name in "ab"]
    for store, files in zip(stores, ([polls, log], [log, polls]), strict=True):
        for file in files:
            store.import_logs(file)
    order = "SELECT time, type, subject FROM events ORDER BY step"
    assert stores[0].sql(order) == stores[1].sql(order)
    store = stores[0]
    assert store.sql("SELECT summary FROM findings") == []
    assert store.verify()["ok"]
    cells = []
    for number in checked:
        at, true = time_of(capture, number), truth(capture, number)
        rows = {row["id"]: row for row in store.nodes(at=at) + store.apps(at=at)}
        cells += [(column, rows[key][column], value) for (key, column), value in true.items()]
        with reading(store.path) as reader:
            assert violations(cluster_at(reader, resolve(reader, at))) == []
    assert [cell for cell in cells if cell[0] != "pending_mb" and cell[1] not in (None, cell[2])] == []
    assert sum(said == value for _, said, value in cells) >= 0.8 * len(cells)  # Asks can change between polls.


def test_a_container_failed_as_its_applications_diagnostics_quote_its_node(store, tmp_path):
    store.import_logs(saved(tmp_path, "rm.log", log_between(CAPTURE, time_of(CAPTURE, 9), time_of(CAPTURE, 40))))
    exited = store.why("container_1798534112016_0001_01_000002", at="08:49:09")
    assert (exited["cause"], exited["reasons"][0]["basis"]) == ("failed", "hindsight")
    assert exited["summary"].endswith("with exit status 1.")
    killed = store.why("container_1798534112016_0005_01_000002")
    assert "-104: the container went over its physical memory limit, using 307.5 MB of 128 MB" in killed["summary"]
    assert "diagnostics=Application Failure" in killed["evidence"][-1]["text"]


def test_polls_without_containers_still_give_each_nodes_usage_and_no_false_gap(store, tmp_path):
    capture = "3.3.6-fair"
    polls = write_rounds(tmp_path / "rest.jsonl", capture, range(14, 66, 3))
    store.import_logs(
        polls, saved(tmp_path, "rm.log", log_between(capture, time_of(capture, 11), time_of(capture, 66)))
    )
    assert "log-gap" not in [finding["kind"] for finding in store.report()["findings"]]
    assert {row["id"]: row["used_mb"] for row in store.nodes(at=time_of(capture, 36))} == {
        node: used_mb for (node, column), used_mb in truth(capture, 36).items() if column == "used_mb"
    }
    assert [row["am_mb"] for row in store.apps(at=time_of(capture, 36)) if row["name"] == "backfill"] == [1024]


def test_a_lasting_difference_from_the_log_is_a_finding(store, tmp_path):
    polls = write_rounds(tmp_path / "rest.jsonl", CAPTURE, [40, 41, 43, 44])
    polls.write_text(polls.read_text().replace('usedMemoryMB\\":1024', 'usedMemoryMB\\":1536'))
    store.import_logs(polls, saved(tmp_path, "rm.log", log_between(CAPTURE, "0", time_of(CAPTURE, 45))))
    (finding,) = store.sql("SELECT kind, summary FROM findings")
    assert finding["kind"] == "accounting-mismatch"
    assert "it uses 1536 MB, but its containers in the log add up to 1024 MB" in finding["summary"]
    assert 1536 in [row["used_mb"] for row in store.nodes()]


# Before the new RM's launch, before it goes active, and after that, when only its new id shows the restart.
@pytest.mark.parametrize("log_from", ["08:52:45", "08:52:59", "08:53:03"])
def test_the_restart_of_an_idle_rm_is_one_finding_wherever_its_log_begins(tmp_path, log_from):
    store = clew.open(tmp_path / "store.db")
    store.import_logs(write_rounds(tmp_path / "rest.jsonl", CAPTURE, [1, 122, 128, 134]))
    (tmp_path / "rm.log").write_text(log_between(CAPTURE, f"2026-12-29T{log_from}", "2026-12-29T08:53:11"))
    store.import_logs(tmp_path / "rm.log")
    assert [one["kind"] for one in store.report()["findings"] if one["kind"].startswith("rm-")] == ["rm-restart"]


@pytest.mark.parametrize(("last_round", "is_starved"), [(67, True), (68, False)])
def test_starvation_that_the_last_poll_ends_is_over(store, tmp_path, last_round, is_starved):
    store.import_logs(write_rounds(tmp_path / "rest.jsonl", "3.3.6-fair", range(62, last_round + 1)))
    app = "application_1798534810047_0007"
    assert {row["id"]: row["still_waiting"] for row in store.why("root.etl")["waits"]}[app] == is_starved
    assert any(app in one["apps"] for one in store.report()["findings"] if one["kind"] == "starved") == is_starved
