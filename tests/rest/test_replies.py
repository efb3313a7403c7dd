import json
from functools import cache
from urllib.parse import parse_qs

import pytest
from folding import read_gzip
from rest_replies import compare, reply_of
from stores import RECORDINGS

import clew
from clew.core.state.entities import ANYWHERE, Ask, Demand
from clew.replay.opening import reading
from clew.replay.when import resolve
from clew.web.rest.apps import app_reply
from clew.web.rest.cluster_view import ClusterView

MOMENT = "2026-04-18T11:59:51.815Z"
FAMILIES = ["queues", "admin", "faults", "partitions", "resizing", "restart"]


def replies_of(name):
    return json.loads(read_gzip(RECORDINGS / f"rest/{name}.json.gz"))["replies"]


@pytest.fixture(scope="module")
def store_of(tmp_path_factory):
    @cache
    def made(source, family):
        store = clew.open(tmp_path_factory.mktemp(source) / f"{family}.db")
        stem = RECORDINGS / f"workloads/{family}/{family}-1"
        store.run(f"{stem}.jsonl.gz") if source == "run" else store.import_logs(f"{stem}.log.gz")
        return store

    return made


@pytest.fixture
def get(store_of):
    def reply(url, source="run", at=MOMENT):
        path, _, query = url.partition("?")
        return reply_of(store_of(source, "queues"), path, parse_qs(query), at)

    return reply


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("source", "family"),
    [("run", name) for name in FAMILIES] + [("log", name) for name in ("queues", "restart", "fair")],
)
def test_every_field_that_is_served_equals_hadoops(store_of, source, family):
    replies = replies_of(f"{family}-1")
    pairs = list(compare(store_of(source, family), RECORDINGS / f"workloads/{family}/{family}-1.jsonl.gz", replies))
    assert [pair for pair in pairs if pair[2] != pair[3]] == []
    served = {way[-1] for _, way, _, _ in pairs}
    assert served >= {"state", "finalStatus", "allocatedMB", "elapsedTime", "availMemoryMB", "appsRunning", "queueName"}


def test_custom_resources_equal_hadoops(tmp_path):
    store, scenario = clew.open(tmp_path / "run.db"), RECORDINGS / "settings/gpus-absolute.jsonl.gz"
    store.run(scenario)
    # clew lists asks in another order, and does not put a refused ask in the diagnostics.
    pairs = [
        pair
        for pair in compare(store, scenario, replies_of("gpus-absolute"))
        if not {"resourceRequests", "diagnostics"} & set(pair[1])
    ]
    assert [pair for pair in pairs if pair[2] != pair[3]] == []
    assert {"fpga", "yarn.io/gpu"} < {ours for _, way, ours, _ in pairs if way[-1] == "name"}


def test_a_fair_schedulers_shares_and_limits_equal_hadoops(tmp_path):
    scenario, store = RECORDINGS / "fair/fair-queues-1.jsonl.gz", clew.open(tmp_path / "run.db")
    store.run(scenario)
    pairs = list(compare(store, scenario, replies_of("fair-queues-1")))
    assert [pair for pair in pairs if pair[2] != pair[3]] == []
    served = {step for _, way, _, _ in pairs for step in way}
    assert served >= {"fairResources", "steadyFairResources", "demandResources", "maxResources", "numPendingApps"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "ending"),
    [
        pytest.param("restart-9106", "/state", id="an application is FINISHING"),
        pytest.param("restart-9106", "/nodes", id="nodes of one hash bucket rejoin in another order"),
        pytest.param("attributes", "/nodes", id="attributes have come and gone"),
        pytest.param("partitions-9204", "/scheduler", id="a parent queue has not yet used its partition"),
    ],
)
def test_rarer_moments_equal_hadoops(tmp_path, name, ending):
    scenario, store = RECORDINGS / f"rest/{name}.jsonl.gz", clew.open(tmp_path / "run.db")
    store.run(scenario)
    pairs = list(compare(store, scenario, [reply for reply in replies_of(name) if reply["path"].endswith(ending)]))
    assert pairs
    assert [pair for pair in pairs if pair[2] != pair[3]] == []


def test_what_a_log_does_not_show_is_left_out(get):
    assert "pendingMB" in get("metrics")[1]["clusterMetrics"]
    assert "pendingMB" not in get("metrics", "log")[1]["clusterMetrics"]
    assert get("apps?applicationTags=nightly", "log")[0] == 400


