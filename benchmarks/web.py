"""The page in Chromium, against a `clew serve` that has just started and has nothing cached."""

import contextlib
import json
import random
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import httpx
from measuring import CLEW
from playwright.sync_api import sync_playwright

CLIENTS = 20
ROUNDS = 3
MOVES = 20
QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"

# Both clocks run inside the page, and stop at the frame after the last panel has been drawn.
STOPWATCH = """
const drawn = (isDone) => new Promise((resolve) => {
  const watcher = new MutationObserver(() => {
    if (!isDone()) return;
    watcher.disconnect();
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
  });
  watcher.observe(document, { subtree: true, childList: true, attributeFilter: ["data-at"] });
});
const shownAt = () => document.querySelector("main")?.dataset.at;
window.usable = drawn(() => shownAt() && document.querySelector("#usage path") && document.querySelector("#queues td"));
addEventListener("pointerdown", (press) => {
  const before = shownAt();
  window.redrawn = drawn(() => shownAt() !== before).then((now) => now - press.timeStamp);
}, true);
"""


def measure(store: Path) -> dict[str, float]:
    with serving(store) as url:
        usable, moves = drive(url)
        errors = crowd(url)
    return {
        "page usable": usable,
        f"slider move redrawn, slowest of {MOVES}": max(moves),
        f"slider move redrawn, median of {MOVES}": sorted(moves)[MOVES // 2],
        f"errors among {CLIENTS} clients at once": errors,
    }


@contextlib.contextmanager
def serving(store):
    command = [CLEW, "serve", str(store), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.terminate()


def drive(url):
    """The moves begin as soon as the page is usable, while the report is still being made, and go to random places."""
    if not (chromium := shutil.which("chromium")):
        raise SystemExit("the web benchmark needs chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET.split())
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.add_init_script(STOPWATCH)
        page.goto(url)
        usable = page.evaluate("window.usable") / 1000
        box, moves = page.get_by_role("slider").bounding_box(), []
        for percent in random.Random(1).sample(range(6, 98), MOVES):
            page.mouse.click(box["x"] + box["width"] * percent / 100, box["y"] + 30)
            moves.append(page.evaluate("window.redrawn") / 1000)
            if page.locator(".error:visible").count():
                raise SystemExit(page.locator(".error:visible").first.inner_text())
        return usable, moves


def crowd(url):
    with httpx.Client(base_url=url, trust_env=False, timeout=120) as client:
        span = client.get("api/store").json()["span"]
        apps = [row["id"] for row in client.get("api/search").json()["apps"]["rows"]]
        with ThreadPoolExecutor(CLIENTS) as pool:
            return sum(pool.map(lambda seed: visit(client, random.Random(seed), span, apps), range(CLIENTS)))


def visit(client, chance, span, apps):
    """What a page and a script ask for, at moments of their own. Returns how many requests failed."""
    failed = 0
    for _ in range(ROUNDS):
        at = datetime.fromtimestamp(chance.uniform(*span) / 1000, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        entity = f"id={chance.choice(apps)}&at={at}"
        paths = ["", "api/timeline", "api/findings", f"api/moment?at={at}", f"api/overview?at={at}"]
        paths += [
            f"api/details?{entity}",
            f"api/history?{entity}",
            f"api/sql?at={at}&q=select count(*) from containers",
        ]
        for path in [*paths, f"at/{at}/ws/v1/cluster/metrics"]:
            try:
                failed += client.get(path).status_code != 200
            except httpx.HTTPError:
                failed += 1
    return failed


if __name__ == "__main__":
    print(json.dumps(measure(Path(sys.argv[1])), indent=2))
