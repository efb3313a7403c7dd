"""Runs `reading.read` in a second process, so that parsing and folding each have a core.

It is a plain subprocess, since multiprocessing would run the caller's script again.
"""

import gc
import os
import signal
import subprocess
import sys
from collections.abc import Generator
from queue import Queue
from threading import Thread
from typing import IO

import msgspec

from clew.events.errors import ClewError
from clew.ingest.files.limits import MIB
from clew.ingest.importer.reading import Message, Task, read

WORTH_A_WORKER_BYTES = 12 * MIB
_USUAL_COMPRESSION = 15
_MESSAGES_AHEAD = 16
_START = "import sys; sys.path[:] = sys.argv[1:]; from clew.ingest.importer.worker import serve; serve()"


class _End(msgspec.Struct, tag=True):
    error: str | None = None


def messages(task: Task) -> Generator[Message]:
    """The same messages with a worker as without."""
    inputs = {log.input: log.packed for log in task.logs}
    size = sum(source.size * (_USUAL_COMPRESSION if packed else 1) for source, packed in inputs.items())
    if size < WORTH_A_WORKER_BYTES or os.name != "posix" or not sys.executable:
        yield from read(task)
    else:
        yield from from_worker(task)


def from_worker(task: Task) -> Generator[Message]:
    descriptors = {log.input.location for log in task.logs if isinstance(log.input.location, int)}
    decode = msgspec.msgpack.Decoder(Message | _End).decode
    command = [sys.executable, "-c", _START, *sys.path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, pass_fds=[*descriptors]) as process:
        try:
            if process.stdin is None or process.stdout is None:
                return
            process.stdin.write(msgspec.msgpack.encode(task))
            process.stdin.close()
            while not isinstance(message := decode(_frame(process.stdout)), _End):
                yield message
            if message.error:
                raise ClewError(message.error)
        finally:
            process.kill()


def serve() -> None:
    """The worker's side. It ends by itself when the importer dies, as its next write fails."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    task = msgspec.msgpack.decode(sys.stdin.buffer.read(), type=Task)
    gc.set_threshold(200_000)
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
