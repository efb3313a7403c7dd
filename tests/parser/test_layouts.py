import pytest

from clew.ingest.parser import RECORD_START, daemon, records

LOGGER = "org.apache.hadoop.yarn.server.resourcemanager.rmnode.RMNodeImpl"
NINE_O_CLOCK = 1772442000000


@pytest.mark.parametrize(
    ("header", "ms"),
    [
        (f"2026-03-02 09:00:00,250 WARN {LOGGER}: ", 250),
        ("2026-03-02 09:00:00,250 WARN  rmnode.RMNodeImpl (RMNodeImpl.java:handle(410)) - ", 250),
        ("2026-03-02 09:00:00,250 WARN  [main] rmnode.RMNodeImpl (RMNodeImpl.java:<init>(41)) - ", 250),
        (f"2026-03-02 09:00:00,250 WARN {LOGGER} (SchedulingMonitor (Preemption)): ", 250),
        (f"2026-03-02 09:00:00,250 WARN [Thread[Thread-11,5,main]] {LOGGER}: ", 250),
        (f"2026-03-02T09:00:00.250 WARN {LOGGER}: ", 250),
        ("26/03/02 09:00:00 WARN rmnode.RMNodeImpl: ", 0),
        ("2026-03-02 09:00:00 WARN  RMNodeImpl:422 - ", 0),
    ],
)
def test_every_layout_gives_the_same_record(header, ms):
    message = "disk (sda) - full: see [1] for more"
    assert list(records(f"{header}{message}\n")) == [(0, NINE_O_CLOCK + ms, "WARN", "RMNodeImpl", message)]
    assert RECORD_START.search(f"rm.log:12:{header}{message}").start() == len("rm.log:12:")


def test_records_span_lines_and_keep_their_line_numbers():
    text = (
        "$ tail rm.log\n26/03/02 09:00:00 ERROR a.B: failed\njava.io.IOException\n\tat x\n26/03/02 09:00:01 INFO a.C:"
    )
    assert list(records(text)) == [
        (1, NINE_O_CLOCK, "ERROR", "B", "failed\njava.io.IOException\n\tat x"),
        (4, NINE_O_CLOCK + 1000, "INFO", "C", ""),
    ]


@pytest.mark.parametrize("stamp", ["", "2026-13-02 09:00:00,250 "])
def test_a_missing_or_impossible_time_is_none(stamp):
    assert list(records(f"{stamp}INFO LeafQueue: hello\n")) == [(0, None, "INFO", "LeafQueue", "hello")]


def test_a_containers_log_quoted_in_diagnostics_stays_in_its_record():
    message = "Last 4096 bytes of stderr :\n19/01/01 00:00:00 ERROR yarn.Client: no\nINFO Main: bye\n\tat x"
    text = f"2026-03-02 09:00:00,000 INFO RMAppImpl: {message}\n2026-03-02 09:00:00,001 INFO ipc.Server: next\n"
    assert [(record[0], record[4]) for record in records(text)] == [(0, message), (4, "next")]


def test_text_without_a_header_has_no_records():
    assert list(records("")) == list(records("hello\nworld\n")) == []


def test_a_logger_or_a_banner_names_the_daemon():
    assert daemon("RMAppImpl", "") == "resourcemanager"
    assert daemon("ContainerImpl", "") == "nodemanager"
    assert daemon("Router", "STARTUP_MSG: \nSTARTUP_MSG: Starting Router\n") == "router"
    assert daemon("Server", "IPC Server Responder: starting") is None
