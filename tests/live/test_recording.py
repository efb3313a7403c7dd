"""`clew record` against replies that a real RM gave."""

import base64
import json
import socket
import ssl
import subprocess
import sys
from contextlib import closing
from urllib.request import urlopen

import pytest
import trustme
from captured_rm import API, log_between, serving_rm, time_of
from captured_rm import rounds as captured_rounds
from stores import cli, cli_json

import clew
from clew.ingest.live import recording, remote_log
from clew.ingest.live.addresses import address_of, addresses
from clew.web import monitoring

CAPTURE = "3.3.6-capacity"
BACKFILL, REVENUE = "application_1798534112016_0002", "application_1798534112016_0003"


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The stand-in's clock moves only with its rounds, so nothing is gained by waiting."""
    for name in ("CLEW_PASSWORD", "HADOOP_CONF_DIR", "YARN_CONF_DIR"):
        monkeypatch.delenv(name, raising=False)
    asked = []
    monkeypatch.setattr(recording, "sleep", asked.append)
    return asked


@pytest.fixture
def rm():
    with serving_rm() as served:
        yield served


@pytest.fixture
def store(tmp_path):
    return clew.open(tmp_path / "a.db")


def play(rounds, rm, numbers):
    for rm.round in numbers:
        summary = next(rounds)
    return summary


def types(store):
    return [row["type"] for row in store.sql("SELECT type FROM events ORDER BY step")]


def one_line(result):
    assert result.exit_code == 1
    assert result.stderr.count("\n") == 1
    return result.stderr


def test_once_explains_a_wait_that_began_before_it(rm, store):
    result = cli("record", store.path, rm.url, "--once")
    assert result.exit_code == 0
    assert f"{BACKFILL} is starved at the end (user-limit)" in " ".join(result.stdout.split())
    answer = store.why(REVENUE)
    assert answer["cause"] == "am-limit"
    assert "hold 1024 MB of the 1024 MB allowed" in answer["summary"]
    assert "Queue's AM resource limit exceeded." in answer["reasons"][0]["text"]
    assert "waits for 6 more containers of 1024 MB" in store.why(BACKFILL)["summary"]
    assert {row["id"]: row["used_mb"] for row in store.queues()}["root.reports"] == 5120
    assert len(store.containers(state="RUNNING")) == 6


@pytest.mark.parametrize(("number", "app", "cause"), [(21, 3, "am-limit"), (48, 2, "queue-max"), (60, 6, "no-fit")])
def test_the_fair_scheduler_is_explained_from_the_url_alone(store, number, app, cause):
    with serving_rm("3.3.6-fair", number) as rm:
        next(store.record(rm.url, once=True))
    assert store.why(f"application_1798534810047_{app:04}")["cause"] == cause


def test_it_asks_little_and_stores_only_changes(rm, store):
    with closing(store.record(rm.url)) as rounds:
        first = play(rounds, rm, [45])
        paths = [request.path for request in rm.requests]
        rm.requests.clear()
        second = play(rounds, rm, [45])
    assert all("states=" in path and "deSelects=resourceRequests" in path for path in paths if "/apps?" in path)
    assert sorted(path[-4:] for path in paths if path[:-4].endswith("apps/application_1798534112016_")) == [
        "0002",
        "0003",
    ]
    pages = [request.path.removeprefix(API).partition("?")[0] for request in rm.requests]
    assert pages == ["info", "scheduler", "apps", "apps", "nodes"]
    assert types(store)[first["events"] :] == ["poll.began", "poll.ended"]
    assert second["polls"] == 2


@pytest.mark.slow
def test_polls_alone_serve_the_report_and_what_if(rm, store):
    with closing(store.record(rm.url)) as rounds:
        play(rounds, rm, range(9, 121, 3))
    kinds = {finding["kind"] for finding in store.report()["findings"]}
    assert kinds == {"node-lost", "node-unhealthy", "app-failed", "long-wait", "starved"}
    outages = cli_json("audit", store.path, "outages")
    assert [(row["state"], row["containers_lost"]) for row in outages] == [("LOST", 8), ("UNHEALTHY", 8)]
    assert store.why("nm2")["cause"] == "node-lost"
    assert store.why("nm2", at="08:52:20")["cause"] == "unknown"
    result = cli_json(
        "whatif", store.path, "--repeats", 1, "--set", "yarn.scheduler.capacity.root.reports.user-limit-factor=2"
    )
    assert REVENUE in json.dumps(result)
    assert store.verify()["ok"]
    assert cli("report", store.path, "--fail-on", "major").exit_code == 3
    assert cli("report", store.path, "--fail-on", "major", "--to", "08:49:05").exit_code == 0


