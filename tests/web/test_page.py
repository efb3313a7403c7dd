"""The page, driven in Chromium."""

import re
import time

import pytest
from browsing import tab, unanswered, visit
from logs import wait_until
from page_stores import SLOW_NIGHT, THIRD
from playwright.sync_api import expect
from serving import FIRST, HTML_NAME, HTML_REPORT, SCENARIO, SECOND, run_scenario, serving
from stores import APP, START_MS, busy_cluster, record

LEFT_MARGIN, RIGHT_MARGIN = 62, 10
pytestmark = pytest.mark.slow
FAIR = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler"


def point_at(page, second):
    box = page.get_by_role("slider").bounding_box()
    width = box["width"] - LEFT_MARGIN - RIGHT_MARGIN
    page.mouse.move(box["x"] + LEFT_MARGIN + width * second / 100, box["y"] + 30)


def used_by(page, queue):
    return page.locator("#queues tr", has=page.get_by_role("link", name=queue, exact=True)).locator("td.number").first


def test_dragging_the_slider_moves_everything(page, url):
    page.goto(url)
    expect(page.locator("#nodes")).to_contain_text("UNHEALTHY")
    point_at(page, 20.5)
    page.mouse.down()
    expect(page.locator("#when")).to_have_value(re.compile(r"2026-03-02 09:00:20\.\d{3}"))
    expect(used_by(page, "etl")).to_have_text("1 GB")
    expect(page.locator("#waiting")).not_to_contain_text(SECOND)
    point_at(page, 60.5)
    page.mouse.up()
    expect(used_by(page, "etl")).to_have_text("5 GB")
    expect(page.locator("#waiting li", has_text=SECOND)).to_contain_text("am-limit")
    expect(page.locator("#nodes")).not_to_contain_text("UNHEALTHY")
    expect(page).to_have_url(re.compile(r"\?at=2026-03-02T09:01:00\.\d{3}Z$"))


def test_keys_step_zoom_play_and_find(page, url):
    page.goto(f"{url}?at=@10")
    expect(page.locator("#position")).to_contain_text("event 10 of")
    for key in ["ArrowRight"] * 3 + ["ArrowLeft"]:
        page.keyboard.press(key)
    expect(page).to_have_url(f"{url}?at=@12")
    expect(page.locator("#marks a").first).to_have_attribute("title", re.compile("h2:8041"))
    page.keyboard.press("End")
    expect(page.locator("#when")).to_have_value("2026-03-02 09:01:40.000")
    page.keyboard.press("p")
    expect(page.locator("#when")).to_have_value("2026-03-02 09:01:20.000")
    page.keyboard.press("+")
    expect(page).to_have_url(re.compile("zoom=2026-03-02T09:00:40.000Z,2026-03-02T09:01:30.000Z"))
    page.locator("#speed").select_option("60")
    page.get_by_role("slider").press("Space")
    expect(page.locator("#position")).to_contain_text("end of log")
    expect(page.locator("#play")).to_have_text("Play")


def test_a_link_holds_the_moment_and_the_selection(page, url):
    page.goto(f"{url}?at=09:00:50")
    page.locator("#waiting").get_by_role("link", name=SECOND).first.click()
    link = f"{url}?at=2026-03-02T09:00:50.000Z&id={SECOND}"
    expect(page).to_have_url(link)
    page.go_back()
    expect(page.locator("#waiting")).to_be_visible()
    page.goto(link)
    expect(page.locator("#when")).to_have_value("2026-03-02 09:00:50.000")
    expect(page.locator("h1")).to_have_text(f"application{SECOND}ACCEPTED")
    expect(page.locator("h2 .cause")).to_have_text("am-limit")
    expect(page.locator(".segment.waiting").first).to_have_attribute("title", re.compile("ACCEPTED from 09:00:40"))
    expect(page.locator(".history li").first).to_contain_text("small.jsonl:11")


