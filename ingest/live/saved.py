"""Replies that someone saved to a file: one of the REST API, a capture's series of them, or a client's output."""

import io
import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, tzinfo
from itertools import groupby
from typing import IO, Literal, NamedTuple
from urllib.parse import parse_qs, urlsplit

import msgspec

from clew.ingest.files.cleaning import plain
from clew.ingest.files.limits import MIB, UnreadableFileError
from clew.ingest.live import client_output, replies
from clew.ingest.live.polls import ENDED, Poll, Silence
from clew.ingest.live.replies import BadReplyError

Form = Literal["reply", "capture", "client"]

LARGEST_BYTES = 256 * MIB
TOGETHER_MS = 600_000
"""Replies of different kinds that were saved within this time are taken for one poll."""

_PAGES = "scheduler|apps|app|nodes|node|clusterMetrics|clusterInfo"
_HEADERS = r"(?:HTTP/[\d.]+ \d{3}[^\n]*\n(?:[\w-]+:[^\n]*\n)*\s*)*"  # As `curl -i` saves them.
_COMMAND = r"(?:[^\n]{0,200}?\bcurl [^\n]*\n\s*)?"  # As a copy from a terminal has it.
_REPLY = re.compile(
    rf"\s*(?:```\w*\s*)?{_COMMAND}{_HEADERS}"
    rf'(\{{\s*"(?:{_PAGES})"\s*:\s*[{{n]|(?:<\?xml[^>]*>\s*)?<(?:{_PAGES})[ >/])'
)
_CAPTURE = re.compile(r'\s*\{(?=[^\n]*"round"\s*:)(?=[^\n]*"asked"\s*:)')
_RM_LOG = re.compile(r"(?:INFO|WARN|ERROR) +[\w.]*resourcemanager\.")
_CONTAINERS = re.compile(r"/apps/(application_\d+_\d+)/appattempts/[^/]+/containers")
_API = "/ws/v1/cluster"


class _Request(msgspec.Struct):
    round: int
    path: str
    asked: datetime
    answered: datetime
    status: int
    body: str = ""


def form_of(head: bytes, encoding: str) -> Form | None:
    """From a file's first bytes."""
    text = _text(head, encoding)
    if _REPLY.match(text):
        return "reply"
    if _CAPTURE.match(text[:2000]):
        return "capture"
    return "client" if client_output.SIGNS.search(plain(text)) and not _RM_LOG.search(text) else None


def _text(data: bytes, encoding: str) -> str:
    return io.TextIOWrapper(io.BytesIO(data), encoding, "replace").read().removeprefix("\ufeff")


def _whole(stream: IO[bytes], name: str, encoding: str) -> str:
    data = stream.read(LARGEST_BYTES + 1)
    if len(data) > LARGEST_BYTES:
        raise UnreadableFileError(name, f"a saved reply may have up to {LARGEST_BYTES // MIB} MiB")
    return _text(data, encoding)


def read_client_output(stream: IO[bytes], name: str, encoding: str, zone: tzinfo) -> list[Poll]:
    if polls := client_output.polls_in(plain(_whole(stream, name, encoding)).replace("\u2019", "'"), name, zone):
        return polls
    raise UnreadableFileError(name, "the client's report lacks the application's state or any time; copy all its lines")


def read_reply(stream: IO[bytes], name: str, encoding: str) -> replies.Reply:
    text = _whole(stream, name, encoding)
    text = text[found.start(1) :] if (found := _REPLY.match(text)) else text
    end = text.rfind("}" if text.startswith("{") else ">") + 1  # A fence or the next prompt may follow.
    try:
        return replies.decode(re.sub(r"\A<\?xml[^>]*>", "", text[: end or None]).encode())
    except BadReplyError as error:
        raise UnreadableFileError(name, f"the RM's reply is cut short or damaged ({error}); save it again") from None


class SavedReply(NamedTuple):
    name: str
    reply: replies.Reply
    file_ms: int


def polls_of(saved: list[SavedReply]) -> Iterator[Poll]:
    """A reply has no time of its own. It stands at the latest that it mentions, or else at its file's."""
    alone = [(_merged([one]).latest_ms, one) for one in saved]
    timed = [ms for ms, _ in alone if ms]
    alone = [(ms or min(timed, key=lambda ms: abs(ms - one.file_ms), default=one.file_ms), one) for ms, one in alone]
    groups: list[list[tuple[int, SavedReply]]] = []
    for ms, one in sorted(alone, key=lambda pair: pair[0]):
        if groups and ms - groups[-1][0][0] <= TOGETHER_MS and _kind(one) not in (_kind(two) for _, two in groups[-1]):
            groups[-1].append((ms, one))
        else:
            groups.append([(ms, one)])
    for group in groups:
        poll = _merged([one for _, one in group])
        poll.asked_ms = poll.answered_ms = group[-1][0]
        yield poll


