"""Private. The read-only web page and REST server, on Starlette and uvicorn.

`page/` is plain ES modules and CSS, with no build and no library, and `views/` works out its data. `pytest -m slow`
drives it in Chromium, and `.ci/firefox_smoke.py` opens each view in Firefox.
"""