def test_asks_do_not_wait_behind_lists_of_containers(rm, store, monkeypatch):
    monkeypatch.setattr(recording, "DETAILS_A_POLL", 1)
    with closing(store.record(rm.url)) as rounds:
        play(rounds, rm, [9, 12, 15, 21])
    assert "waits for 6 more containers of 1024 MB" in store.why(BACKFILL)["summary"]


def test_containers_that_a_lost_node_takes_along_are_subtracted_once(rm, store):
    with closing(store.record(rm.url)) as rounds:
        play(rounds, rm, [108, 112])
    used = {row["id"]: row["used_mb"] for row in store.queues()}
    assert used["root"] == used["root.adhoc"] == store.apps(state="RUNNING")[0]["allocated_mb"] == 16384


def test_the_log_is_fetched_by_ranges_across_a_rotation(rm, store):
    times = [time_of(CAPTURE, number) for number in (0, 21, 24, 27, 30)]
    with closing(store.record(rm.url)) as rounds:
        rm.logs = {"rm.log": log_between(CAPTURE, *times[:2]), "nm1.log": "2026-12-29 08:49:00,000 INFO a.B: c\n"}
        play(rounds, rm, [21])
        rm.logs = {
            "rm.log.2": log_between(CAPTURE, times[0], times[2]),
            "rm.log.1": log_between(CAPTURE, *times[2:4]),
            "rm.log": log_between(CAPTURE, *times[3:]),
        }
        play(rounds, rm, [30, 30, 30])
    whole = store.path.with_name("rm.log")
    whole.write_text(log_between(CAPTURE, times[0], times[4]))
    assert store.import_logs(whole)["new_events"] == 0
    assert store.sql("SELECT * FROM findings") == []
    assert store.verify()["ok"]


def test_a_fetched_log_goes_on_after_a_stop_with_its_line_numbers(rm, store, monkeypatch):
    monkeypatch.setattr(remote_log, "PIECE_BYTES", 20_000)
    # The first piece ends just nine hours before this, which must not pass for the offset of a zone.
    monkeypatch.setattr("clew.ingest.following.daylight_saving.time", lambda: 1_798_526_918 + 9 * 3600)
    log = log_between(CAPTURE, time_of(CAPTURE, 0), time_of(CAPTURE, 54))
    older = log_between(CAPTURE, "0", time_of(CAPTURE, 0)).replace("2026-12-29 08:", "2026-12-29 06:")
    whole = "".join(line for line in older.splitlines(keepends=True) if " ipc." in line or ".ipc." in line) * 20 + log
    for rm.round, end in ((21, whole.index("\n2026-12-29 08:49:2") + 1), (54, len(whole))):
        rm.logs = {"hadoop-yarn-resourcemanager-rm.log": whole[:end]}
        next(store.record(rm.url, once=True))
    cited = [one for one in store.why(BACKFILL)["evidence"] if one["line"]]
    assert cited
    assert all(whole.split("\n")[one["line"] - 1] == one["text"].partition("\n")[0] for one in cited)
    assert store.sql("SELECT count(*) AS n FROM events WHERE type = 'app.submitted'") == [{"n": 5}]


def test_lines_that_were_rotated_away_unread_are_a_gap(rm, store):
    with closing(store.record(rm.url)) as rounds:
        for first, last in ((0, 21), (30, 45)):
            rm.logs = {"rm.log": log_between(CAPTURE, time_of(CAPTURE, first), time_of(CAPTURE, last))}
            summary = play(rounds, rm, [last])
    assert "rotated away before it was read" in " ".join(summary["warnings"])


