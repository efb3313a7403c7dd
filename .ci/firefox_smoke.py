"""Opens each view of the demo's store in Firefox. Usage: firefox_smoke.py CLEW STORE

Playwright drives only its own build of Firefox, so this uses Marionette, which is built into Debian's.
"""

import shutil
import subprocess
import sys

from marionette_driver import By, Wait
from marionette_driver.marionette import Marionette

# By address, something that is drawn only once the view has worked.
VIEWS = {
    "at=03:13": "#waiting li .cause",
    "view=search&q=daily-revenue": "tbody .state",
    "view=findings": ".findings > li a.id",
    "view=diff&since=03:00&at=03:13": "tbody a.id",
    "view=sql&q=select id from queues": "#result td",
    "view=capacity": "#bill .gauge",
    "id=daily-revenue": "#life .phase-waiting",
    "id=root.reports": "#queue-waiting path.band",
}
_BAND_WIDTH = "return document.querySelector('#usage path.band')?.getBBox().width"


def check(browser: Marionette, url: str) -> None:
    wait = Wait(browser, timeout=60)
    for query, selector in VIEWS.items():
        browser.navigate(f"{url}?{query}")
        wait.until(lambda _, selector=selector: browser.find_elements(By.CSS_SELECTOR, selector), message=query)
        wait.until(lambda _: browser.execute_script(_BAND_WIDTH), message=f"the timeline of {query}")
        if errors := [one.text for one in browser.find_elements(By.CSS_SELECTOR, "main [role=alert]")]:
            sys.exit(f"{query}: {errors}")
        print("ok", query)
    browser.find_element(By.ID, "slider").click()
    wait.until(lambda _: "at=" in browser.get_url(), message="a click on the timeline")
    print("ok a click on the timeline")


def main(clew: str, store: str) -> None:
    with subprocess.Popen([clew, "serve", store, "--port", "0"], stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().strip()
            browser = Marionette(bin=shutil.which("firefox-esr"), headless=True, gecko_log="firefox.log")
            try:
                browser.start_session()
                check(browser, url)
            finally:
                browser.cleanup()
        finally:
            server.terminate()


if __name__ == "__main__":
    main(*sys.argv[1:])
