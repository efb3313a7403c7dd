"""The page, driven in Chromium."""

import re

from playwright.sync_api import expect
from serving import FIRST, HTML_NAME, HTML_REPORT, SCENARIO, SECOND, run_scenario, serving
from stores import APP, busy_cluster, record

LEFT_MARGIN, RIGHT_MARGIN = 62, 10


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
