"""A stand-in for an RM on loopback, which serves one round at a time of what a real one answered."""

import json
import lzma
import threading
from contextlib import contextmanager
from datetime import datetime
from email.utils import format_datetime
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

CAPTURES = Path(__file__).parent.parent / "captures"
API = "/ws/v1/cluster/"


@cache
def rounds(capture):
    """Each is the requests by path."""
    found = {}
    with lzma.open(CAPTURES / capture / "rest.jsonl.xz", "rt") as lines:
        for request in map(json.loads, lines):
            if "jmx" not in request["path"] and "activities" not in request["path"]:
                found.setdefault(request["round"], {})[request["path"]] = request
    return found


@cache
def log_lines(capture, daemon="rm"):
    return lzma.decompress((CAPTURES / capture / f"{daemon}.log.xz").read_bytes()).decode().splitlines(keepends=True)


def time_of(capture, number):
    return rounds(capture)[number][API + "info"]["asked"]


def log_between(capture, since, until, daemon="rm"):
    """Takes ISO times."""
    first, last = (text.replace("T", " ").replace(".", ",")[:23] for text in (since, until))
    kept, stamp = [], ""
    for line in log_lines(capture, daemon):
        stamp = line[:23] if line[:2] == "20" and line[10:11] == " " else stamp
        kept += [line] * (first <= stamp < last)
    return "".join(kept)


def write_rounds(path, capture, numbers):
    path.write_text("".join(json.dumps(one) + "\n" for number in numbers for one in rounds(capture)[number].values()))
    return path


class CapturedRm:
    """Set `round` to move time on. `intercept` may answer a request itself, with a status, headers and a body."""

    def __init__(self, capture, number):
        self.capture, self.round = capture, number
        self.standby = False
        self.logs = None
        self.intercept = lambda request: None
        self.requests = []
        self.url = None

    def answer(self, request):
        self.requests.append(request)
        if answer := self.intercept(request):
            return answer
        url = urlsplit(request.path)
        path, query = url.path, {name: values[0] for name, values in parse_qs(url.query).items()}
        if path.startswith("/logs/") and self.logs is not None:
            return self._log(path.removeprefix("/logs/"), request.headers.get("Range"))
        if self.standby:
            info = {"clusterInfo": {"id": 1, "haState": "STANDBY"}}
            return (200, {}, json.dumps(info)) if path == API + "info" else (307, {"Location": "http://elsewhere/"}, "")
        replies = rounds(self.capture)[0 if path == "/conf" else self.round]
        if path == API + "apps" or (path.startswith(API + "apps/") and path.count("/") == 5):
            return self._apps(json.loads(replies[API + "apps"]["body"]), path, query)
        return (200, {}, replies[path]["body"]) if path in replies else (404, {}, "")

    def _apps(self, reply, path, query):
        apps = (reply["apps"] or {}).get("app", [])
        if not path.endswith("apps"):
            return 200, {}, json.dumps({"app": next(app for app in apps if path.endswith(app["id"]))})
        apps = [
            {name: value for name, value in app.items() if name != query.get("deSelects")}
            for app in apps
            if app["state"] in query["states"].split(",")
            and app["finishedTime"] >= int(query.get("finishedTimeBegin", 0))
        ]
        return 200, {}, json.dumps({"apps": {"app": apps} if apps else None})

    def _log(self, name, wanted):
        if not name:
            return 200, {"Content-Type": "text/html"}, "".join(f'<a href="/logs/{one}">{one}</a>' for one in self.logs)
        data = self.logs.get(name, "").encode()
        first, last = map(int, wanted.removeprefix("bytes=").split("-"))
        if first >= len(data):
            return 416, {}, ""
        return 206, {"Content-Range": f"bytes {first}-{min(last, len(data) - 1)}/{len(data)}"}, data[first : last + 1]


@contextmanager
def serving_rm(capture="3.3.6-capacity", number=21, tls=None):
    rm = CapturedRm(capture, number)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, body = rm.answer(self)
            body = body.encode() if isinstance(body, str) else body
            date = format_datetime(datetime.fromisoformat(time_of(rm.capture, rm.round)), usegmt=True)
            self.send_response_only(status)
            for name, value in {"Date": date, "Content-Length": len(body), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None  # A client that refuses the certificate hangs up.
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        rm.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield rm
        finally:
            server.shutdown()


def play(rounds, rm, numbers):
    for rm.round in numbers:
        summary = next(rounds)
    return summary
