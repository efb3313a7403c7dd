import pytest
from incidents import STEMS, commands, imported, log_text, questions, records
from stores import cli, cli_json

import clew
from clew.core.state.entities import ANYWHERE, Ask, Demand
from clew.explain import why
from clew.replay.moments import cluster_at
from clew.replay.names import Thing
from clew.replay.opening import reading
from clew.replay.when import resolve

APP = "application_1772442000000_0001"
ATTEMPT = "appattempt_1772442000000_0001_000001"


def first_answer(store, name):
    question = questions(name)[0]
    return store.why(question["id"], question["when"])


def texts(answer, basis):
    return " ".join(reason["text"] for reason in answer["reasons"] if reason["basis"] == basis)


@pytest.mark.sweep
@pytest.mark.parametrize("source", ["run", "log"])
@pytest.mark.parametrize("name", STEMS)
def test_gives_the_staged_cause_or_admits_that_the_log_cannot_tell(incident, name, source):
    for question in questions(name):
        answer = incident(name, source).why(question["id"], question["when"])
        provable = source == "run" or question["from_log"]
        assert answer["cause"] in ({question["cause"]} if provable else {question["cause"], "unknown"})
        assert answer["evidence"] or answer["cause"] in ("none", "unknown")
        assert answer["cause"] != "unknown" or texts(answer, "unknown")
        assert all(item["seq"] <= answer["seq"] for item in answer["evidence"])


@pytest.mark.parametrize(
    ("name", "figures"),
    [
        ("am-limit", ["9216 MB", "10240 MB", "0.25", "115712 MB"]),
        ("user-am-limit", ["emeka", "8192 MB of the 8192 MB", "user-limit-factor 1"]),
        ("user-limit", ["boris", "75776 MB", "73728 MB", "162816 MB"]),
        ("queue-max", ["117760 MB", "117964 MB", "40%", "158720 MB"]),
        ("cluster-full", ["196608 MB", "preemption is off"]),
        ("no-fit", ["103424 MB", "0 vcores"]),
        ("preempted", ["151552 MB", "51609 MB", "root.geo"]),
        ("invalid-ask", ["11264 MB", "8192 MB"]),
    ],
)
@pytest.mark.parametrize("source", ["run", "log"])
def test_shows_the_arithmetic(incident, name, source, figures):
    answer = first_answer(incident(name, source), name)
    told = f"{answer['summary']} {texts(answer, 'inferred')}"
    assert [figure for figure in figures if figure not in told] == []


def test_lists_who_holds_the_rest(incident):
    holders = first_answer(incident("am-limit"), "am-limit")["holders"]
    assert [(row["user"], row["memory_mb"]) for row in holders] == [("ana", 3072), ("nadia", 3072), ("ana", 3072)]


@pytest.mark.sweep
@pytest.mark.parametrize("name", ["am-limit", "am-vcores", "user-am-limit", "user-limit", "queue-max", "parent-max"])
def test_the_suggested_setting_frees_the_application(tmp_path, name):
    question, store = questions(name)[0], clew.open(tmp_path / "run.db")
    store.run([command for command in commands(name) if command.get("at", 0) <= question["at"]])
    (change,) = [words[2] for words in store.why(question["id"])["next"] if words[0] == "whatif"]
    heartbeats = [{"op": "node.heartbeat", "node": node["id"]} for node in store.nodes()]
    store.run(heartbeats)
    assert store.why(question["id"])["cause"] == question["cause"]
    store.run([{"op": "queues.refresh", "conf": dict([change.split("=")])}, *heartbeats])
    assert store.why(question["id"])["cause"] in ("launch-pending", "none")


@pytest.mark.parametrize("name", ["am-limit", "reserved", "node-unhealthy", "invalid-ask"])
def test_what_follows_the_moment_changes_nothing_but_hindsight(incident, tmp_path, name):
    question = questions(name)[0]
    whole = incident(name).why(question["id"], question["when"])
    moment = question["when"].strftime("%Y-%m-%d %H:%M:%S")
    lines = log_text(name).splitlines(keepends=True)
    end = next(index for index, line in enumerate(lines) if line.startswith("20") and line[:19] > moment)
    idle = f"{moment},000 INFO org.apache.hadoop.yarn.AbstractYarnScheduler: Release request cache is cleaned up\n"
    cut = imported(tmp_path, "".join(lines[:end]) + idle).why(question["id"])
    assert (cut["cause"], cut["summary"], cut["remedies"]) == (whole["cause"], whole["summary"], whole["remedies"])
    assert cut["reasons"] == [reason for reason in whole["reasons"] if reason["basis"] != "hindsight"]


def test_the_node_of_a_reservation_is_only_hindsight_in_a_log(incident):
    answer = first_answer(incident("reserved"), "reserved")
    assert answer["cause"] == "unknown"
    assert "gave up a reservation on wk65.dc1.example.com:45454" in texts(answer, "hindsight")


def test_follows_a_container_to_its_nodes_disk_and_a_node_to_its_victims(incident):
    store, (node, container, *_) = incident("node-unhealthy"), questions("node-unhealthy")
    answer = store.why(container["id"], container["when"])
    assert "used space above threshold" in answer["summary"]
    lines = log_text("node-unhealthy").split("\n")
    assert [lines[item["line"] - 1] for item in answer["evidence"]] == [item["text"] for item in answer["evidence"]]
    assert [row["id"] for row in store.why(node["id"], node["when"])["victims"]] == [container["id"]]