def test_html_in_a_name_or_a_report_stays_text(page, url):
    def shows_as_text(text):
        expect(page.locator("main")).to_contain_text(text)
        assert page.locator("body img, body script, b:text-is('Größe')").count() == 0
        assert page.title().endswith("clew")

    page.goto(url)
    shows_as_text(HTML_NAME)
    shows_as_text(HTML_REPORT)
    page.locator("#search").fill("<B>GRÖßE")
    expect(page.locator(".choices")).to_contain_text("All 1")
    shows_as_text(HTML_NAME)
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_contain_text(FIRST)
    shows_as_text(HTML_NAME)
    for view, text in [("Findings", HTML_REPORT), ("Difference", HTML_NAME)]:
        page.get_by_role("navigation").get_by_role("link", name=view).click()
        expect(page).to_have_title(f"{view} · small.db · clew")
        shows_as_text(text)


def test_sql_runs_as_of_the_moment_and_errors_show_in_place(page, url):
    page.goto(f"{url}?view=sql&at=2026-03-02T09:00:20Z")
    page.get_by_role("textbox", name="SQL").fill("select name, null from apps")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#result td")).to_have_text([HTML_NAME, "?"])
    page.get_by_role("button", name="End of the log").click()
    expect(page.locator("#result tbody tr")).to_have_count(2)
    page.get_by_role("textbox", name="SQL").fill("delete from apps")
    page.get_by_role("button", name="Run").click()
    expect(page.locator("#result")).to_have_text("SQL: only reading is allowed")
    page.locator("#when").fill("teatime")
    page.keyboard.press("Enter")
    expect(page.locator("#event")).to_contain_text("cannot read the time 'teatime'")
    page.goto(f"{url}?id=h3:8041")
    page.get_by_role("alert").get_by_role("link", name="h2:8041").click()
    expect(page.locator("h1")).to_have_text("nodeh2:8041UNHEALTHY")


def test_it_follows_a_store_from_empty_to_a_heat_map(page, tmp_path):
    path = tmp_path / "growing.db"
    path.touch()
    nodes = [{"at": 101, "op": "node.register", "node": f"n{number}:8041"} for number in range(100)]
    with serving(path) as url:
        page.goto(url)
        expect(page.locator("h1")).to_have_text("This store holds no events yet")
        run_scenario(path)
        expect(page.locator(".tile")).to_have_count(2)
        run_scenario(path, SCENARIO + nodes)
        expect(page.locator("#when")).to_have_value("2026-03-02 09:01:41.000")
        expect(page.get_by_role("application")).to_be_visible()
        for key in ["ArrowRight"] * 2:
            page.get_by_role("application").press(key)
        expect(page.locator(".heat .detail")).to_contain_text("h2:8041UNHEALTHY")
        page.keyboard.press("Enter")
        expect(page.locator("h1")).to_contain_text("h2:8041")


def test_a_log_that_starts_in_mid_life_shows_unknowns_in_its_own_zone(page, tmp_path):
    record(tmp_path / "mid.db", busy_cluster(3)[4:], zone="America/New_York")
    with serving(tmp_path / "mid.db") as url:
        page.goto(f"{url}?at=04:00:05")
        expect(page.locator("#when")).to_have_value("2026-03-02 04:00:05.000")
        expect(page).to_have_url(f"{url}?at=2026-03-02T09:00:05.000Z")
        expect(used_by(page, "etl")).to_have_text("?")
        expect(page.locator(".tile")).to_contain_text("? of ?")
        expect(page.locator("#legend")).to_contain_text("unknown")
        page.goto(f"{url}?id={APP}")
        expect(page.locator(".facts div", has_text="Pending")).to_have_text("Pending?")


def test_the_difference_counts_and_lists_each_tables_changes(page, url):
    page.goto(f"{url}?view=diff&since=09:00:20&at=09:00:35")
    containers = page.locator("section.panel", has=page.locator("h2", has_text="containers"))
    expect(containers.locator("h2")).to_contain_text("2 added")
    expect(containers.locator("tbody tr")).to_have_count(2)