def _kind(saved: SavedReply) -> object:
    reply = saved.reply
    single = reply.app or reply.node
    return single.id if single else [name for name in reply.__struct_fields__ if getattr(reply, name)]


def _merged(saved: list[SavedReply]) -> Poll:
    """A saved list may have been filtered, so it counts as whole only if no count says otherwise."""
    poll = Poll(", ".join(one.name for one in saved))
    lists = [app for one in saved if one.reply.apps for app in replies.each(one.reply.apps.app)]
    has_asks = any(app.resource_requests for app in lists)
    for one in sorted(saved, key=lambda one: one.reply.app is not None):
        poll.add(one.reply, with_asks=has_asks or (one.reply.app is not None and _shows_asks(one.reply.app)))
    live = sum(app["state"] in ("ACCEPTED", "RUNNING") for app in poll.apps.values())
    if any(one.reply.apps is not msgspec.UNSET for one in saved) and poll.counted_apps() == live:
        poll.lists.append("apps")
    running = sum(node["state"] == "RUNNING" for node in poll.nodes.values())
    if any(one.reply.nodes is not msgspec.UNSET for one in saved):
        poll.lists += ["nodes"] * (running >= poll.metrics.active_nodes if poll.metrics else running > 0)
    return poll


def _shows_asks(app: replies.App) -> bool:
    return app.reserved_mb is not None  # Releases that have this also list the asks, and leave out an empty list.


def read_capture(stream: IO[bytes], name: str, warn: Callable[[str], None]) -> Iterator[Poll | Silence]:
    for _, group in groupby(_requests(stream, name, warn), lambda request: request.round):
        yield _round(name, list(group))


def _requests(stream: IO[bytes], name: str, warn: Callable[[str], None]) -> Iterator[_Request]:
    decode = msgspec.json.Decoder(_Request).decode
    for number, line in enumerate(iter(lambda: stream.readline(LARGEST_BYTES), b""), 1):
        try:
            if line.strip():
                yield decode(line.removeprefix(b"\xef\xbb\xbf"))
        except (msgspec.DecodeError, UnicodeError) as error:
            warn(f"{name}: line {number} is not a whole request, and was left out ({error})")


def _round(name: str, requests: list[_Request]) -> Poll | Silence:
    poll = Poll(name, _ms(requests[0].asked))
    for request in requests:
        url = urlsplit(request.path)
        page, query = url.path.removeprefix(_API).strip("/"), parse_qs(url.query)
        listed = _CONTAINERS.search(url.path)
        is_needed = page in ("info", "scheduler", "apps", "nodes")
        if not (is_needed or listed or page in ("metrics", "conf") or re.fullmatch(r"apps/\w+", page)):
            continue
        try:
            if request.status != 200:
                raise BadReplyError(f"HTTP {request.status}" if request.status else "no answer")
            reply = replies.decode(request.body.encode())
        except BadReplyError as error:
            if is_needed:
                return Silence(name, _ms(request.answered), f"the RM gave no usable reply ({error})")
            continue
        if reply.cluster_info and reply.cluster_info.ha_state not in (None, "ACTIVE"):
            return Silence(name, _ms(request.answered), "the RM was not active")
        poll.answered_ms = _ms(request.answered)
        if listed:
            poll.add_containers(listed[1], reply)
        else:
            poll.add(reply, with_asks="resourceRequests" not in query.get("deSelects", [""])[0])
        if page in ("apps", "nodes") and _is_whole(query):
            poll.lists.append("apps" if page == "apps" else "nodes")
    return poll if poll.answered_ms else Silence(name, poll.asked_ms, "the RM was not asked for its state")


def _is_whole(query: dict[str, list[str]]) -> bool:
    states = set(",".join(query.get("states", [])).split(",")) - {"", *ENDED}
    return query.keys() <= {"deSelects", "states"} and ("states" not in query or states >= {"ACCEPTED", "RUNNING"})


def _ms(time: datetime) -> int:
    return round(time.replace(tzinfo=time.tzinfo or UTC).timestamp() * 1000)
