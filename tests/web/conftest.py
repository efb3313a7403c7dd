import os
import shutil

import httpx
import pytest
from page_stores import MISHAPS, capture_store
from serving import SCENARIO, run_scenario, serving

PATIENCE_MS = 60_000
QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"


@pytest.fixture(scope="session")
def small_store(tmp_path_factory):
    return run_scenario(tmp_path_factory.mktemp("web") / "small.db")


@pytest.fixture(scope="session")
def mishaps(tmp_path_factory):
    return run_scenario(tmp_path_factory.mktemp("web") / "mishaps.db", [SCENARIO[0], *MISHAPS])


@pytest.fixture(scope="session")
def cut_store(tmp_path_factory):
    return capture_store(tmp_path_factory.mktemp("web"), "3.3.6-capacity", 1 / 4)


@pytest.fixture(scope="module")
def cut_url(cut_store):
    with serving(cut_store.path) as address:
        yield address


@pytest.fixture(scope="module")
def url(small_store):
    with serving(small_store, ["rm.example.com"]) as address:
        yield address


@pytest.fixture(scope="module")
def client(url):
    with httpx.Client(base_url=url, trust_env=False, timeout=60) as connected:
        yield connected


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("the page's tests need chromium on the PATH")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET.split())


@pytest.fixture(scope="module")
def context(browser):
    """In a zone that no store here has, so that a time shown in the browser's own would be noticed."""
    return browser.new_context(
        viewport={"width": 1280, "height": 900},
        timezone_id="Asia/Kolkata",
        permissions=["clipboard-read", "clipboard-write"],
    )


@pytest.fixture
def page(context):
    """A script's error, or anything that the security policy had to block, fails the test."""
    opened, faults = context.new_page(), []
    opened.set_default_timeout(PATIENCE_MS)
    opened.on("pageerror", lambda error: faults.append(error))
    opened.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    yield opened
    opened.close()
    assert faults == []