def test_a_cut_log_shows_failures_and_unknowns_as_such_and_fits_any_width(page, cut_url, cut_store):
    (killed,) = cut_store.sql("select min(am_container) as id from attempts where exit_status = -104")
    page.goto(f"{cut_url}?id={killed['id']}")
    expect(page.locator("h1 .state.bad")).to_have_text("COMPLETED, failed")
    visit(page, "?view=search&state=RUNNING&at=start")
    expect(page.locator(".choices [aria-current]")).to_have_text("RUNNING ?")
    expect(page.locator(".nothing")).to_contain_text("it does not show them all")
    expect(page.locator("main")).not_to_contain_text("There are none")
    visit(page, "?id=nm2&at=start")
    expect(page.locator(".lane.tall i.hatched").first).to_be_visible()
    expect(page.locator(".history li").first).to_be_visible()
    visit(page, "?id=backfill&at=start")
    expect(page.locator("main")).to_contain_text("does not show this application by this moment, though it may be")
    visit(page, "?id=nm2&at=08:52:36&zoom=2026-12-29T08:52:35Z,2026-12-29T08:52:37Z")
    expect(page.locator(".segment.bad")).to_have_attribute("title", re.compile("^LOST from"))
    expect(page.locator("#marks .lasting")).to_have_attribute("title", re.compile("UNHEALTHY"))

    spare = "all => Math.max(...all.map(one => one.scrollWidth - one.clientWidth))"
    visit(page, "?at=08:51:50")
    expect(page.locator("#work td.number")).to_have_count(2)
    expect(page.locator(".headline .line")).to_be_visible()
    assert page.locator("#work .scroll, #queues .scroll").evaluate_all(spare) == 0
    page.set_viewport_size({"width": 360, "height": 800})
    assert page.locator("html, .headline .line, .scroll, .waits .line").evaluate_all(spare) == 0
    visit(page, "?id=6")
    expect(page.locator(".history li").first).to_be_visible()
    expect(page.locator("#life .segment").first).to_be_visible()
    expect(page.locator(".bars .segment").first).to_be_visible()
    assert page.locator("html").evaluate_all(spare) == 0


def test_what_was_chosen_or_typed_outlasts_back_and_other_tabs(page, url):
    page.goto(url)
    page.get_by_label("Measure").select_option("vcores")
    page.get_by_label("Group nodes by").select_option("state")
    page.get_by_label("Children of root").click()
    page.locator(".totals").get_by_role("link", name="UNHEALTHY").click()
    expect(page.locator(".tile")).to_have_count(1)
    page.locator(".tile a").click()
    page.go_back()
    expect(page.locator("#nodes")).to_contain_text(re.compile("UNHEALTHY · 1 node.*of 8 vcores"))
    expect(page.locator("#queues tbody tr")).to_have_count(1)
    page.reload()
    expect(page.locator("#nodes")).to_contain_text(re.compile("UNHEALTHY · 1 node.*of 8 vcores"))
    expect(page.locator("#queues tbody tr")).to_have_count(1)

    visit(page, "?view=diff&since=09:00:20")
    expect(page.get_by_label("Earlier moment")).to_have_value("2026-03-02 09:00:20.000")
    visit(page, "?view=sql&q=select 41")
    expect(page.locator("#result td")).to_have_text("41")
    page.get_by_role("textbox", name="SQL").fill("select 42")
    expect(page.get_by_text("Not run yet")).to_be_visible()
    tab(page, "Difference")
    expect(page.get_by_label("Earlier moment")).to_have_value("2026-03-02 09:00:20.000")
    tab(page, "SQL")
    expect(page.get_by_role("textbox", name="SQL")).to_have_value("select 42")
    with unanswered(page, "sql"):
        visit(page, "?view=sql&q=select 43")
        expect(page.get_by_role("textbox", name="SQL")).to_have_value("select 43")
        expect(page.locator("#result td")).to_have_count(0)
    expect(page.locator("#result td")).to_have_text("43")

    visit(page, "?view=search&state=ACCEPTED")
    page.locator("#search").fill("etl")
    expect(page.locator(".choices [aria-current]")).to_have_text("ACCEPTED 1")
    page.locator("#speed").select_option("1")
    visit(page, "?view=search&at=2026-03-02T09:00:50Z")
    page.locator("#play").click()
    page.locator("a.time", has_text="09:00:10").click()
    expect(page.locator("#play")).to_have_text("Play")
    expect(page.locator("#when")).to_have_value("2026-03-02 09:00:10.000")
    page.locator("#play").click()
    page.go_back()
    expect(page.locator("#play")).to_have_text("Play")
    expect(page.locator("#when")).to_have_value(re.compile("09:00:5|09:01"))


