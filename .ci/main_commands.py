"""Runs the main commands of the clew beside this Python, in the current folder. It needs no other package."""

import json
import os
import pty
import re
import select
import subprocess
import sys
import urllib.request
from pathlib import Path

CLEW = str(Path(sys.executable).with_name("clew"))
DB, APP = "clew-demo/night.db", "daily-revenue"
COMMANDS = f"""--help
demo
demo resize
import again.db clew-demo/resourcemanager.log
state {DB} --at 03:12
queues {DB} --at 03:12
apps {DB} --csv
nodes {DB}
containers {DB} --json
why {DB} {APP} --at 03:12
report {DB} --html report.html
history {DB} {APP}
diff {DB} 03:00 03:12
whatif {DB} --add-nodes 2
export {DB} exported
rebuild {DB} --purge
verify {DB}"""
PAGES = ["", "api/overview", "api/timeline", "api/search?sort=-ended", "api/sql?q=select+1", "ws/v1/cluster/scheduler"]
PATIENCE_S = 60


def clew(*arguments: str) -> str:
    return subprocess.run([CLEW, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


def read_until(descriptor: int, pattern: str) -> re.Match[str]:
    text = ""
    while not (found := re.search(pattern, text)):
        more = os.read(descriptor, 4096) if select.select([descriptor], [], [], PATIENCE_S)[0] else b""
        if not more:
            sys.exit(f"expected {pattern!r}, but got: {text}")
        text += more.decode(errors="replace")
    return found


def serve() -> None:
    with subprocess.Popen(
        [CLEW, "serve", DB, "--port", "0"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as server:
        try:
            url = read_until(server.stdout.fileno(), r"(http://127\.0\.0\.1:\d+)\D")[1]
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            for page in PAGES:
                opener.open(f"{url}/{page}", timeout=PATIENCE_S).close()
        finally:
            server.terminate()


def debug() -> None:
    """Only on a terminal does it use prompt-toolkit."""
    ours, theirs = pty.openpty()
    settings = os.environ | {"TERM": "xterm", "XDG_STATE_HOME": str(Path.cwd())}
    with subprocess.Popen([CLEW, "debug", DB], stdin=theirs, stdout=theirs, stderr=theirs, env=settings) as debugger:
        try:
            read_until(ours, r"\x1b\[\?2004h")
            os.write(ours, b"goto 03:12\rqueues\r")
            read_until(ours, "GUARANTEED")
        finally:
            debugger.terminate()


for command in COMMANDS.splitlines():
    clew(*command.split())
clew("bisect", DB, "SELECT 1 FROM apps WHERE state = 'FAILED' GROUP BY user")
for audit in json.loads(clew("audit", DB, "--json")):
    clew("audit", DB, audit["name"], "--at", "03:30")
serve()
debug()
print("The main commands work.")
