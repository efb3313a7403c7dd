"""A recorder that runs for months: its health, its metrics, signals and --keep."""

import subprocess
import sys
from contextlib import closing
from datetime import datetime
from threading import Semaphore
from urllib.request import urlopen

import pytest
from captured_rm import log_between, play, time_of
from stores import cli_json, event_types

import clew
from clew.ingest.live import recording
from clew.replay.writing.pruning import prune
from clew.replay.writing.recorder import Recorder
from clew.web import monitoring

CAPTURE = "3.3.6-capacity"
BACKFILL = "application_1798534112016_0002"


def test_health_follows_the_last_poll(rm, store):
    with closing(store.record(rm.url)) as rounds:
        play(rounds, rm, [21])
        assert monitoring.health(store.path)[0] == 200
        rm.standby = True
        play(rounds, rm, [24])
        status, body = monitoring.health(store.path)
    assert (status, "is on standby" in body["problem"]) == (503, True)


def test_pruning_keeps_the_recent_past_as_it_was(rm, store, tmp_path):
    kept, log = clew.open(tmp_path / "kept.db"), tmp_path / "rm.log"
    added = []
    for one, keep_s in ((store, None), (kept, 60)):
        log.write_text("")
        with closing(one.record(rm.url, logs=[log], keep_s=keep_s)) as rounds:
            for number in range(21, 61, 6):
                with log.open("a") as file:
                    file.write(log_between(CAPTURE, time_of(CAPTURE, number - 6), time_of(CAPTURE, number)))
                summary = play(rounds, rm, [number])
        added.append(summary["new_events"])
    assert added[1] >= added[0]  # The first poll after pruning is stored whole.
    assert event_types(kept)[0] == "history.pruned"
    assert event_types(kept).count("history.pruned") == 1
    verified = kept.verify()
    assert verified["ok"]
    assert "pruned" in verified["notes"][0]
    for at in (time_of(CAPTURE, 47), None):
        assert kept.queues(at=at) == store.queues(at=at)
        assert kept.nodes(at=at) == store.nodes(at=at)
    assert kept.why(BACKFILL, at=time_of(CAPTURE, 47))["cause"] == "user-limit"
    assert kept.import_logs(log)["new_events"] == 0


def test_polls_go_on_while_it_prunes(rm, store, monkeypatch):
    def long_pruning(*arguments):
        begun = Semaphore(0)
        rm.round, rm.intercept = 45, lambda request: begun.release() if request.path.endswith("info") else None
        assert begun.acquire(timeout=30)
        assert begun.acquire(timeout=30)  # So one whole poll has been taken.
        prune(*arguments)
        rm.round = 48

    monkeypatch.setattr(recording, "prune", long_pruning)
    with closing(store.record(rm.url, every_s=0.05, keep_s=30)) as rounds:
        play(rounds, rm, [21, 42, 42])
    assert event_types(store)[0] == "history.pruned"
    assert polled_between(store, 43, 47)
    assert store.verify()["ok"]


def test_a_busy_store_pauses_the_polls_and_loses_none_that_was_taken(rm, store, monkeypatch):
    resume, busy_rounds = Recorder.resume, [30, 27]

    def resume_later(recorder):
        if not busy_rounds:
            return resume(recorder)
        rm.round = busy_rounds.pop()
        return False

    monkeypatch.setattr(Recorder, "resume", resume_later)
    monkeypatch.setattr(recording, "MOST_HELD", 1)
    with closing(store.record(rm.url)) as rounds:
        assert play(rounds, rm, [21, 24])["polls"] == 2
        assert play(rounds, rm, [33])["polls"] == 3
    assert (polled_between(store, 23, 25), polled_between(store, 26, 31)) == (1, 0)


def polled_between(store, *numbers):
    first, last = (datetime.fromisoformat(time_of(CAPTURE, number)).timestamp() for number in numbers)
    polls = store.sql("SELECT epoch_ms FROM events WHERE type = 'poll.ended'")
    return sum(first <= row["epoch_ms"] / 1000 <= last for row in polls)


@pytest.mark.sweep
@pytest.mark.parametrize("stop", ["terminate", "kill"])
def test_it_serves_metrics_and_goes_on_after_a_signal(rm, store, stop):
    command = [sys.executable, "-m", "clew", "record", store.path, rm.url, "--every", "0.05", "--serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            with urlopen(f"{url}metrics") as reply:
                metrics = reply.read().decode()
        finally:
            getattr(process, stop)()
            process.communicate()
    assert process.returncode == (0 if stop == "terminate" else -9)
    assert "clew_recorder_lag_seconds " in metrics
    assert 'clew_waiting_applications{cause="am-limit",queue="root.reports"} 1.0' in metrics
    rm.round = 24
    assert cli_json("record", store.path, rm.url, "--once")["polls"] == 1
    assert store.verify()["ok"]
