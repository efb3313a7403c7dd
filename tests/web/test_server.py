"""What the server answers and refuses."""

import re
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from threading import Event, Semaphore

import httpx
import pytest
from serving import FIRST, SECOND, run_scenario, serving
from stores import cli
from yarn_api_client import ResourceManager
from yarn_api_client.base import Uri

import clew
from clew.web.guard import Guard
from clew.web.views import sql

ENDLESS = "with recursive n(i) as (select 1 union all select i + 1 from n) select {} from n"


def test_the_command_prints_its_address_and_stops_on_ctrl_c(small_store):
    command = [sys.executable, "-m", "clew", "serve", str(small_store), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = process.stdout.readline().strip()
            assert re.fullmatch(r"http://127\.0\.0\.1:\d+/", address)
            assert "<title>clew</title>" in httpx.get(address, trust_env=False, timeout=60).text
        finally:
            process.send_signal(signal.SIGINT)
        assert process.stderr.read() == f"Serving {small_store}, with times in UTC. Ctrl-C stops.\n"
    assert process.returncode == 0


def test_a_port_in_use_gets_one_line(small_store):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = cli("serve", small_store, "--port", port)
    assert result.exit_code == 1
    assert result.output == f"Error: port {port} is in use; choose another with --port, or 0 for any free one\n"


def test_a_bad_file_of_settings_is_refused_at_once(small_store, tmp_path):
    (tmp_path / "notes.txt").write_text("more memory")
    for name, words in {"gone.xml": "No such file", "notes.txt": "line 1: is not a setting", "": "plain file"}.items():
        result = cli("serve", small_store, "--port", 0, "--conf", tmp_path / name)
        assert (result.exit_code, words in result.output) == (1, True)


def test_what_is_no_store_is_refused_at_once(tmp_path):
    result = cli("serve", tmp_path / "missing.db", "--port", 0)
    assert result.exit_code == 1
    assert "does not exist" in result.output


@pytest.mark.parametrize(
    ("host", "status"),
    [
        *[(host, 200) for host in ("localhost", "LOCALHOST.:9000", "127.0.0.1:1", "[::1]:8188", "rm.example.com:80")],
        *[(host, 400) for host in ("other.example", "localhost.other.example", "127.0.0.1.other.example:8188")],
        *[(host, 400) for host in ("localhost@other.example", "localhost:80@other.example", "192.0.2.1", "")],
    ],
)
def test_the_host_header_is_checked_everywhere(client, host, status):
    for path in ("/", "/api/store", "/ws/v1/cluster/info"):
        assert client.get(path, headers={"Host": host}).status_code == status


def test_beyond_loopback_any_number_is_answered_but_no_new_name():
    guard = Guard(None, ["rm1"], beyond_loopback=True, store=None)
    assert [guard._knows(host) for host in ("192.0.2.1:8188", "rm1:8188", "other.example")] == [True, True, False]


def test_other_sites_may_link_but_not_read(client):
    for destination, status in [("document", 200), ("image", 403), ("empty", 403), ("iframe", 403)]:
        headers = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": destination}
        assert client.get("/", headers=headers).status_code == status


def test_a_browser_may_keep_only_the_icon(client):
    assert client.get("/page/icon.svg").headers["Cache-Control"].startswith("max-age")
    for path in ("/", "/page/main.js", "/api/store", "/ws/v1/cluster/metrics", "/page/missing.svg"):
        assert client.get(path).headers["Cache-Control"] == "no-cache", path


def test_the_page_can_load_nothing_from_elsewhere_and_writes_no_markup(client):
    policy = client.get("/").headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy and "require-trusted-types-for" in policy
    for script in files("clew.web.page").iterdir():
        if script.name.endswith(".js"):
            assert not re.search(r"innerHTML|outerHTML|insertAdjacentHTML|\.html\(|https?:", script.read_text("utf-8"))


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/api/overview?at=teatime", 400, "cannot read the time"),
        ("/api/moment?at=@99999", 400, "there is no event"),
        ("/api/diff?since=25:61", 400, "cannot read the time"),
        ("/api/details?id=application_1772442000000_0003", 404, f"the nearest are {FIRST}"),
        ("/api/history?id=%00%ff", 404, "the log has no"),
        ("/api/state_spans", 404, "the log has no"),
        ("/api/timeline?start=2&end=1", 400, "ends before it starts"),
        ("/api/timeline?start=99999999999999999999", 400, "start"),
        ("/api/search?page=-1", 400, "page"),
        ("/api/search?sort=id;drop", 400, "cannot be sorted"),
        ("/api/search?state=ASLEEP", 400, "no state"),
        ("/api/sql?q=selec 1", 400, "syntax error"),
        ("/api/sql?q=", 400, "no query"),
        ("/api/sql?q=select 1%00", 400, "null character"),
        ("/api/sql?q=select 1; select 2", 400, "one statement"),
        ("/api/sql?q=drop table apps", 400, "only reading"),
        ("/api/sql?q=attach ':memory:' as other", 400, "only reading"),
        ("/api/sql?q=select zeroblob(10000000)", 400, "too big"),
        ("/api/nothing", 404, "no view"),
        ("/page/__init__.py", 404, "nothing here"),
        ("/page/..%2Froutes.py", 404, "nothing here"),
    ],
)
def test_bad_input_gets_a_message(client, path, status, words):
    reply = client.get(path)
    assert reply.status_code == status
    assert words in reply.json()["error"]