def test_a_followed_file_gives_exact_times_and_another_import_is_taken_in(rm, store, tmp_path):
    times = [time_of(CAPTURE, number) for number in (0, 21, 27, 54)]
    live, older = tmp_path / "rm.log", tmp_path / "older.txt"
    live.write_text(log_between(CAPTURE, *times[1:3]))
    older.write_text(log_between(CAPTURE, *times[:2]))
    with closing(store.record(rm.url, logs=[live])) as rounds:
        play(rounds, rm, [27])
        assert store.import_logs(older)["new_events"] > 0
        with live.open("a") as file:
            file.write(log_between(CAPTURE, *times[2:]))
        play(rounds, rm, [54])
    assert not any("/logs" in request.path for request in rm.requests)
    assert [row["killed_by"] for row in store.apps() if row["id"] == BACKFILL] == ["carlos"]
    assert store.why(REVENUE, at="08:49:26")["cause"] == "am-limit"
    assert store.verify()["ok"]


def test_settings_given_during_a_recording_are_taken_in(rm, store, tmp_path):
    name = "yarn.scheduler.capacity.node-locality-delay"
    (tmp_path / "more.properties").write_text(f"{name}=7\n")
    with closing(store.record(rm.url)) as rounds:
        play(rounds, rm, [21])
        store.import_logs(conf=[tmp_path / "more.properties"])
        assert play(rounds, rm, [24, 27])["polls"] == 3
    assert store.sql(f"SELECT value FROM settings WHERE name = '{name}'") == [{"value": "7"}]
    assert store.why(REVENUE)["cause"] == "am-limit"
    assert store.verify()["ok"]


def test_health_follows_the_last_poll(rm, store):
    with closing(store.record(rm.url)) as rounds:
        play(rounds, rm, [21])
        assert monitoring.health(store.path)[0] == 200
        rm.standby = True
        play(rounds, rm, [24])
        status, body = monitoring.health(store.path)
    assert (status, "is on standby" in body["problem"]) == (503, True)


def test_it_follows_a_failover_and_no_redirect(rm, store):
    with serving_rm() as other, closing(store.record(other.url, rm.url)) as rounds:
        other.standby = True
        assert play(rounds, rm, [21])["rm"] == rm.url
        rm.standby = True
        assert "is on standby" in play(rounds, rm, [24])["problem"]
        other.standby, other.round = False, 27
        summary = next(rounds)
    assert (summary["rm"], summary["problem"]) == (other.url, None)


@pytest.mark.parametrize(
    "answer",
    [(503, {}, ""), (200, {}, '{"nodes":{"node":[{"id":'), (200, {"Content-Length": 999}, "{"), (200, {}, "{}")],
)
def test_a_failed_poll_leaves_its_time_unknown(rm, store, answer):
    with closing(store.record(rm.url)) as rounds:
        play(rounds, rm, [21])
        rm.intercept = lambda request: answer if request.path.endswith("nodes") else None
        assert play(rounds, rm, [24, 27])["problem"]
        rm.intercept = lambda request: None
        assert play(rounds, rm, [30])["problem"] is None
    assert types(store).count("poll.failed") == 1
    for at, used_mb in ((time_of(CAPTURE, 27), None), (None, 5120)):
        assert {row["id"]: row["used_mb"] for row in store.queues(at=at)}["root.reports"] == used_mb
    assert "rm-unreachable" in [finding["kind"] for finding in store.report()["findings"]]


def test_applications_that_the_rm_leaves_out_still_count_in_their_queue(rm, store):
    rm.intercept = lambda request: (200, {}, '{"apps":null}') if "/apps?" in request.path else None
    next(store.record(rm.url, once=True))
    reports = next(row for row in store.queues() if row["id"] == "root.reports")
    assert (reports["used_mb"], reports["pending_mb"], reports["pending_apps"]) == (5120, 7168, 1)


def test_it_backs_off_from_a_struggling_rm(rm, store, pauses):
    with closing(store.record(rm.url)) as rounds:
        play(rounds, rm, [21])
        rm.intercept = lambda request: (503, {}, "")
        play(rounds, rm, [24] * 5)
    assert [round(pause / 10) * 10 for pause in pauses] == [10, 20, 40, 80, 80]


