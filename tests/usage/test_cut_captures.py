"""Questions about a stretch of time, on a live capture that begins in mid-life or ends as its RM dies."""

import json
import lzma

import pytest
from folding import imported
from stores import RECORDINGS, cli

import clew

CAPTURE = RECORDINGS.parent / "captures" / "3.3.6-capacity"


@pytest.fixture(scope="module")
def log():
    return lzma.decompress((CAPTURE / "rm.log.xz").read_bytes()).decode()


@pytest.fixture(scope="module")
def rotated(tmp_path_factory, log):
    return clew.open(imported(tmp_path_factory.mktemp("log"), log[log.index("2026-12-29 08:50:00") :]))


@pytest.fixture(scope="module")
def unanswered(tmp_path_factory):
    folder = tmp_path_factory.mktemp("polls")
    with lzma.open(CAPTURE / "rest.jsonl.xz", "rt") as lines:
        (folder / "rest.jsonl").write_text("".join(one for one in lines if json.loads(one)["asked"][11:] < "08:52:56"))
    store = clew.open(folder / "a.db")
    store.import_logs(folder / "rest.jsonl")
    return store


def test_the_verdicts_are_the_staged_ones(rotated):
    _, adhoc, etl, reports = rotated.capacity()
    assert [row["verdict"] for row in (adhoc, etl, reports)] == ["too-little", "too-much", "other-limit"]
    assert "waiting for 1 min 13 s, at least 24 s of it with memory to spare" in reports["advice"]
    _, adhoc, *_ = rotated.capacity("08:51:25", "08:51:50")  # Too short for anything but preemption to tell.
    assert (adhoc["verdict"], adhoc["preempted"]) == ("too-little", 6)


def test_the_report_says_what_the_log_lacks(rotated):
    printed = " ".join(cli("report", rotated.path).stdout.split())
    assert "the RM's start-up lines, which the log lacks. The likeliest is user-limit." in printed
    assert "That was at 08:49:29, before the log begins" in printed


def test_what_a_restart_prints_first_is_no_refresh(rotated):
    assert [(row["action"], row["user"]) for row in rotated.audit("admin")] == [("refresh", "yarn")]


def test_a_restart_is_billed_as_in_the_whole_log(rotated, log, tmp_path):
    whole = clew.open(imported(tmp_path, log)).usage("app")[0]
    assert rotated.usage("app")[0] == whole
    assert (whole["name"], whole["mb_seconds"]) == ("explore", 2_377_446)
    assert "ran on unbilled from a new RM's launch" in whole["note"]


def test_an_extract_has_the_figures_of_its_window(rotated, tmp_path):
    window = "08:51:10", "08:52:15"  # Nothing is logged in its last 13 s.
    assert cli("extract", rotated.path, tmp_path / "b.db", "--from", window[0], "--to", window[1]).exit_code == 0
    means = [[row["mean_mb"] for row in store.capacity(*window)] for store in (rotated, clew.open(tmp_path / "b.db"))]
    assert means[0] == means[1]


def test_what_ran_when_the_rm_fell_silent_stays_in_its_queue(unanswered):
    assert unanswered.why("adhoc")["cause"] == "cluster-full"
    assert {"node-lost", "starved"} <= {finding["kind"] for finding in unanswered.report(queue="adhoc")["findings"]}
    assert unanswered.usage("queue")[0]["queue"] == "root.adhoc"
    assert unanswered.audit("usage")[0]["queue"] == "root.adhoc"
    assert {row["queue"]: row["apps"] for row in unanswered.audit("waits")}["root.adhoc"] == 2
    assert [row["verdict"] for row in unanswered.capacity()] == [None, "too-little", "too-much", "other-limit"]


@pytest.mark.parametrize(
    ("subject", "at", "words", "not_words"),
    [
        ("1", "08:48:48.5", "on its way into the queue", "am-limit"),
        ("1", None, "failed = 2; a container ended with exit status 1.", "diagnostics ="),
        ("2", "08:48:53", "Check that the RM can reach the NodeManager", "thread dump"),
        ("2", "08:48:56", "its AM had a container, and had yet to register", "has not launched"),
        ("4", None, "ended with an unknown exit status", "no exit status"),
        ("5", None, "reported failure: one of its containers went over", "the container went"),
        ("nm1", None, "No poll was answered from 08:52:44", "earlier files"),
    ],
)
def test_why_claims_no_more_than_polls_show(unanswered, subject, at, words, not_words):
    printed = " ".join(cli("why", unanswered.path, subject, *(["--at", at] if at else [])).stdout.split())
    assert words in printed
    assert not_words not in printed


def test_a_running_application_is_not_said_to_be_held_by_a_guess(rotated):
    printed = " ".join(cli("why", rotated.path, "7").stdout.split())
    assert "the log cannot show whether it wants more" in printed
    assert "likeliest" not in printed


def test_polls_name_the_killer_but_no_preemption(unanswered):
    assert [(row["killed_by"], row["address"]) for row in unanswered.audit("kills")] == [("carlos", "127.0.0.1")]
    assert {row["preempted"] for row in unanswered.capacity()} == {None}
