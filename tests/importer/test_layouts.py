"""A log in any layout, or as a collector exports it, gives what the stock layout gives. Other text gives nothing."""

import csv
import io
import json
import re
from datetime import UTC, datetime

import pytest
from logs import RM, allocation, history, imported, recorded, records_of, save
from stores import cli

import clew
from clew.ingest.files import chunks

LOG = "".join(records_of(recorded("incidents/am-failed"))[:330])
RECORDS = [
    (datetime.fromisoformat(found[1]).replace(tzinfo=UTC), *found.groups()[1:])
    for found in (re.fullmatch(r"(.{23}) (\w+) (\S+): (.*)\n", record, re.DOTALL) for record in records_of(LOG))
]
THREADS = ["main", "IPC Server handler 3 on 8031", "SchedulerEventDispatcher:Event Processor", "RM Event dispatcher"]


def fields(number, time, level, logger, message):
    stamp = time.isoformat(" ", "milliseconds")[:23]
    return {
        "d": stamp.replace(".", ","),
        "iso": stamp.replace(" ", "T"),
        "date": f"{time:%d %b %Y} {stamp[11:]}",
        "ms": round(time.timestamp() * 1000),
        "p": level,
        "c": logger,
        "c1": logger.rpartition(".")[2],
        "t": THREADS[number % len(THREADS)],
        "r": number * 37,
        "m": message,
    }


FIELDS = [fields(number, *record) for number, record in enumerate(RECORDS)]


def stock(f):
    return "{d} {p} {c}: {m}".format(**f)