def test_a_stop_of_the_recorder_is_unknown_time(rm, store):
    for rm.round in (21, 90):
        with closing(store.record(rm.url)) as rounds:
            next(rounds)
    assert {row["used_mb"] for row in store.queues(at=time_of(CAPTURE, 60))} == {None}
    assert [row["state"] for row in store.apps() if row["id"] == BACKFILL] == ["KILLED"]


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ((404, {}, ""), "has no ResourceManager API (404); give the address"),
        ((200, {"Content-Type": "text/html"}, '<form><input type="password">'), "a login page; use the gateway's API"),
        ((302, {"Location": "https://sso.example/login?token=abc"}, ""), "redirects to https://sso.example/login; if"),
        ((401, {"WWW-Authenticate": "Basic"}, ""), "wants a password (401); give --user"),
        ((401, {"WWW-Authenticate": "PseudoAuth"}, ""), "no anonymous user (401); give --user NAME"),
        ((403, {}, ""), "forbids this user (403)"),
        ((200, {}, '{"beans": []}'), "not as a ResourceManager"),
    ],
)
def test_a_wrong_address_gets_one_line_and_no_store(rm, store, answer, words):
    rm.intercept = lambda request: answer
    assert words in one_line(cli("record", store.path, rm.url))
    assert not store.path.exists()


def test_once_says_that_the_rm_is_down(store):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        result = cli("record", store.path, f"127.0.0.1:{unused.getsockname()[1]}", "--once")
    assert "cannot be reached (Connection refused); check that the RM is up" in one_line(result)


def test_https_needs_the_ca(store, tmp_path):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with serving_rm(tls=tls) as rm:
        assert "--ca-file" in one_line(cli("record", store.path, rm.url, "--once"))
        assert cli_json("record", store.path, rm.url, "--once", "--ca-file", tmp_path / "ca.pem")["polls"] == 1


def test_a_password_goes_to_the_gateway_and_nowhere_else(rm, store, monkeypatch):
    secret, prefix = "correct-horse", "/gateway/prod/resourcemanager"

    def gateway(request):
        if request.headers["Authorization"] != f"Basic {base64.b64encode(f'ana:{secret}'.encode()).decode()}":
            return 401, {"WWW-Authenticate": "Basic"}, ""
        request.path = request.path.replace(f"{prefix}/v1", "/ws/v1")
        return None

    rm.intercept = gateway
    arguments = "record", store.path, f"{rm.url}{prefix}", "--once", "--user", "ana"
    monkeypatch.setenv("CLEW_PASSWORD", "wrong")
    assert "refused the password" in one_line(cli(*arguments))
    monkeypatch.setenv("CLEW_PASSWORD", secret)
    assert cli_json(*arguments)["polls"] == 1
    assert secret.encode() not in store.path.read_bytes()
    refusal = one_line(cli("record", store.path, rm.url.replace("//", f"//ana:{secret}@")))
    assert "process list" in refusal
    assert secret not in refusal


def test_a_user_is_named_in_each_request(rm, store):
    cli_json("record", store.path, f"{rm.url}/cluster/apps?user.name=ana", "--once")
    assert all("user.name=ana" in request.path for request in rm.requests)


def test_only_settings_that_clew_reads_are_kept(rm, store):
    given = {"fs.s3a.secret.key": "hunter2", "yarn.scheduler.minimum-allocation-mb": "64"}
    conf = json.dumps({"properties": [{"key": name, "value": value} for name, value in given.items()]})
    rm.intercept = lambda request: (200, {}, conf) if request.path.startswith("/conf") else None
    next(store.record(rm.url, once=True))
    settings = {row["name"]: row["value"] for row in store.sql("SELECT * FROM settings")}
    assert {name: settings.get(name) for name in given} == given | {"fs.s3a.secret.key": None}


@pytest.mark.parametrize(
    ("given", "api"),
    [
        ("rm", "http://rm:8088/ws/v1/cluster"),
        ("https://rm:8090/cluster/scheduler", "https://rm:8090/ws/v1/cluster"),
        ("http://rm:8088/ws/v1/cluster/apps/", "http://rm:8088/ws/v1/cluster"),
        ("https://gw/proxy/yarn/", "https://gw/proxy/yarn/ws/v1/cluster"),
        ("https://gw/gateway/a/resourcemanager/v1/cluster", "https://gw/gateway/a/resourcemanager/v1/cluster"),
    ],
)
def test_any_page_of_the_rm_is_its_address(given, api):
    assert address_of(given).api == api


