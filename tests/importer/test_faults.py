"""An import in real processes: with a worker, killed, interrupted, out of disk, and beside other processes."""

import os
import resource
import signal
import subprocess
import sys
import time
from random import Random

import pytest
from logs import digest, history, imported, recorded, records_of, save
from stores import cli

import clew
from clew.ingest.importer import early_worker
from clew.store import connection

RECORDS = records_of(recorded("workloads/basic/basic-1"))[:1200]
OLD, NEW = "".join(RECORDS[:400]), "".join(RECORDS[400:])

# Says when it has reached some batch, so that the signal comes in the middle of the work.
SCRIPT = """
import sys, clew
from clew.ingest.files import chunks
chunks.READ_BYTES = 2**15
left = int(sys.argv[3])
def progress(share):
    global left
    left -= 1
    if not left:
        print("there", flush=True)
clew.open(sys.argv[1]).import_logs(sys.argv[2], progress=progress)
"""


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return imported(tmp_path_factory.mktemp("unbroken"), OLD + NEW)


def finishes(store, path, unbroken):
    assert cli("verify", store.path).exit_code == 0
    store.import_logs(path)
    assert history(store) == history(unbroken)
    assert store.state().as_dict() == unbroken.state().as_dict()
    assert cli("verify", store.path).exit_code == 0


@pytest.mark.sweep
@pytest.mark.parametrize(("seed", "stop"), [(0, signal.SIGKILL), (1, signal.SIGKILL), (2, signal.SIGINT)])
def test_after_a_kill_the_same_import_finishes_the_job(tmp_path, unbroken, seed, stop):
    random = Random(seed)
    stored, missing = random.sample([OLD, NEW], 2)
    store, path = imported(tmp_path, stored), save(tmp_path, missing)
    before = history(store)
    command = [sys.executable, "-c", SCRIPT, store.path, path, str(random.randint(1, 2))]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout.readline() == b"there\n"
        time.sleep(random.random() / 20)
        process.send_signal(stop)
    assert history(store) in (before, history(unbroken))
    finishes(store, path, unbroken)


def test_a_full_disk(tmp_path, unbroken):
    store, path = imported(tmp_path, OLD), save(tmp_path, NEW)
    before = digest(store)
    result = subprocess.run(
        [sys.executable, "-m", "clew", "import", store.path, path],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)),
        capture_output=True,
        text=True,
    )
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "full" in result.stderr
    assert digest(store) == before
    finishes(store, path, unbroken)


def test_during_an_import_readers_see_the_old_state_and_a_second_writer_is_told(tmp_path, monkeypatch):
    monkeypatch.setattr(connection, "WRITER_PATIENCE_S", 0.01)
    store, path = imported(tmp_path, OLD), save(tmp_path, NEW)
    before, seen = store.state().as_dict(), []

    def meanwhile(_):
        seen.append((store.state().as_dict(), cli("import", store.path, path).stderr))

    store.import_logs(path, progress=meanwhile)
    assert seen[0][0] == before
    assert "is being written by another process" in seen[0][1]


@pytest.mark.slow
def test_a_worker_gives_the_same_digest_under_another_hash_seed_and_zone(tmp_path, unbroken):
    script = "import sys, clew; from clew.ingest.importer import early_worker as e; e.WORTH_A_WORKER_BYTES = 0\n"
    script += "clew.open(sys.argv[1]).import_logs('-')"
    environment = os.environ | {"PYTHONHASHSEED": "7", "TZ": "Asia/Tokyo"}
    command = [sys.executable, save(tmp_path, script, "script.py"), tmp_path / "s.db"]
    subprocess.run(command, input=(OLD + NEW).encode(), env=environment, check=True)
    assert digest(clew.open(tmp_path / "s.db")) == digest(unbroken)


def test_bad_input_that_a_worker_meets(tmp_path, monkeypatch):
    monkeypatch.setattr(early_worker, "WORTH_A_WORKER_BYTES", 0)
    path = save(tmp_path, OLD + NEW + "2026-12-01 00:00:00,000 INFO ipc.Server: idle\n" * 50_000 + "x" * 9 * 2**20)
    with pytest.raises(clew.ClewError, match="longer than the limit"):
        clew.open(tmp_path / "s.db").import_logs(path)
    assert not (tmp_path / "s.db").exists()