@pytest.mark.parametrize(
    ("query", "passes"),
    [
        ("states=running,Accepted", lambda app: app["state"] != "FINISHED"),
        ("state=FINISHED&finalStatus=FAILED", lambda app: app["finalStatus"] == "FAILED"),
        ("queue=ml-day", lambda app: app["queue"] == "root.ml.ml-day"),
        ("queue=root.ml", lambda app: app["queue"].startswith("root.ml.") and app["state"] != "FINISHED"),
        ("applicationTypes=tez,spark", lambda app: app["applicationType"] != "MAPREDUCE"),
        ("name=job2", lambda app: app["name"] == "job2"),
        ("startedTimeBegin=1776513514869", lambda app: app["startedTime"] >= 1776513514869),
        ("finishedTimeBegin=1&finishedTimeEnd=1776513559431", lambda app: 0 < app["finishedTime"] <= 1776513559431),
    ],
)
def test_filters(get, query, passes):
    everything = get("apps")[1]["apps"]["app"]
    expected = [app for app in everything if passes(app)]
    assert 0 < len(expected) < len(everything)
    assert get(f"apps?{query}") == (200, {"apps": {"app": expected}})


def test_asks_are_served_whoever_supplied_them(store_of):
    with reading(store_of("log", "queues").path) as reader:
        view = ClusterView(reader, resolve(reader, MOMENT))
        app = next(app for app in view.cluster.apps.values() if app.state == "RUNNING")
        app.demands["3"] = Demand(3, asks={ANYWHERE: Ask(5, (1024, 1), True)})
        assert "resourceRequests" not in app_reply(view, app.id, {})["app"]
        view.cluster.known.apps_with_asks[app.id] = None
        (request,) = app_reply(view, app.id, {})["app"]["resourceRequests"]
    assert (request["priority"], request["numContainers"], request["capability"]["memory"]) == (3, 5, 1024)


def test_limit_and_deselection(get):
    assert get("apps?limit=2")[1]["apps"]["app"] == get("apps")[1]["apps"]["app"][:2]
    assert any("resourceRequests" in app for app in get("apps")[1]["apps"]["app"])
    assert not any("resourceRequests" in app for app in get("apps?deSelects=resourceRequests")[1]["apps"]["app"])
    assert get("nodes?states=LOST,shutdown") == (200, {"nodes": {}})


@pytest.mark.parametrize(
    ("url", "status", "exception", "message"),
    [
        ("apps/application_1_1", 404, "NotFound", "app with id: application_1_1 not found"),
        ("apps/foo", 400, "BadRequest", "Invalid ApplicationId prefix: foo. The valid ApplicationId should start"),
        ("apps/application_1_x/state", 400, "BadRequest", "Invalid ApplicationId: application_1_x"),
        ("nodes/foo", 400, "IllegalArgument", "Invalid NodeId [foo]. Expected host:port"),
        ("nodes/foo:1", 404, "NotFound", "nodeId, foo:1, is not found"),
        ("nodes/foo:x", 400, "IllegalArgument", 'For input string: "x"'),
        (
            "nodes?states=foo",
            400,
            "IllegalArgument",
            "No enum constant org.apache.hadoop.yarn.api.records.NodeState.FOO",
        ),
        ("apps?states=foo", 400, "BadRequest", "Invalid application-state foo specified. It should be one of [NEW, "),
        ("apps?finalStatus=foo", 400, "IllegalArgument", "No enum constant"),
        ("apps?limit=0", 400, "BadRequest", "limit value must be greater then 0"),
        ("apps?limit=x", 400, "BadRequest", "limit value must be a number!"),
        ("apps?queue=nope", 400, "BadRequest", "Unknown queue: nope"),
        ("apps?deSelects=x", 400, "BadRequest", "Invalid deSelects string x specified."),
        (
            "apps?startedTimeBegin=5&startedTimeEnd=2",
            400,
            "BadRequest",
            "startedTimeEnd must be greater than startTime",
        ),
        ("reservation/list", 404, "NotFound", "clew does not serve reservation/list"),
    ],
)
def test_errors_are_hadoops(get, url, status, exception, message):
    code, body = get(url)
    assert (code, body["RemoteException"]["exception"]) == (status, f"{exception}Exception")
    assert body["RemoteException"]["message"].startswith(message)


def test_a_bad_moment_is_a_bad_request(get):
    code, body = get("info", at="soon")
    assert (code, "cannot read the time" in body["RemoteException"]["message"]) == (400, True)


@pytest.mark.parametrize("source", ["run", "log"])
def test_before_the_start_there_is_nothing(get, source):
    assert get("apps", source, "2020-01-01") == (200, {"apps": {}})
    assert get("nodes", source, "2020-01-01") == (200, {"nodes": {}})
    assert get("metrics", source, "2020-01-01")[0] == get("scheduler", source, "2020-01-01")[0] == 200
