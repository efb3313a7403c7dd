"""Asks an RM, one GET at a time, and says in one line why it could not."""

import os
import socket
import ssl
import time
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import NamedTuple

import httpx

from clew.events.errors import ClewError
from clew.ingest.files.limits import MIB
from clew.ingest.live import replies
from clew.ingest.live.addresses import PASSWORD_VARIABLE, Address

CONNECT_S, SILENCE_S, REPLY_S = 5, 30, 120
LARGEST_REPLY_BYTES = 512 * MIB
_SKEW_MS = 2000
"""The Date header is to the second, so a smaller difference between the clocks is left alone."""


class Access(NamedTuple):
    """With a password, `user` is sent as Basic authentication, and otherwise as `user.name`."""

    user: str | None = None
    password_file: Path | None = None
    ca_file: Path | None = None


class NoAnswerError(ClewError):
    """Asking again may help. An RM that `is_struggling` should be left alone for longer first."""

    def __init__(self, message: str, is_struggling: bool = False) -> None:
        super().__init__(message)
        self.is_struggling = is_struggling


class RefusedError(NoAnswerError):
    """Something answered, but will not do so until the address or the credentials change."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class Client:
    """It follows no redirect, so credentials go only to the hosts that were named, and no filter is lost on the way."""

    def __init__(self, access: Access) -> None:
        self._user, self._password = access.user, _password(access)
        self._http = httpx.Client(
            verify=_trusting(access.ca_file),
            timeout=httpx.Timeout(SILENCE_S, connect=CONNECT_S),
            headers={"User-Agent": "clew", "Accept": "application/json"},
            trust_env=False,
        )
        self.skew_ms = 0
        """How far the RM's clock is ahead of this machine's."""

    def close(self) -> None:
        self._http.close()

    def now_ms(self) -> int:
        """By the RM's clock, which is the one in its log."""
        return round(time.time() * 1000) + self.skew_ms

    def reply(self, rm: Address, url: str, query: Mapping[str, str] | None = None) -> replies.Reply:
        with self.get(rm, url, query) as response:
            if "refresh" in response.headers:
                raise NoAnswerError(f"{rm} is on standby")
            body = self.body(rm, response)
        start = body[:200].lstrip().lower()
        if "html" in response.headers.get("content-type", "") or start.startswith((b"<!doctype html", b"<html")):
            raise RefusedError(_not_the_api(rm, body))
        try:
            return replies.decode(body)
        except replies.BadReplyError as error:
            raise NoAnswerError(f"{rm} sent a reply that is cut short or is not the RM's ({error})") from None

    def body(self, rm: Address, response: httpx.Response, most_bytes: int | None = None) -> bytearray:
        """With `most_bytes`, the rest is left unread."""
        body, deadline = bytearray(), time.monotonic() + REPLY_S
        for piece in response.iter_bytes():
            body += piece
            if most_bytes is not None and len(body) >= most_bytes:
                del body[most_bytes:]
                break
            if len(body) > LARGEST_REPLY_BYTES:
                raise NoAnswerError(f"{rm} sent a reply of more than {LARGEST_REPLY_BYTES // MIB} MiB")
            if time.monotonic() > deadline:
                raise NoAnswerError(f"{rm} took more than {REPLY_S} s over one reply")
        return body

    @contextmanager
    def get(
        self, rm: Address, url: str, query: Mapping[str, str] | None = None, headers: Mapping[str, str] | None = None
    ) -> Iterator[httpx.Response]:
        """Gives only a success. Failures while the body is read are worded too."""
        try:
            response = self._send(rm, url, query, headers)
            try:
                self._check(rm, response)
                yield response
            finally:
                response.close()
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise _worded(rm, error) from None

    def _send(
        self, rm: Address, url: str, query: Mapping[str, str] | None, headers: Mapping[str, str] | None
    ) -> httpx.Response:
        user = self._user or rm.user
        basic = httpx.BasicAuth(user, self._password) if user and self._password else None
        named = {"user.name": user} if user and not basic else {}
        request = self._http.build_request("GET", url, params={**(query or {}), **named}, headers=headers)
        sent_ms = time.time() * 1000
        response = self._http.send(request, auth=basic, stream=True)
        challenge = response.headers.get("www-authenticate", "").lower()
        if response.status_code == 401 and "negotiate" in challenge and basic is None:
            response.close()
            request.headers.pop("cookie", None)
            response = self._http.send(request, auth=_Negotiate(rm), stream=True)
        self._set_clock(response, sent_ms)
        return response

    def _set_clock(self, response: httpx.Response, sent_ms: float) -> None:
        try:
            stamped_ms = parsedate_to_datetime(response.headers["date"]).timestamp() * 1000
        except (KeyError, ValueError):
            return
        least, most = stamped_ms - time.time() * 1000, stamped_ms + 1000 - sent_ms
        if most - least < 2 * _SKEW_MS and not least - _SKEW_MS / 2 <= self.skew_ms <= most + _SKEW_MS / 2:
            self.skew_ms = round((least + most) / 2)

    def _check(self, rm: Address, response: httpx.Response) -> None:
        status, challenge = response.status_code, response.headers.get("www-authenticate", "").lower()
        if status in (200, 206):
            return
        if status == 307:
            raise NoAnswerError(f"{rm} is on standby")
        if 300 <= status < 400:
            target = httpx.URL(response.headers.get("location", "")).copy_with(query=None, userinfo=b"", fragment=None)
            fix = "use that address" if "/v1/cluster" in target.path else "if that is a login page, " + _LOGIN_ADVICE
            raise RefusedError(f"{rm} redirects to {str(target)[:200]}; {fix}", status)
        if status == 401:
            raise RefusedError(f"{rm} {self._unauthorized(challenge)}", status)
        if status == 403:
            raise RefusedError(
                f"{rm} forbids this user (403); choose one that may see the cluster, with --user", status
            )
        if status == 404:
            raise RefusedError(f"{rm} has no ResourceManager API (404); {_ADDRESS_ADVICE}", status)
        if status >= 500 or status == 429:
            raise NoAnswerError(f"{rm} answered with HTTP {status}; its log, or the gateway's, says why", True)
        raise RefusedError(f"{rm} answered with HTTP {status}; {_ADDRESS_ADVICE}", status)

    def _unauthorized(self, challenge: str) -> str:
        if self._password:
            return f"refused the password (401); check --user and {PASSWORD_VARIABLE}"
        if "negotiate" in challenge:
            return "refused the Kerberos ticket (401); check `klist`, and use the host name of its HTTP principal"
        if "basic" in challenge:
            return f"wants a password (401); give --user, and put the password in {PASSWORD_VARIABLE}"
        return "lets in no anonymous user (401); give --user NAME"


