"""From a finding to its cause and its remedy, in Chromium."""

import gzip
import json
import re
from urllib.parse import parse_qs

import pytest
from browsing import tab, unanswered, visit
from captured_rm import rounds, write_rounds
from page_stores import capture_store
from playwright.sync_api import expect
from serving import CS, SCENARIO, run_scenario, serving
from stores import RECORDINGS

import clew
from clew.web.views import trials

pytestmark = pytest.mark.slow
ENDED_BY = {"node-lost": "node-lost", "node-unhealthy": "node-unhealthy", "preemption": "preempted"}
FAILURES = "am-failed", "am-expired", "reported-failure", "launch-failed", "rejected"
CAPTURES = ["3.3.6-capacity", "3.3.6-fair"]


def incident_file(name):
    return gzip.decompress((RECORDINGS / "incidents" / f"{name}.gz").read_bytes()).decode()


def incident_store(folder, name, since="", until=None):
    """Of the log from the first line that has `since`, up to the first that begins with `until`."""
    text = incident_file(f"{name}.log")
    start, end = text.rfind("\n", 0, text.index(since)) + 1, text.index(f"\n{until}") + 1 if until else None
    (folder / "rm.log").write_text(text[start:end])
    store = clew.open(folder / "s.db")
    store.import_logs(folder / "rm.log")
    return store


def follow_findings(page, url, store):
    """Each link of each finding must open on what the finding says. Returns the kinds."""
    findings = store.report()["findings"]
    page.goto(f"{url}?view=findings")
    expect(page.locator(".findings > li")).to_have_count(len(findings))
    links = page.locator(".findings > li").evaluate_all(
        "all => all.map(one => [...one.querySelectorAll('a.id')].map(link => [link.text, link.getAttribute('href')]))"
    )
    for finding, own in zip(findings, links, strict=True):
        assert set(finding["apps"][:12]) <= dict(own).keys()
        victims = 0
        for key, href in dict(own).items():
            visit(page, href)
            expect(page.locator("h1 .id")).to_have_text(key)
            expect(page.locator("#view")).to_have_attribute("data-at", parse_qs(href[1:])["at"][0])
            expect(page.locator("main [role=alert]")).to_have_count(0)
            expect(page.locator("main")).not_to_contain_text(re.compile("not in the cluster yet|does not show this"))
            expect_the_claim(page, finding, key)
            victims += page.locator(".victims tbody tr").count() if ":" in key else 0
        if finding["kind"] in ("node-lost", "node-unhealthy"):
            assert victims == finding["containers"]
    return {finding["kind"] for finding in findings}


def expect_the_claim(page, finding, key):
    why, cause = page.locator("section:has(> .reasons)"), page.locator("h2 .cause")
    kind, is_subject = finding["kind"], key == finding["subject"]
    if kind in ENDED_BY and (":" in key or key.startswith("container")):
        expect(cause).to_have_text(ENDED_BY[kind])
    elif kind in ENDED_BY and key in finding["apps"] and finding["containers"]:
        expect(why).to_contain_text(re.compile(f"{ENDED_BY[kind]}|UNHEALTHY|LOST"))
    elif kind in ("app-failed", "launch-failed"):
        if is_subject:
            expect(cause).to_have_text(re.compile("|".join(FAILURES)))
            expect(page.locator("h1 .state.bad")).to_be_visible()
        for status in re.findall(r"exit status -?\d+", finding["summary"]):
            expect(why).to_contain_text(status)
    elif kind in ("long-wait", "starved") and is_subject:
        # A wait that was over before the first poll shows only in its life.
        shown = page.locator("#life") if finding["causes"][0]["cause"] == "unknown" else cause
        expect(shown).to_contain_text(finding["causes"][0]["cause"])
    elif kind == "long-reservation":
        assert finding["moments"][finding["subject"]] == finding["moments"][finding["apps"][0]]
        expect(why).to_contain_text("It has reserved" if is_subject else f"reserved for {finding['subject']}")
    elif kind in ("token-expired", "invalid-ask"):
        expect(why).to_contain_text(kind)


def test_every_link_of_a_finding_opens_on_its_cause_and_victims(page, cut_url, cut_store):
    assert follow_findings(page, cut_url, cut_store) >= {*ENDED_BY, "app-failed", "long-wait", "rm-restart"}
    tab(page, "Findings")
    lost = page.locator(".findings > li", has_text="declared LOST")
    lost.locator("a.time").first.click()
    tab(page, "Cluster")
    expect(page.locator(".tile.bad")).to_contain_text("LOST")


@pytest.mark.parametrize("cut", [0, 0.2, 0.5])
@pytest.mark.parametrize("capture", CAPTURES)
def test_the_links_on_each_capture_however_it_is_cut(page, tmp_path, capture, cut):
    store = capture_store(tmp_path, capture, cut)
    with serving(store.path) as url:
        assert follow_findings(page, url, store) >= {*ENDED_BY, "app-failed"}


