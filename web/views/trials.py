"""Tries a remedy: `tune` searches in a worker, and the page asks again and again how far it has got."""

import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from queue import SimpleQueue
from threading import Lock, Thread

import msgspec

from clew.events.errors import ClewError
from clew.events.shapes import Data
from clew.explain.wording import sentence
from clew.ingest.conf.files import read_settings
from clew.replay import worker
from clew.replay.opening import reading
from clew.web.views.periods import bounds
from clew.web.views.request import ViewRequest

BUDGET_S = 60
ABANDONED_S = 10
"""A search that nobody has asked after for this long is ended."""


@dataclass
class _Trial:
    said: Data = field(default_factory=lambda: {"share": 0, "text": "Reading the workload"})
    asked_at: float = field(default_factory=time.monotonic)
    is_running: bool = True

    @property
    def is_abandoned(self) -> bool:
        return time.monotonic() - self.asked_at > ABANDONED_S


class Trials:
    """One search runs at a time, since it takes a whole core. Threads may share this.

    Only whoever starts the server names the files in `conf`. Each search reads them anew, so its diff applies.
    """

    def __init__(self, conf: Sequence[Path]) -> None:
        if pipe := next((path for path in conf if path.exists() and not path.is_file()), None):
            raise ClewError(f"{pipe}: must be a plain file, since each search reads it again")
        read_settings(conf)
        self._conf = [*map(bytes, conf)]
        self._lock = Lock()
        self._trials: dict[bytes, _Trial] = {}

    def progress(self, request: ViewRequest) -> Data:
        """Starts the search if need be. The answer has `share` and `text` while it runs, and then `result`."""
        if request.entity.kind not in ("app", "queue"):
            raise ClewError(f"a remedy is tried for an application or a queue, which {request.entity.id} is not")
        start, end = bounds(request)
        aim = {request.entity.kind: request.entity.id, "wait_s": request.parameters.wait, "start": start, "end": end}
        aim["budget_s"] = BUDGET_S
        key = msgspec.msgpack.encode((bytes(request.reader.path), self._conf, aim))
        with self._lock:
            # The store may grow or gain its settings, so an answer is not kept for a later question.
            self._trials = {its: one for its, one in self._trials.items() if one.is_running or not one.is_abandoned}
            if key not in self._trials:
                if any(trial.is_running for trial in self._trials.values()):
                    return {"share": 0, "text": "Waiting for another search to end"}
                self._trials[key] = _Trial()
                Thread(target=self._follow, args=(key, self._trials[key]), daemon=True).start()
            trial = self._trials[key]
            trial.asked_at = time.monotonic()
        if "error" in trial.said:
            raise ClewError(trial.said["error"])
        return trial.said

    def _follow(self, key: bytes, trial: _Trial) -> None:
        try:
            with worker.in_worker(_search_for_parent, yielding=True) as work:
                for message in work(key):
                    trial.said = msgspec.json.decode(message)
                    if trial.is_abandoned:
                        with self._lock:
                            del self._trials[key]
                        return
        except (ClewError, OSError) as error:
            trial.said = {"error": str(error)}
        finally:
            trial.is_running = False


def _search_for_parent(request: bytes) -> Iterator[bytes]:
    """`tune` calls back with its progress, so it runs in a thread while this yields."""
    from clew.explain.tune import Request, UnknownSettings, tune

    path, conf, aim = msgspec.msgpack.decode(request)
    messages: SimpleQueue[Data] = SimpleQueue()

    def search() -> None:
        last: Data = {"error": "the search failed; the server's terminal has the details"}
        try:
            with reading(Path(os.fsdecode(path))) as reader:
                wanted = Request(**aim, conf=[*map(os.fsdecode, conf)])
                last = {
                    "result": tune(reader, wanted, lambda share, text: messages.put({"share": share, "text": text}))
                }
        except UnknownSettings as unknown:
            later = f" Or zoom the timeline to begin after {unknown.shown_from}." if unknown.shown_from else ""
            restart = f"start the server with the file that held then: clew serve DB --conf {unknown.file}"
            last = {"error": f"{sentence(f'{unknown.lack}. To try a remedy, {restart}')}{later}"}
        except ClewError as error:
            last = {"error": str(error)}
        finally:
            messages.put(last)

    Thread(target=search, daemon=True).start()
    while "share" in (message := messages.get()):
        yield msgspec.json.encode(message)
    yield msgspec.json.encode(message)
