"""Runs a generator in a second process, so that it and its consumer each have a core.

It is a plain subprocess: a fork would share SQLite's locks, and multiprocessing would run the caller's script again.
"""

import gc
import os
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from queue import Queue
from threading import Thread
from typing import IO, cast

from clew.events.errors import ClewError

Work = Callable[[bytes], Iterator[bytes]]
"""Answers one request with any number of messages."""

Frame = tuple[bytes, bytes]

IS_AVAILABLE = os.name == "posix" and bool(sys.executable)
_MESSAGES_AHEAD = 16
_PIPE_BYTES = 2**20
_YIELDING_NICENESS = 10
_MESSAGE, _END = b"M", b"E"
_START = "import sys; sys.path[:] = sys.argv[1:]; import {0} as job, {1} as worker; worker.serve(job.{2}, {3})"

_requests: Queue[Frame | None] = Queue()  # In a worker, those that it has yet to take.
_unread: list[Iterator[bytes]] = []  # The parts that are left of a request which has ended.


@contextmanager
def in_worker(
    work: Work, files: Sequence[int] = (), yielding: bool = False, ahead: int = _MESSAGES_AHEAD
) -> Iterator[Work]:
    """The process starts now, to be ready when it is called. It inherits the open `files`.

    Requests may be made ahead, if their answers are read in turn. A `yielding` process gives way to others.
    It waits once it is `ahead` by so many messages.
    """
    command = [sys.executable, "-c", _START.format(work.__module__, __name__, work.__name__, ahead), *sys.path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, pass_fds=files) as process:
        stdin, stdout = cast(IO[bytes], process.stdin), cast(IO[bytes], process.stdout)
        try:
            if yielding:
                with suppress(OSError):
                    os.setpriority(os.PRIO_PROCESS, process.pid, _YIELDING_NICENESS)
            _widen(stdin)
            yield partial(_ask, stdin, stdout)
        finally:
            process.kill()
            with suppress(BrokenPipeError):
                stdin.close()


def processors() -> int:
    """How many processes can work at once."""
    if not IS_AVAILABLE:
        return 1
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _ask(stdin: IO[bytes], stdout: IO[bytes], request: bytes) -> Iterator[bytes]:
    with suppress(BrokenPipeError):
        _write_frame(stdin, _MESSAGE, request)
    return _messages(stdout)


def _messages(pipe: IO[bytes]) -> Iterator[bytes]:
    while True:
        if (frame := _read_frame(pipe)) is None:
            raise ClewError("clew's second process ended early; is the machine out of memory?")
        kind, body = frame
        if kind == _END:
            break
        yield body
    if body:
        raise ClewError(body.decode(errors="surrogateescape"))


def _read_frame(pipe: IO[bytes]) -> Frame | None:
    kind, size = pipe.read(1), int.from_bytes(pipe.read(8))
    body = pipe.read(size)
    return (kind, body) if kind and len(body) == size else None


def _write_frame(pipe: IO[bytes], kind: bytes, body: bytes) -> None:
    pipe.write(kind + len(body).to_bytes(8) + body)
    pipe.flush()


def serve(work: Work, ahead: int) -> None:
    """The worker's side. It ends by itself when its parent dies, as its next read or write fails."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    gc.set_threshold(200_000)
    _widen(sys.stdout.buffer)
    frames: Queue[Frame] = Queue(ahead)
    Thread(target=_send, args=(frames,), daemon=True).start()
    Thread(target=_receive, daemon=True).start()
    while request := _requests.get():
        try:
            for message in work(request[1]):
                frames.put((_MESSAGE, message))
            frames.put((_END, b""))
        except ClewError as error:
            frames.put((_END, str(error).encode(errors="surrogateescape")))
        while _unread:  # Only now, since the parent may be waiting for an answer before it sends more.
            deque(_unread.pop(), maxlen=0)


@contextmanager
def parts() -> Iterator[Iterator[bytes]]:
    """For work whose input comes bit by bit: the requests up to an empty one. They get no answers of their own."""
    coming = _up_to_empty()
    try:
        yield coming
    finally:
        _unread.append(coming)


def _up_to_empty() -> Iterator[bytes]:
    while (request := _requests.get()) and request[1]:
        yield request[1]
    if request is None:
        sys.exit()


def _widen(pipe: IO[bytes]) -> None:
    """With room for a whole message, the parent never waits in the middle of one. Only Linux can, and may refuse."""
    import fcntl

    with suppress(AttributeError, OSError):
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)


# These two threads leave sys.stdin and sys.stdout alone, whose locks the interpreter needs as it ends.


def _receive() -> None:
    with open(sys.stdin.fileno(), "rb", closefd=False) as pipe:
        while frame := _read_frame(pipe):
            _requests.put(frame)
    _requests.put(None)


def _send(frames: Queue[Frame]) -> None:
    with open(sys.stdout.fileno(), "wb", closefd=False) as pipe:
        while True:
            _write_frame(pipe, *frames.get())
