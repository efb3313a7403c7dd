"""Runs `reading.read` in a second process, so that parsing and folding each have a core.

It is a plain subprocess, since multiprocessing would run the caller's script again.
"""

import gc
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from queue import Queue
from threading import Thread
from typing import IO, cast

import msgspec

from clew.events.catalogue import models
from clew.events.errors import ClewError
from clew.ingest.files.limits import MIB
from clew.ingest.importer.reading import Message, Task, read
from clew.ingest.importer.survey import Log

Read = Callable[[Task], Generator[Message]]

WORTH_A_WORKER_BYTES = 12 * MIB
_USUAL_COMPRESSION = 15
_MESSAGES_AHEAD = 16
_START = "import sys; sys.path[:] = sys.argv[1:]; from clew.ingest.importer.worker import serve; serve()"


class _End(msgspec.Struct, tag=True):
    error: str | None = None


@contextmanager
def reader_of(logs: list[Log]) -> Iterator[Read]:
    """Gives the same messages with a worker as without. A worker starts now, to be ready when the store is."""
    inputs = {log.input: log.packed for log in logs}
    size = sum(source.size * (_USUAL_COMPRESSION if packed else 1) for source, packed in inputs.items())
    if size < WORTH_A_WORKER_BYTES or os.name != "posix" or not sys.executable:
        yield read
        return
    with subprocess.Popen(
        [sys.executable, "-c", _START, *sys.path],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        pass_fds=[source.location for source in inputs if isinstance(source.location, int)],
    ) as process:
        try:
            yield partial(_read_through, cast(IO[bytes], process.stdin), cast(IO[bytes], process.stdout))
        finally:
            process.kill()


def _read_through(request: IO[bytes], reply: IO[bytes], task: Task) -> Generator[Message]:
    with suppress(BrokenPipeError), request:
        request.write(msgspec.msgpack.encode(task))
    models()  # The first append needs them, and until then this process has nothing to do.
    decode = msgspec.msgpack.Decoder(Message | _End).decode
    while not isinstance(message := decode(_frame(reply)), _End):
        yield message
    if message.error:
        raise ClewError(message.error)


def serve() -> None:
    """The worker's side. It ends by itself when the importer dies, as its next write fails."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    gc.set_threshold(200_000)
    models()
    if not (request := sys.stdin.buffer.read()):
        return
    task = msgspec.msgpack.decode(request, type=Task)
    _widen(sys.stdout.buffer)
    frames: Queue[bytes] = Queue(_MESSAGES_AHEAD)
    Thread(target=_send, args=(frames,), daemon=True).start()
    encode = msgspec.msgpack.Encoder().encode
    try:
        for message in read(task):
            frames.put(encode(message))
        frames.put(encode(_End()))
    except ClewError as error:
        frames.put(encode(_End(str(error))))
    frames.join()


def _widen(pipe: IO[bytes]) -> None:
    """With room for a whole batch, the importer never waits in the middle of one. Only Linux can, and may refuse."""
    import fcntl

    with suppress(AttributeError, OSError):
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, MIB)


def _send(frames: Queue[bytes]) -> None:
    while True:
        frame = frames.get()
        sys.stdout.buffer.write(len(frame).to_bytes(8) + frame)
        sys.stdout.buffer.flush()
        frames.task_done()


def _frame(pipe: IO[bytes]) -> bytes:
    size = int.from_bytes(pipe.read(8))
    frame = pipe.read(size)
    if not size or len(frame) < size:
        raise ClewError("the process that parses the logs ended early; is the machine out of memory?")
    return frame