_ADDRESS_ADVICE = "give the address of the RM's web page, usually on port 8088, or 8090 with https"
_LOGIN_ADVICE = f"use the gateway's API address with --user and {PASSWORD_VARIABLE}, or the RM's own"


class _Negotiate(httpx.Auth):
    """Kerberos, with the ticket that the environment has. The RM's cookie then serves until it expires."""

    def __init__(self, rm: Address) -> None:
        self._rm = rm

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        try:
            from gssapi.exceptions import GSSError
            from httpx_gssapi import HTTPSPNEGOAuth
            from httpx_gssapi.exceptions import SPNEGOExchangeError
        except ImportError:
            raise RefusedError(
                f"{self._rm} wants Kerberos (401); pip install 'yarn-clew[kerberos]', and kinit"
            ) from None
        try:
            yield from HTTPSPNEGOAuth(opportunistic_auth=True).auth_flow(request)
        except (GSSError, SPNEGOExchangeError) as error:
            cause = " ".join(str(error).rpartition("): ")[2].replace("\0", "").split())
            raise RefusedError(
                f"{self._rm} wants Kerberos (401), and there is no usable ticket ({cause[:200]}); run kinit", 401
            ) from None


def _password(access: Access) -> str | None:
    password = os.environ.get(PASSWORD_VARIABLE)
    if access.password_file:
        try:
            password = access.password_file.read_text("utf-8-sig").strip("\r\n")
        except (OSError, UnicodeError) as error:
            raise ClewError(f"{access.password_file}: {getattr(error, 'strerror', 'is not UTF-8 text')}") from None
    return password or None


def _trusting(ca_file: Path | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except ssl.SSLError:
        raise ClewError(f"{ca_file} holds no certificate in PEM form; `keytool -exportcert -rfc` writes one") from None
    except OSError as error:
        raise ClewError(f"{ca_file}: {error.strerror}") from None


def _not_the_api(rm: Address, body: bytearray) -> str:
    if any(word in body.lower() for word in (b"password", b"login", b"log in", b"sign in")):
        return f"{rm} answered with a login page; {_LOGIN_ADVICE}"
    return f"{rm} answered with a web page, and not as a ResourceManager; {_ADDRESS_ADVICE}"


def _worded(rm: Address, error: Exception) -> NoAnswerError:
    """The library's own text can hold the whole address, with its query."""
    cause: BaseException = error
    while (deeper := cause.__cause__ or cause.__context__) is not None and not isinstance(cause, OSError):
        cause = deeper
    if isinstance(cause, ssl.SSLCertVerificationError):
        fix = "use a name that it lists" if "mismatch" in cause.verify_message else "give its CA's with --ca-file"
        return RefusedError(f"{rm} has a certificate that is not trusted ({cause.verify_message.rstrip('.')}); {fix}")
    if isinstance(cause, ssl.SSLError) and "WRONG_VERSION" in str(cause):
        return RefusedError(f"{rm} does not speak TLS; use http://")
    if isinstance(error, httpx.TimeoutException):
        return NoAnswerError(f"{rm} did not answer in time; it may be overloaded, or behind a firewall", True)
    if isinstance(error, httpx.ConnectError):
        reason = (cause.strerror if isinstance(cause, OSError) else None) or "no connection"
        if isinstance(cause, socket.gaierror) and cause.errno != socket.EAI_AGAIN:
            return RefusedError(f"{rm} names a host that is unknown ({reason}); check its spelling")
        return NoAnswerError(f"{rm} cannot be reached ({reason}); check that the RM is up, and the host and port")
    return NoAnswerError(f"{rm} broke off its reply; if that is always so, check the port, and http or https")