def test_the_addresses_come_from_yarn_site(tmp_path, monkeypatch):
    site = {"ha.enabled": "true", "ha.rm-ids": "a, b", "hostname.a": "one", "hostname.b": "two"}
    site["webapp.https.address.b"] = "${yarn.resourcemanager.hostname.b}:9090"
    named = {f"yarn.resourcemanager.{name}": value for name, value in site.items()} | {"yarn.http.policy": "HTTPS_ONLY"}
    rows = "".join(f"<property><name>{name}</name><value>{value}</value></property>" for name, value in named.items())
    (tmp_path / "yarn-site.xml").write_text(f"<configuration>{rows}</configuration>")
    monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path))
    assert list(map(str, addresses([]))) == ["https://one:8090", "https://two:9090"]


@pytest.mark.parametrize("captures", [("3.3.6-fair", CAPTURE), (CAPTURE, "3.3.6-fair")], ids=["older", "newer"])
def test_another_cluster_behind_the_url_is_refused(rm, store, captures):
    rm.capture, other = captures
    nodes = captured_rounds(other)[21][API + "nodes"]["body"].replace('"nm', '"dn' if other != CAPTURE else '"nm')
    with closing(store.record(rm.url)) as rounds:
        play(rounds, rm, [21, 24])
        digest, rm.capture = store.verify()["digest"], other
        rm.intercept = lambda request: (200, {}, nodes) if request.path.endswith("nodes") else None
        with pytest.raises(clew.ClewError, match="cluster"):
            play(rounds, rm, [21])
    assert store.verify()["digest"] == digest


@pytest.mark.parametrize("ids", [(1798500000000, 1798520000000), (1798520000000, 1798500000000)])
def test_so_is_one_with_the_same_nodes_whose_rm_was_active_at_the_same_time(rm, store, ids):
    infos = (json.dumps({"clusterInfo": {"id": one}}) for one in ids)
    rm.intercept = lambda request: request.path == API + "info" and (200, {}, next(infos))
    next(store.record(rm.url, once=True))
    with pytest.raises(clew.ClewError, match="two clusters"):
        next(store.record(rm.url, once=True))


def test_pruning_keeps_the_recent_past_as_it_was(rm, store, tmp_path):
    kept, log = clew.open(tmp_path / "kept.db"), tmp_path / "rm.log"
    for one, keep_s in ((store, None), (kept, 60)):
        log.write_text("")
        with closing(one.record(rm.url, logs=[log], keep_s=keep_s)) as rounds:
            for number in range(21, 61, 6):
                with log.open("a") as file:
                    file.write(log_between(CAPTURE, time_of(CAPTURE, number - 6), time_of(CAPTURE, number)))
                play(rounds, rm, [number])
    assert types(kept)[0] == "history.pruned"
    assert types(kept).count("history.pruned") == 1
    verified = kept.verify()
    assert verified["ok"]
    assert "pruned" in verified["notes"][0]
    for at in (time_of(CAPTURE, 47), None):
        assert kept.queues(at=at) == store.queues(at=at)
        assert kept.nodes(at=at) == store.nodes(at=at)
    assert kept.why(BACKFILL, at=time_of(CAPTURE, 47))["cause"] == "user-limit"
    assert kept.import_logs(log)["new_events"] == 0


@pytest.mark.parametrize("stop", ["terminate", "kill"])
def test_it_serves_metrics_and_goes_on_after_a_signal(rm, store, stop):
    command = [sys.executable, "-m", "clew", "record", store.path, rm.url, "--every", "0.05", "--serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            with urlopen(f"{url}metrics") as reply:
                metrics = reply.read().decode()
        finally:
            getattr(process, stop)()
            process.communicate()
    assert process.returncode == (0 if stop == "terminate" else -9)
    assert "clew_recorder_lag_seconds " in metrics
    assert 'clew_waiting_applications{cause="am-limit",queue="root.reports"} 1.0' in metrics
    rm.round = 24
    assert cli_json("record", store.path, rm.url, "--once")["polls"] == 1
    assert store.verify()["ok"]
