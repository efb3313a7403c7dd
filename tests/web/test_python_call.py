import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

import httpx
from serving import FIRST, run_scenario


def test_store_serve_answers_for_its_moment(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    script = f"import clew, sys; clew.open(sys.argv[1]).serve({port}, at='09:00:20')"
    with subprocess.Popen([sys.executable, "-c", script, run_scenario(tmp_path / "a.db")]) as server:
        try:
            reply = None
            while reply is None and server.poll() is None:
                time.sleep(0.05)
                with suppress(httpx.ConnectError):
                    reply = httpx.get(f"http://127.0.0.1:{port}/ws/v1/cluster/apps", timeout=30, trust_env=False)
        finally:
            server.send_signal(signal.SIGTERM)
    assert [app["id"] for app in reply.json()["apps"]["app"]] == [FIRST]
