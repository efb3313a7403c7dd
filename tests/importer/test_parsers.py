"""However the chunks are shared out, the batches are those of one process."""

import gzip
import io
from datetime import UTC

import msgspec
import pytest
from stores import RECORDINGS

from clew.ingest.files import chunks
from clew.ingest.importer import parsers
from clew.ingest.importer.batches import Batch, Batchers
from clew.ingest.importer.node_managers import NodeManagerBatch
from clew.replay import worker
from clew.store.rows import encode_message, message_decoder

RESTART, OTHER = (
    gzip.decompress((RECORDINGS / "incidents" / f"{name}.log.gz").read_bytes()).decode()
    for name in ("rm-restart", "am-failed")
)
LINES = RESTART.splitlines(keepends=True)
NODE_MANAGER = (
    "2026-03-02 09:00:01,000 INFO org.apache.hadoop.yarn.server.nodemanager.NodeStatusUpdaterImpl: "
    "Registered with ResourceManager as h1:8041 with total resource of <memory:8192, vCores:8>\n"
    + "2026-03-02 09:00:01,000 WARN org.apache.hadoop.ipc.Client: Retrying\n"
    * 200
)
LOGS = {
    "a restart": RESTART,
    "joined files": RESTART + OTHER + RESTART,
    "another daemon within": "".join([*LINES[:300], NODE_MANAGER, *LINES[300:]]),
    "lines out of order": "".join(LINES[at ^ 3] for at in range(len(LINES) // 4 * 4)),
    "credentials": RESTART.replace("RESULT=SUCCESS", "RESULT=SUCCESS password=hunter2"),
}


@pytest.fixture(scope="module")
def helped():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(worker, "processors", lambda: 4)
        started = parsers.Parsers("UTC", 2)
    with started:
        yield started


@pytest.mark.sweep
@pytest.mark.parametrize("name", LOGS)
def test_helpers_change_no_batch(helped, monkeypatch, name):
    monkeypatch.setattr(chunks, "READ_BYTES", 4096)
    monkeypatch.setattr(parsers, "SMALLEST_JOB", 0)
    pieces = list(chunks.chunks(io.BytesIO(LOGS[name].encode()), "a.log", "utf-8", print))
    alone, shared = Batchers(UTC, "a.log"), Batchers(UTC, "a.log")
    expected = [batch for piece in pieces for batch in alone[piece.writer].batches(piece)]
    found = list(helped.batches(((piece, 0) for piece in pieces), shared))
    decode = message_decoder(Batch | NodeManagerBatch)
    assert [decode(encode_message(batch)) for batch in found] == expected
    assert shared[""].others == alone[""].others
    assert sum(isinstance(batch, msgspec.Raw) for batch in found) > len(pieces) / 5


@pytest.mark.slow
@pytest.mark.parametrize(("idle_lines", "is_helped"), [((0, 0, 0), False), ((3, 0, 0), False), ((12, 12, 12), True)])
def test_on_two_cores_a_helper_starts_only_if_most_records_give_no_event(monkeypatch, idle_lines, is_helped):
    monkeypatch.setattr(parsers, "SMALLEST_JOB", 0)
    monkeypatch.setattr(worker, "processors", lambda: 2)
    busy = next(line for line in LINES if "Container Transitioned" in line)
    idle = f"{busy[:23]} DEBUG org.apache.hadoop.ipc.Server: idle\n"
    pieces = [(chunks.Chunk("", 1, (busy + idle * count) * 1200, False), 0) for count in idle_lines]
    with parsers.Parsers("UTC", 1) as started:
        found = list(started.batches(pieces, Batchers(UTC, "a.log")))
    assert any(isinstance(batch, msgspec.Raw) for batch in found) == is_helped