def test_a_limit_that_is_also_in_the_way_is_named(tmp_path):
    store, prefix = clew.open(tmp_path / "run.db"), "yarn.scheduler.capacity.root."
    conf = {f"{prefix}queues": "a,default", f"{prefix}default.capacity": "75", f"{prefix}a.capacity": "25"}
    conf |= {f"{prefix}a.maximum-capacity": "50", f"{prefix}a.maximum-am-resource-percent": "1"}
    beat = {"op": "node.heartbeat", "node": "h1:8041"}
    store.run(
        [
            {"op": "start", "time": "2026-03-02T09:00:00Z", "conf": conf},
            {"op": "node.register", "node": "h1:8041", "memory_mb": 8192, "vcores": 8},
            {"op": "app.submit", "app": "big", "user": "ana", "queue": "a", "memory_mb": 4096},
            beat,
            {"op": "am.launch", "app": "big"},
            {"op": "am.register", "app": "big"},
            {"op": "am.allocate", "app": "big", "ask": [{"count": 1}]},
            beat,
        ]
    )
    answer = store.why("big")
    assert answer["cause"] == "queue-max"
    assert "Also in the way (user-limit)" in texts(answer, "inferred")


def test_an_am_that_timed_out_before_its_node_is_traced_to_the_node(tmp_path):
    container = "container_1772442000000_0001_01_000001"
    master = f"Container: [ContainerId: {container}, NodeId: h1:8041, NodeHttpAddress: h1:8042, "
    text = records(
        f"09:00:00 INFO RMAppAttemptImpl: Storing attempt: AppId: {APP} AttemptId: {ATTEMPT} MasterContainer: "
        f"{master}Resource: <memory:1024, vCores:1>",
        f"09:12:00 INFO AbstractLivelinessMonitor: Expired:{ATTEMPT} Timed out after 600 secs",
        f"09:12:00 INFO RMAppAttemptImpl: {ATTEMPT} State change from RUNNING to FINAL_SAVING on event = EXPIRE",
        f"09:12:00 INFO RMAppAttemptImpl: {ATTEMPT} State change from FINAL_SAVING to FAILED",
        "09:13:00 INFO RMNodeImpl: h1:8041 Node Transitioned from RUNNING to LOST",
    )
    store = imported(tmp_path, text)
    assert "neither did that node" in store.why(ATTEMPT)["summary"]
    assert "neither did that node" not in store.why(ATTEMPT, "09:12:30")["summary"]
    assert [(one["kind"], one["apps"]) for one in store.report()["findings"]] == [("node-lost", [APP])]


def from_first_submission(name):
    text = log_text(name)
    return text[text.rindex("\n", 0, text.index("Storing application with id")) + 1 :]


@pytest.mark.parametrize(
    ("name", "cause"), [("cluster-full", "cluster-full"), ("am-limit", "am-limit"), ("queue-max", "unknown")]
)
def test_a_log_without_the_start_proves_only_what_needs_no_settings(tmp_path, name, cause):
    assert first_answer(imported(tmp_path, from_first_submission(name)), name)["cause"] == cause


@pytest.mark.parametrize("name", ["am-limit", "user-limit", "queue-max"])
def test_the_settings_make_up_for_a_missing_start(tmp_path, name):
    settings = [(key, value) for key, value in commands(name)[0]["conf"].items() if value is not None]
    properties = "".join(f"<property><name>{key}</name><value>{value}</value></property>" for key, value in settings)
    (tmp_path / "conf.xml").write_text(f"<configuration>{properties}</configuration>")
    store = imported(tmp_path, from_first_submission(name), conf=tmp_path / "conf.xml")
    assert first_answer(store, name)["cause"] == name


def test_many_waits_at_once_agree_with_why(incident):
    question = questions("partition")[0]
    with reading(incident("partition").path) as reader:
        position = resolve(reader, question["when"])
        waiting = why.waiting(reader, cluster_at(reader, position), 1, position.ms)
    assert waiting["total"] == 2
    assert [row["summary"] for row in waiting["rows"]] == [first_answer(incident("partition"), "partition")["summary"]]


@pytest.mark.parametrize(("wanted", "cause"), [(0, "none"), (4, "user-limit")])
def test_asks_explain_a_running_application_whoever_supplied_them(incident, wanted, cause):
    question = questions("user-limit")[1]
    with reading(incident("user-limit").path) as reader:
        cluster, thing = cluster_at(reader, resolve(reader, question["when"])), Thing("app", question["id"])
        assert why.explain(reader, cluster, thing)["cause"] == "unknown"
        cluster.known.apps_with_asks[thing.id] = None
        cluster.apps[thing.id].demands["1"] = Demand(1, asks={ANYWHERE: Ask(wanted, (4096, 1), True)})
        assert why.explain(reader, cluster, thing)["cause"] == cause


def test_before_a_thing_exists_the_answer_is_unknown(incident):
    answer = incident("am-limit").why("5", at="start")
    assert (answer["cause"], answer["evidence"]) == ("unknown", [])
    assert "23:47:19" in texts(answer, "hindsight")


def test_the_command_equals_the_call(incident):
    store = incident("am-limit")
    assert cli_json("why", store.path, "5", "--at", "23:51:00") == store.why("5", "23:51:00")
    screen = cli("why", store.path, "5", "--at", "23:51:00").stdout
    assert screen.startswith("application_1767483971000_0005 at 2026-01-03 23:51:00 UTC: am-limit\n")
    assert "am-limit.log.gz:448" in screen


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["application_1767483971000_0055"], "the nearest are application_1767483971000_0006"),
        (["5", "--from", "23:50"], "--from and --to are for a queue"),
        (["5", "--at", "teatime"], "cannot read the time"),
    ],
)
def test_bad_input_gets_one_line(incident, arguments, message):
    result = cli("why", incident("am-limit").path, *arguments)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert message in result.stderr