def test_history_marks_no_event_on_a_page_before_the_moment(page, cut_url):
    page.goto(f"{cut_url}?id=6&all=1")
    expect(page.locator(".history [aria-current]")).to_have_count(1)
    page.locator("section", has_text="History").get_by_role("link", name="First", exact=True).click()
    expect(page.locator(".history [aria-current]")).to_have_count(0)


def test_the_clock_on_a_store_that_grows_through_the_autumn_change(page, tmp_path):
    change_s = (1792890000000 - START_MS) // 1000  # Berlin's clocks go back at 2026-10-25 01:00 UTC.
    path, node = tmp_path / "s.db", busy_cluster(0)[1]
    facts = [(change_s - 1800 + at, *rest) for at, *rest in busy_cluster(1)]
    record(path, [*facts, (change_s + 1800, *facts[0][1:])], zone="Europe/Berlin")
    with serving(path) as url:
        page.goto(f"{url}?view=search")
        expect(page.locator("#when")).to_have_value("2026-10-25 02:30:00.000+01:00")
        expect(page.locator("#usage")).to_contain_text(re.compile(r"02:50\+02:00.*02:10\+01:00"))
        expect(page.locator("tbody tr")).to_contain_text(re.compile(r"FORGOTTEN.*02:30:01.000\+02:00\?$"))
        for view, at in [("search", ""), ("sql", "end"), ("findings", "now")]:
            visit(page, f"?view={view}&at={at}" if at else f"?view={view}")
            page.locator("#copy").click()
            lasting = f"{url}?view={view}&at=2026-10-25T01:30:00.000Z"
            wait_until(lambda link=lasting: page.evaluate("navigator.clipboard.readText()") == link)

        visit(page, "?view=diff")
        page.get_by_role("button", name="Mark the slider's moment").click()
        expect(page.get_by_label("Earlier moment")).to_have_value("2026-10-25 02:30:00.000+01:00")
        page.get_by_label("Earlier moment").fill("2026-10-25 02:30:02.000+02:00")
        page.keyboard.press("Enter")
        expect(page).to_have_url(f"{url}?view=diff&since=2026-10-25T00:30:02.000Z")

        visit(page, "?view=diff&since=end")
        page.locator("#when").focus()
        page.keyboard.type("02:3")
        record(path, [(change_s + 1860, *node[1:])])
        expect(page.locator("#position")).to_contain_text(f"event {len(facts) + 2} of")
        page.keyboard.type("0:30")
        page.keyboard.press("Enter")
        page.locator("#event").get_by_role("link", name="02:30:30.000+02:00").click()
        expect(page).to_have_url(re.compile("at=2026-10-25T00:30:30.000Z"))
        expect(page.locator("main")).to_contain_text("02:31:00.000+01:00 to the slider, at 2026-10-25 02:30:30.000")
        record(path, [(change_s + 1920, *node[1:])])
        expect(page.locator("main")).to_contain_text("02:32:00.000+01:00 to the slider")


def test_a_wait_is_told_from_its_life_to_its_queue_and_the_bill(page, url):
    page.goto(f"{url}?id={SECOND}&at=09:00:52.700")
    expect(page.locator("#life .phase-waiting.segment").first).to_have_attribute("title", re.compile("am-limit"))
    expect(page.locator("#life").get_by_role("link", name="Try it")).to_be_visible()
    tab(page, "Cluster")
    expect(page.locator("#waiting li")).to_contain_text(re.compile(r"am-limit12 s.*waited 12 s"))
    page.locator("#queues").get_by_role("link", name="etl").click()
    expect(page.locator("#queue-waiting path.band").first).to_have_text("am-limit")
    expect(page.locator("#queue-waiting")).to_contain_text(re.compile("Who waited1.*second"))
    for line in ("used", "pending", "guarantee", "maximum"):
        expect(page.locator(f"path.{line}-curve")).to_have_attribute("d", re.compile("^M"))
    tab(page, "Capacity")
    expect(page.locator("#capacity tr", has_text="root.etl").first).to_contain_text("5 GB")
    with page.expect_download() as download:
        page.locator("#bill").get_by_role("link", name="Download CSV").click()
    assert download.value.path().read_text().startswith("user,apps,mb_seconds")