def table(titles, row, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([*titles, *map(row, FIELDS)])
    return text.getvalue()


def json_lines(row):
    return "".join(json.dumps(row(f)) + "\n" for f in FIELDS)


PATTERNS = [
    "{iso}Z {p} {c}: {m}",
    "{iso}000+0000 {p} {c}: {m}",
    "[{d}] [{p}] {c}: {m}",
    "{d} [{t}] {p:5} {c} - {m}",
    "{d} {p:5} {c:70} [] - {m}",
    "{d} {p} {t} {c1}: {m}",
    "{d} {p} main - {c} - {m}",
    "{d} | {p:5} | {t} | {m} | {c}.handle({c1}.java:12)",
    "{d}|{p}|{c}|{t}|{m}",
    "{d}\t{p}\t{t}\t{c}\t{m}",
    "[{p:5}] {d}({r}) --> [{t}] {c}.handle({c1}.java:12): {m}",
    "{p} [{t}] {date} {c1}.java:12 - {m}",
    "[{d}] {p} {m} ({c})",
    "{c} {ms} {p} {m}",
    "{r} [{t}] {d} [{p}] [{c}] {m}",
    "{d} {p} {c}: \n{m}",
]
FORMS = {pattern: "".join(pattern.format(**f) + "\n" for f in FIELDS) for pattern in PATTERNS}
FORMS |= {
    "grep -H of another layout": "".join(f"logs/rm.log:{line}" for line in FORMS[PATTERNS[3]].splitlines(True)),
    "log4j2 json": json_lines(
        lambda f: {
            "instant": {"epochSecond": f["ms"] // 1000, "nanoOfSecond": f["ms"] % 1000 * 10**6},
            **{"thread": f["t"], "level": f["p"], "loggerName": f["c"], "message": f["m"]},
        }
    ),
    "nested json": json_lines(
        lambda f: {"@timestamp": f["iso"] + "Z", "log": {"level": f["p"].lower(), "logger": f["c"]}, "message": f["m"]}
    ),
    "records in json": json_lines(lambda f: {"@timestamp": "2030-01-01T00:00:00Z", "message": stock(f)}),
    "another layout in json": json_lines(lambda f: {"MESSAGE": PATTERNS[7].format(**f)}),
    "csv of records": table([], lambda f: [f["iso"] + "+0000", stock(f), "rm1", "yarn"]),
    "csv with titles": table([["host", "_raw"]], lambda f: ["rm1", stock(f)], delimiter=";"),
    "csv of one column": table([["Message"]], lambda f: [stock(f)]),
    "csv of fields": table([["Time", "Level", "Logger", "Message"]], lambda f: [f["d"], f["p"], f["c"], f["m"]]),
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return history(imported(tmp_path_factory.mktemp("clean"), LOG))


@pytest.mark.sweep
@pytest.mark.parametrize("form", FORMS)
def test_any_layout_or_export_gives_the_same_events(tmp_path, clean, monkeypatch, form):
    monkeypatch.setattr(chunks, "READ_BYTES", 2**14)
    assert history(imported(tmp_path, FORMS[form])) == clean


@pytest.mark.sweep
@pytest.mark.parametrize("pattern", PATTERNS)
def test_one_line_shows_its_layout(tmp_path, pattern):
    line = next(f for f in FIELDS if "Container Transitioned" in f["m"])
    assert history(imported(tmp_path, pattern.format(**line))) == history(imported(tmp_path, stock(line)))


def test_events_cite_the_row_of_json_that_holds_them(tmp_path):
    rows = imported(tmp_path, FORMS["records in json"]).sql("SELECT line FROM events WHERE type = 'container.state'")
    expected = [number for number, f in enumerate(FIELDS, 1) if "Container Transitioned" in f["m"]]
    assert sorted(row["line"] for row in rows) == expected


def test_a_stack_trace_in_a_field_of_its_own(tmp_path):
    stack = "java.io.IOException: full\n\tat a.B.c(B.java:1)"
    row = {"time": 1772442000000, "level": "FATAL", "name": f"{RM}.ResourceManager", "message": "Died"}
    line = f"2026-03-02 09:00:00,000 FATAL {RM}.ResourceManager: Died\n{stack}\n"
    as_json = json.dumps(row | {"stack": stack.split("\n")})
    assert history(imported(tmp_path, as_json)) == history(imported(tmp_path, line))


FAILED = (
    f"2026-03-02 09:00:01,000 INFO {RM}.rmapp.RMAppImpl: Application application_1772442000000_0001 failed 1 times due "
    "to AM Container for appattempt_1772442000000_0001_000001 exited with  exitCode: 1\nLast 4096 bytes of stderr :\n"
    "{stamp},100 INFO {logger}: Final app status: FAILED\n{stamp},200 ERROR org.example.Job: input is missing\n{end}"
)


@pytest.mark.parametrize("end", ["", "Failing the application.\n"])
@pytest.mark.parametrize("logger", ["example.Loader", "org.apache.spark.deploy.yarn.ApplicationMaster"])
@pytest.mark.parametrize("stamp", ["2026-03-02 10:00:00", "2026-03-02 09:00:00"])
def test_a_containers_stderr_in_the_rms_own_layout_stays_in_its_record(tmp_path, stamp, logger, end):
    own = "2026-03-02 09:00:01,500 WARN org.apache.hadoop.ipc.Server: slow\n"
    text = FAILED.format(stamp=stamp, logger=logger, end=end) + own + allocation("2026-03-02 09:00:02,000", 1)
    failure, warning, allocated = history(imported(tmp_path, text))
    assert "input is missing" in failure[3]["diagnostics"]
    assert (warning[3]["message"], allocated[0]) == ("slow", 1772442002000)


def test_a_chunk_does_not_end_inside_quoted_stderr():
    above = allocation("2026-03-02 09:00:00,000", 1)
    text = above + FAILED.format(stamp="2026-03-02 10:00:00", logger="a.B", end="")
    assert chunks.start_of_last_millisecond(text) == len(above)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("Mar 02 09:00:00 rm1 yarn: {p} {c}: {m}", "the time 'Mar 02 09:00:00' cannot be placed, since it has no year"),
        ("02/03/2026 09:00:00 {p} {c}: {m}", "day and month could be either way round"),
        ("{d} {c}: {m}", "line 1: the record has no level"),
        ("{d} [{p}] {m}", "line 1: the record names no logger"),
        ('[{{"message": "{d} {p} {c}: {m}"}}, {{}}]', "it is JSON, but no line is an object with a log's message"),
    ],
)
def test_what_cannot_be_read_gets_the_true_reason(tmp_path, line, reason):
    with pytest.raises(clew.ClewError, match=re.escape(reason)):
        imported(tmp_path, line.format(**next(f for f in FIELDS if "Container Transitioned" in f["m"])))


def test_clews_own_output_among_the_logs_adds_nothing(tmp_path):
    store = tmp_path / "s.db"
    cli("import", store, save(tmp_path, recorded("incidents/am-failed")))
    before = history(clew.open(store))
    app = clew.open(store).state().apps()[0]["id"]
    assert cli("report", store, "--html", tmp_path / "report.html").exit_code == 0
    commands = [("report", "--json"), ("why", app, "--json"), ("history", app, "-v"), ("report",), ("export",)]
    commands += [("sql", "SELECT * FROM events", form) for form in ("--json", "--csv")]
    for command, *options in commands:
        printed = cli(command, store, *options).stdout
        save(tmp_path, printed)
        if "--json" in options:
            save(tmp_path, json.dumps(json.loads(printed), indent=2))
    assert len(clew.open(store).import_logs(tmp_path)["files"]) == 1
    assert history(clew.open(store)) == before


def test_a_broken_row_of_json_is_named(tmp_path):
    rows = FORMS["records in json"].splitlines(True)
    rows[200] = rows[200].replace('"}', '",}')
    [warning] = imported(tmp_path).import_logs(save(tmp_path, "".join(rows)))["warnings"]
    assert warning.endswith("line 201: a record that is not valid JSON was left out")
