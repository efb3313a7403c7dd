"""How `clew record` finds the RM, proves who it is, and refuses a wrong one."""

import base64
import json
import socket
import ssl
from contextlib import closing

import pytest
import trustme
from captured_rm import API, play, serving_rm
from captured_rm import rounds as captured_rounds
from stores import cli, cli_json

import clew
from clew.ingest.live.addresses import address_of, addresses

CAPTURE = "3.3.6-capacity"


def one_line(result):
    assert result.exit_code == 1
    assert result.stderr.count("\n") == 1
    return result.stderr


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


def test_a_credential_in_a_reply_is_masked_before_it_is_stored(rm, store):
    reply = json.loads(captured_rounds(CAPTURE)[rm.round][API + "apps"]["body"])
    for app in reply["apps"]["app"]:
        app["name"] = "sqoop --password hunter2"
    rm.intercept = lambda request: (200, {}, json.dumps(reply)) if "/apps?" in request.path else None
    next(store.record(rm.url, once=True))
    assert {row["name"] for row in store.apps()} == {"sqoop --password ***"}
    assert store.sql("SELECT seq FROM log WHERE instr(data, 'hunter2')") == []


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