def test_it_takes_no_changes(client):
    assert client.put(f"/ws/v1/cluster/apps/{FIRST}/state", json={"state": "KILLED"}).status_code == 405


def test_sql_is_cut_at_its_limits_and_keeps_every_digit(client):
    many = client.get("/api/sql", params={"q": ENDLESS.format("i + 9007199254740992")}).json()
    assert (len(many["rows"]), many["more"], many["rows"][0]) == (sql.SQL_ROWS, True, ["9007199254740993"])
    wide = client.get("/api/sql", params={"q": ENDLESS.format("zeroblob(100000)")}).json()
    assert wide["more"] and len(wide["rows"]) < sql.SQL_ROWS


def test_slow_queries_hold_up_nobody(client, monkeypatch):
    begun, release, real = Semaphore(0), Event(), sql.Deadline

    def held(seconds):
        begun.release()
        release.wait()
        return real(seconds)

    monkeypatch.setattr(sql, "Deadline", held)
    with ThreadPoolExecutor(3) as pool:
        slow = [pool.submit(client.get, "/api/sql?q=select 2") for _ in range(3)]
        try:
            assert all(begun.acquire(timeout=60) for _ in slow)
            monkeypatch.undo()
            others = ["/api/sql?q=select 1", "/api/overview?at=@20", "/ws/v1/cluster/metrics"]
            assert [client.get(path).status_code for path in others] == [200] * 3
        finally:
            release.set()


def test_an_endless_query_is_stopped(client, monkeypatch):
    monkeypatch.setattr(sql, "SQL_SECONDS", 0.2)
    assert "time limit of 0.2 s" in client.get("/api/sql", params={"q": ENDLESS.format("count(*)")}).json()["error"]


def test_a_store_that_goes_and_comes_back(tmp_path):
    path = run_scenario(tmp_path / "s.db")
    with serving(path) as url, httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
        path.rename(tmp_path / "away.db")
        assert client.get("/api/store").status_code == 503
        (tmp_path / "away.db").rename(path)
        assert client.get("/api/store").json()["events"] == clew.open(path).state().seq


@pytest.mark.parametrize(
    "when", ["09:00:20", "2026-03-02T10:00:20+01:00", "2026-03-02 09:00:20,000", "26/03/02 09:00:20"]
)
def test_rest_answers_for_any_spelling_of_a_moment(client, when):
    assert [app["id"] for app in client.get(f"/at/{when}/ws/v1/cluster/apps").json()["apps"]["app"]] == [FIRST]


def test_rest_passes_on_filters_and_errors(client):
    assert [app["id"] for app in client.get("/ws/v1/cluster/apps?user=bo").json()["apps"]["app"]] == [SECOND]
    assert "clusterInfo" in client.get("/at/@5/ws/v1/cluster").json()
    for path, status in [("/at/teatime/ws/v1/cluster/apps", 400), (f"/at/@5/ws/v1/cluster/apps/{SECOND}", 404)]:
        reply = client.get(path)
        assert (reply.status_code, list(reply.json())) == (status, ["RemoteException"])


def test_yarn_api_client_reads_the_past_with_only_its_address_changed(small_store, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serving(small_store, at="09:00:35") as url:
        rm = ResourceManager([url.rstrip("/")])
        assert [app["id"] for app in rm.cluster_applications().data["apps"]["app"]] == [FIRST]
        assert [node["state"] for node in rm.cluster_nodes().data["nodes"]["node"]] == ["RUNNING", "RUNNING"]
        assert rm.cluster_metrics().data["clusterMetrics"]["allocatedMB"] == 5120
        assert rm.cluster_scheduler_queue("etl")["resourcesUsed"]["memory"] == 5120


def test_yarn_api_client_is_not_left_to_take_the_end_for_the_past(url, client, monkeypatch, caplog):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    assert Uri(f"{url}at/09:00:35").to_url("/ws") == f"{url}ws"  # The reason for the refusal.
    with pytest.raises(Exception, match="No active RMs found"):
        ResourceManager([f"{url}at/09:00:35"])
    assert "clew serve DB --at WHEN" in caplog.text
    assert client.get("/at/09:00:35/cluster").headers["Location"] == "/?at=09%3A00%3A35"


def test_one_endless_call_of_a_function_is_stopped(client, monkeypatch):
    monkeypatch.setattr(sql, "SQL_SECONDS", 0.2)
    query = "SELECT instr(hex(zeroblob(2000000)), hex(zeroblob(1000000)) || '1')"
    assert "time limit of 0.2 s" in client.get("/api/sql", params={"q": query}).json()["error"]
