"""The addresses: the page, its data, and the RM's REST API."""

import logging
from collections.abc import Callable, Sequence
from importlib.resources import files
from pathlib import Path
from urllib.parse import urlencode

import anyio.to_thread
from anyio import CapacityLimiter
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, RedirectResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from clew.replay.opening import reading
from clew.web import monitoring, rest
from clew.web.views.viewer import Viewer

# Each kind of work queues apart, so that the slow never hold up the quick. Replays share the interpreter and gain
# nothing from more threads, while SQL runs outside it and may take its whole time limit.
_POOLS = {
    "poll": 2,
    "moment": 2,
    "reading": 2,
    "findings": 2,
    "diff": 2,
    "periods": 2,
    "rest": 2,
    "metrics": 1,
    "sql": 32,
}
_POOL_OF = {
    **dict.fromkeys(["store", "trial"], "poll"),
    **dict.fromkeys(["life", "queue_waiting", "capacity", "capacity.csv", "bill", "bill.csv"], "periods"),
    **dict.fromkeys(["moment", "step", "overview", "search"], "moment"),
    **{view: view for view in ("findings", "diff", "sql")},
}
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_CLIENT_LEFT = 499
_LOG = logging.getLogger(__name__)
_PATH_IS_DROPPED = (
    "Refused yarn-api-client at /at/WHEN: it drops the path of its address, and would read the end of the log. "
    "Start `clew serve DB --at WHEN`, and give the client that server's address."
)


def application(store: Path, at: str | None = None, conf: Sequence[Path] = ()) -> ASGIApp:
    """`at` is the moment for which the REST API answers where the address names none. `conf` is for "Try it"."""
    site = _Site(store, Viewer(store, conf), at)
    routes = [
        Route("/", site.asset),
        Route("/page/{name}", site.asset),
        Route("/api/{view}", site.view),
        Route("/healthz", site.health),
        Route("/metrics", site.metrics),
        Route("/cluster", site.home),
        Route("/ws/v1/cluster", site.rest),
        Route("/ws/v1/cluster/{path:path}", site.rest),
        Route("/at/{when:path}/ws/v1/cluster", site.rest),
        Route("/at/{when:path}/ws/v1/cluster/{path:path}", site.rest),
        Route("/at/{when:path}/cluster", site.home),
    ]
    app = Starlette(routes=routes, exception_handlers={HTTPException: _refuse, Exception: _report_failure})
    return GZipMiddleware(app, minimum_size=20_000, compresslevel=1)


class _Site:
    def __init__(self, store: Path, viewer: Viewer, at: str | None) -> None:
        self._store, self._viewer, self._at = store, viewer, at
        self._assets = _assets()
        self._pools = {name: CapacityLimiter(threads) for name, threads in _POOLS.items()}
        self._threads = CapacityLimiter(sum(_POOLS.values()))

    async def asset(self, request: Request) -> Response:
        if (path := self._assets.get(request.path_params.get("name", "index.html"))) is None:
            raise HTTPException(404)
        # A browser asks for the icon again whenever the address changes, which is at each move of the slider.
        headers = {"Cache-Control": "max-age=86400"} if path.suffix == ".svg" else None
        return FileResponse(path, headers=headers, media_type=_MEDIA_TYPES[path.suffix])

    async def home(self, request: Request) -> Response:
        """The address of the RM's own page, at which clients also look for a sign of life."""
        if "when" in request.path_params and request.headers.get("user-agent", "").startswith("python-requests"):
            _LOG.warning(_PATH_IS_DROPPED)
            return JSONResponse({"error": _PATH_IS_DROPPED}, 400)
        when = request.path_params.get("when", self._at)
        return RedirectResponse("/" if when is None else f"/?{urlencode({'at': when})}")

    async def view(self, request: Request) -> Response:
        name = request.path_params["view"]

        def answer() -> Response:
            status, body = self._viewer.answer(name, dict(request.query_params))
            is_csv = status == 200 and name.endswith(".csv")
            return Response(body, status, media_type="text/csv" if is_csv else "application/json")

        return await self._in_pool(_POOL_OF.get(name, "reading"), request, answer)

    async def rest(self, request: Request) -> Response:
        when = request.path_params.get("when", self._at)
        query = {name: request.query_params.getlist(name) for name in request.query_params}

        def answer() -> Response:
            with reading(self._store) as reader:
                status, body = rest.answer(reader, request.path_params.get("path", ""), query, when)
            return JSONResponse(body, status)

        return await self._in_pool("rest", request, answer)

    async def health(self, request: Request) -> Response:
        def answer() -> Response:
            status, body = monitoring.health(self._store)
            return JSONResponse(body, status)

        return await self._in_pool("poll", request, answer)

    async def metrics(self, request: Request) -> Response:
        def answer() -> Response:
            return Response(monitoring.metrics(self._store), media_type="text/plain; version=0.0.4; charset=utf-8")

        return await self._in_pool("metrics", request, answer)

    async def _in_pool(self, pool: str, request: Request, answer: Callable[[], Response]) -> Response:
        async with self._pools[pool]:
            if await request.is_disconnected():
                return Response(status_code=_CLIENT_LEFT)
            return await anyio.to_thread.run_sync(answer, limiter=self._threads)


def _assets() -> dict[str, Path]:
    """By name. Nothing else on the disk can be asked for."""
    own = Path(str(files("clew.web.page"))).iterdir()
    return {path.name: path for path in own if path.suffix in _MEDIA_TYPES}


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException) and error.status_code == 405:
        return JSONResponse({"error": "this server is read-only, and takes only GET"}, 405, error.headers)
    message = "there is nothing here; the page is at /, and the REST API at /ws/v1/cluster and /at/WHEN/ws/v1/cluster"
    return JSONResponse({"error": message}, 404)


async def _report_failure(request: Request, error: Exception) -> Response:
    return JSONResponse({"error": f"clew failed ({type(error).__name__}); the server's terminal has the details"}, 500)
