"""Stores for the tests of the page and its data."""

from captured_rm import log_lines
from serving import FIRST, SCENARIO

import clew

THIRD = FIRST[:-1] + "3"
MISHAPS = sorted(
    [
        *SCENARIO[1:],
        {"at": 41, "op": "app.submit", "app": "astray", "user": "Ana", "queue": "nowhere"},
        {"at": 85, "op": "node.heartbeat", "node": "h1:8041", "unhealthy": "no disk"},
    ],
    key=lambda step: step["at"],
)
"""Both nodes fail, and THIRD asks for a queue that does not exist."""


def capture_store(folder, capture, cut=0.0):
    """Of a real RM's log, without the share `cut` of its first lines."""
    lines, log = log_lines(capture), folder / f"{capture}-{cut:.2f}.log"
    log.write_text("".join(lines[round(cut * len(lines)) :]))
    store = clew.open(folder / f"{log.stem}.db")
    store.import_logs(log)
    return store
