"""The report. For a long log a worker makes it, since in a thread it would slow every other answer for seconds."""

import os
from collections.abc import Iterator
from pathlib import Path

import msgspec

from clew.events.shapes import Data
from clew.explain.report import report
from clew.replay import worker
from clew.replay.opening import reading
from clew.store.reader import Reader, decode_data
from clew.web.views.links import with_links
from clew.web.views.request import ViewRequest

WORTH_A_WORKER_STEPS = 50_000


def findings(request: ViewRequest) -> Data:
    """Of a growing store, a worker may see a later state than the request does."""
    if request.reader.last_step() < WORTH_A_WORKER_STEPS or not worker.IS_AVAILABLE:
        return _linked_report(request.reader)
    with worker.in_worker(_report_for_parent, yielding=True) as work:
        (answer,) = work(os.fsencode(request.reader.path))
    return decode_data(answer)


def _report_for_parent(path: bytes) -> Iterator[bytes]:
    with reading(Path(os.fsdecode(path))) as reader:
        yield msgspec.json.encode(_linked_report(reader))


def _linked_report(reader: Reader) -> Data:
    found = report(reader)
    return {**found, "findings": with_links(reader, found["findings"])}