def test_a_slow_run_is_drawn_beside_its_usual_one_and_its_queue_marks_the_change(page, tmp_path):
    with serving(run_scenario(tmp_path / "s.db", SLOW_NIGHT)) as url:
        page.goto(f"{url}?id={THIRD}")
        own, usual = (page.locator("#life .lane", has_text=name) for name in ("This run", "Usual run"))
        expect(page.locator("#life .summary")).to_contain_text("5 min slower than usual, all of that waiting")
        expect(usual.locator(".phase-running")).to_have_attribute("title", "Usually running for 57 s")
        widths = [lane.locator(".phase-running").bounding_box()["width"] for lane in (own, usual)]
        assert widths == pytest.approx([57 / 360 * own.locator(".track").bounding_box()["width"]] * 2, abs=2)
        usual.get_by_role("link", name="Usual run").click()
        expect(page.locator("h1 .id")).to_have_text(FIRST)

        visit(page, "?id=root.default")
        page.locator("#queue-waiting a.change[title*='maximum-am-resource-percent']").click()
        expect(page.locator("#when")).to_have_value("2026-03-02 09:06:40.000")


def test_the_worst_of_many_waits_is_a_link_to_them_all(page, tmp_path):
    many = [{"at": 101, "op": "app.submit", "app": f"job{n}", "user": "bo", "queue": "etl"} for n in range(17)]
    with serving(run_scenario(tmp_path / "s.db", SCENARIO + many)) as url:
        page.goto(url)
        expect(page.locator("#waiting li")).to_have_count(11)  # Ten without an AM, and one that wants more.
        page.get_by_role("link", name="the worst 11 of 19").click()
        expect(page.locator("#waiting li")).to_have_count(19)


def test_a_rejected_application_has_no_link_to_the_queue_that_it_named(page, mishaps):
    with serving(mishaps) as url:
        page.goto(f"{url}?id={THIRD}")
        expect(page.locator(".facts")).to_contain_text("nowhere")
        expect(page.get_by_role("link", name="nowhere")).to_have_count(0)


def test_a_recording_says_how_fresh_it_is_and_when_the_rm_was_silent(page, tmp_path):
    now_s = round(time.time() - START_MS / 1000)
    began = "poll.began", None, {"took_ms": 5, "full": True, "every_ms": 600_000}
    ended = "poll.ended", None, {"lists": ["queues", "nodes", "apps"]}
    record(tmp_path / "s.db", [(now_s - 300, *began), (now_s - 300, *ended)])
    with serving(tmp_path / "s.db") as url:
        page.goto(url)
        expect(page.locator("#recording")).to_have_text(re.compile("^recording · last answer [5-9] min"))
        record(tmp_path / "s.db", [(now_s - 100, "poll.failed", None, {"reason": "connection refused"})])
        expect(page.locator("#recording")).to_have_text(re.compile("no answer from the RM since .*connection refused"))
        expect(page.locator("#marks .unanswered")).to_have_count(1)
        page.locator("#recording a").click()
        expect(page.locator("#event")).to_contain_text("poll.ended")


def test_fair_shares_and_gpus_appear_where_the_cluster_has_them(page, tmp_path):
    conf = {"yarn.resourcemanager.scheduler.class": FAIR, "yarn.resource-types": "yarn.io/gpu"}
    steps = [
        {"op": "start", "conf": conf},
        {"op": "node.register", "node": "g1:8041", "memory_mb": 8192, "vcores": 8, "resources": {"yarn.io/gpu": 4}},
        {"op": "app.submit", "app": "train", "user": "ana"},
        {"op": "node.heartbeat", "node": "g1:8041"},
    ]
    with serving(run_scenario(tmp_path / "s.db", steps)) as url:
        page.goto(f"{url}?measure=yarn.io/gpu")
        expect(page.locator(".tile")).to_contain_text("0 of 4 GPUs")
        expect(page.locator(".totals")).to_contain_text("GPUs0 of 4")
        expect(page.locator("#queues th.number").nth(3)).to_have_text("Fair share")
        expect(page.locator("#queues tbody tr").first.locator("td.number").nth(3)).to_have_text("8 GB")