@pytest.mark.parametrize(
    ("capture", "first", "every"), [(CAPTURES[0], 0, 5), (CAPTURES[0], 85, 1), (CAPTURES[1], 60, 2)]
)
def test_the_links_of_what_only_polls_saw(page, tmp_path, capture, first, every):
    store = clew.open(tmp_path / "s.db")
    store.import_logs(write_rounds(tmp_path / "polls.jsonl", capture, sorted(rounds(capture))[first::every]))
    with serving(store.path) as url:
        assert follow_findings(page, url, store) >= {"node-lost", "app-failed", "long-wait", "starved", "rm-restart"}


@pytest.mark.parametrize(
    ("incident", "kind"),
    [
        ("reserved", "long-reservation"),
        ("launch-failed", "launch-failed"),
        ("rejected", "app-failed"),
        ("token-expired", "token-expired"),
        ("invalid-ask", "invalid-ask"),
    ],
)
def test_the_links_of_the_rarer_findings(page, tmp_path, incident, kind):
    store = incident_store(tmp_path, incident)
    with serving(store.path) as url:
        assert follow_findings(page, url, store) == {kind}


def test_a_reservation_that_held_up_nobody_else_opens_while_it_stands(page, tmp_path):
    beat = {"op": "node.heartbeat", "node": "h1:8041"}
    steps = [
        *SCENARIO[:2],
        {"at": 10, "op": "app.submit", "app": "big", "user": "ana", "queue": "etl"},
        {"op": "app.submit", "app": "small", "user": "bo", "queue": "adhoc", "memory_mb": 4096},
        *[beat, beat, {"op": "am.launch", "app": "big"}, {"op": "am.register", "app": "big"}],
        {"op": "node.register", "node": "h2:8041", "memory_mb": 2048, "vcores": 8},
        {"op": "am.allocate", "app": "big", "ask": [{"count": 1, "memory_mb": 4096}]},
        beat,
        {"at": 400, "op": "app.kill", "app": "big"},
    ]
    path = run_scenario(tmp_path / "s.db", steps)
    with serving(path) as url:
        assert "long-reservation" in follow_findings(page, url, clew.open(path))


def test_the_time_of_a_failed_attempt_and_then_its_link_show_the_failure(page, tmp_path):
    store = incident_store(tmp_path, "am-failed", until="2026-11-25 12:11")
    with serving(store.path) as url:
        assert follow_findings(page, url, store) == {"app-failed"}
        page.goto(f"{url}?view=findings")
        page.locator(".findings a.time").first.click()
        page.locator(".findings").get_by_role("link", name="appattempt").first.click()
        expect(page.locator("h1 .state")).to_have_text("FAILED")
        expect(page.locator("h2 .cause")).to_have_text("am-failed")


def test_a_finding_about_several_nodes_links_each(page, mishaps):
    with serving(mishaps) as url:
        assert "node-unhealthy" in follow_findings(page, url, clew.open(mishaps))
        tab(page, "Findings")
        each = page.locator(".findings li li", has_text=re.compile(r"^h\d:8041 at")).get_by_role("link")
        expect(each).to_have_text(["h2:8041", "h1:8041"])


@pytest.fixture
def patient(monkeypatch):
    """So that a search on a loaded machine ends as on any other."""
    monkeypatch.setattr(trials, "BUDGET_S", 600)
    monkeypatch.setattr(trials, "ABANDONED_S", 600)


def test_try_it_shows_the_change_that_ends_a_wait(page, tmp_path, patient):
    with serving(incident_store(tmp_path, "am-limit").path) as url:
        page.goto(f"{url}?view=findings")
        with unanswered(page, "trial"):
            page.get_by_role("link", name="Try it").first.click()
            expect(page.locator("#trial progress")).to_be_visible()
        expect(page.locator("#trial pre")).to_contain_text("maximum-am-resource-percent=", timeout=600_000)
        expect(page.locator("#trial .summary")).to_contain_text("aim met")
        expect(page.locator("#trial tr", has_text="root.stream")).to_contain_text("4 min 9 s")
        page.locator("#trial").get_by_role("button", name="Copy").click()
        expect(page.locator("#trial .copyable button")).to_have_text("Copied")
        assert page.evaluate("navigator.clipboard.readText()") == page.locator("#trial pre").inner_text()


def test_try_it_on_a_rotated_log_takes_the_servers_file_and_gives_its_diff(page, tmp_path, patient):
    store, conf = incident_store(tmp_path, "am-limit", since="NodeManager from"), tmp_path / "capacity-scheduler.xml"
    settings = json.loads(incident_file("am-limit.jsonl").partition("\n")[0])["conf"]
    lines = (f"<property><name>{name}</name><value>{value}</value></property>\n" for name, value in settings.items())
    conf.write_text(f"<configuration>\n{''.join(lines)}</configuration>\n")
    with serving(store.path) as url:
        page.goto(f"{url}?id=5&try=30")
        expect(page.locator("#trial [role=alert]")).to_contain_text("clew serve DB --conf capacity-scheduler.xml")
    with serving(store.path, conf=[conf]) as url:
        page.goto(f"{url}?id=5&try=30")
        expect(page.locator("#trial .summary")).to_contain_text("aim met", timeout=600_000)
        expect(page.locator("#trial pre")).to_contain_text(f"--- {conf}")
        expect(page.locator("#trial ins")).to_contain_text(f"<name>{CS}root.stream.maximum-am-resource-percent</name>")
