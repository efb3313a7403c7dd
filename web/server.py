"""Listens on an address, and serves a store there."""

import errno
import os
import socket
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

import uvicorn

from clew.events.errors import ClewError
from clew.web.guard import Guard
from clew.web.routes import application

GRACE_S = 1
MAX_REQUEST_BYTES = 256 * 1024
"""A query travels in the address, so that it can be linked to."""


class Server:
    """Holds the port from the start, so that clients which come before `run` only wait."""

    def __init__(
        self,
        store: Path,
        host: str,
        port: int,
        names: Sequence[str] = (),
        at: str | None = None,
        conf: Sequence[Path] = (),
    ) -> None:
        site = application(store, at, conf)  # First, since it refuses a bad file of settings.
        self._socket = _listen(host, port)
        bound, port = self._socket.getsockname()[:2]
        address = ip_address(bound)
        self.beyond_loopback = not address.is_loopback
        own_names = [socket.gethostname()] if self.beyond_loopback else []
        shown = own_names[0] if address.is_unspecified else f"[{bound}]" if address.version == 6 else bound
        self.url = f"http://{shown}:{port}/"
        config = uvicorn.Config(
            Guard(site, [host, *own_names, *names], self.beyond_loopback, store),
            http="h11",
            ws="none",
            lifespan="off",
            log_level="error",
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=30,
            h11_max_incomplete_event_size=MAX_REQUEST_BYTES,
        )
        self._server = uvicorn.Server(config)

    def run(self) -> None:
        """Returns after `stop`."""
        with self._socket:
            self._server.run([self._socket])

    def run_until_interrupted(self) -> None:
        """Nothing is being written, so Ctrl-C need not wait for a slow query or a report."""
        pool = ThreadPoolExecutor(1)
        running = pool.submit(self.run)
        try:
            running.result()
        except KeyboardInterrupt:
            self.stop()
            with suppress(KeyboardInterrupt):
                wait([running], GRACE_S)
            if not running.done():
                os._exit(0)

    def stop(self) -> None:
        self._server.should_exit = True


def _listen(host: str, port: int) -> socket.socket:
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        # asyncio turns off Nagle's delay only on sockets that name their protocol, which `create_server` does not.
        return socket.socket(family, kind, protocol, socket.create_server(address, family=family).detach())
    except UnicodeError:
        raise ClewError(f"cannot listen on {host!r}: that is no host name") from None
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise ClewError(f"port {port} is in use; choose another with --port, or 0 for any free one") from None
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise ClewError(f"cannot listen on {host!r}, port {port}: {cause}") from None
