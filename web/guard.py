"""Who may ask, and what a browser may do with the reply. There is no login."""

import re
from collections.abc import Iterable
from ipaddress import ip_address
from pathlib import Path

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from clew.web.local_users import LocalUsers

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
}
_HOST = re.compile(r"(?:\[(?P<v6>[0-9a-f:.]+)\]|(?P<name>[a-z0-9_.-]+))(?::[0-9]{1,5})?")


class Guard:
    """A page elsewhere can point a name of its own at this address, so only known names and numbers are answered."""

    def __init__(self, app: ASGIApp, names: Iterable[str], beyond_loopback: bool, store: Path) -> None:
        self._app, self._beyond_loopback, self._users = app, beyond_loopback, LocalUsers(store)
        self._names = {"localhost", *(name.lower().rstrip(".") for name in names)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.setdefault("Cache-Control", "no-cache")
            await send(message)

        await (self._refusal(scope) or self._app)(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        if not self._knows(host := headers.get("host", "")):
            message = f"this server does not answer to {host!r}; if the name is yours, pass it to --allow-host"
            return JSONResponse({"error": message}, 400)
        # A link in a ticket is welcome; a script or an image that another site points here is not.
        foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if foreign and headers.get("sec-fetch-dest") != "document":
            return JSONResponse({"error": "other sites may link to this server, but not read from it"}, 403)
        if scope.get("client") and not self._users.may_read(scope["client"], scope["server"]):
            return JSONResponse({"error": "you may not read this store's file; its owner can share it with chmod"}, 403)
        return None

    def _knows(self, host: str) -> bool:
        """Any port will do, since a tunnel may use another."""
        if not (match := _HOST.fullmatch(host.lower())):
            return False
        name = match["v6"] or match["name"].rstrip(".")
        try:
            return name in self._names or ip_address(name).is_loopback or self._beyond_loopback
        except ValueError:
            return False
