"""`clew archive` on real Spark, with two executor processes."""

import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from archives import alive, moments, slowed_log
from pyspark.sql import SparkSession

import clew

MASTER = "local-cluster[2,1,1024]"
DAYS = ["2027-03-01", "2027-03-02", "2027-03-03", "2027-03-04"]
EVENT = "time, type, subject, data"


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.log.level": "ERROR",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        "spark.clew.splitBytes": "20000",
    }
    session = SparkSession.builder.master(MASTER).config(map=settings).getOrCreate()
    yield session
    session.stop()


@pytest.fixture(scope="module")
def lines():
    """Resizing puts a stack trace in many records, so that some of them span a split."""
    return slowed_log("resizing").splitlines(keepends=True)


@pytest.fixture(scope="module")
def plain(lines, tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    (folder / "rm.log").write_text("".join(lines))
    store = clew.open(folder / "plain.db")
    store.import_logs(folder / "rm.log")
    return store


@pytest.fixture(scope="module")
def archived(spark, lines, tmp_path_factory):
    """The later logs first, and then the earlier ones, which overlap them and change every checkpoint."""
    folder = tmp_path_factory.mktemp("archived")
    logs, out, third = folder / "logs [old], new", folder / "out", len(lines) // 3
    (logs / "host=rm1").mkdir(parents=True)
    (logs / "rm.log.gz").write_bytes(gzip.compress("".join(lines[third:]).encode()))
    runs = [clew.archive(logs, out, cluster="east")]
    (logs / "host=rm1" / "rm 1%.log").write_text("".join(lines[: 2 * third]))
    (logs / "broken.log.gz").write_bytes(b"\x1f\x8b" + bytes(range(256)))
    (logs / "gc.log").write_text("[0.1s] Pause Young\n")
    runs.append(clew.archive(logs, out, cluster="east"))
    return logs, out, runs


def archived_events(spark, out):
    spark.read.parquet(str(out)).createOrReplaceTempView("events")
    time = "date_format(time, 'yyyy-MM-dd HH:mm:ss.SSS') AS time"
    return [
        row.asDict()
        for row in spark.sql(f"SELECT {time}, type, subject, data FROM events ORDER BY day, step").collect()
    ]


def files_in(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


def test_two_executors_do_the_work(spark, archived):
    assert len(spark.sparkContext._jsc.sc().statusTracker().getExecutorInfos()) == 3  # The driver is listed too.


def test_the_events_are_those_of_a_plain_import(spark, archived, plain):
    _, out, _ = archived
    assert sorted(path.name for path in (out / "cluster=east").glob("day=*")) == [f"day={day}" for day in DAYS]
    assert archived_events(spark, out) == plain.sql(f"SELECT {EVENT} FROM events ORDER BY step")


def test_the_audit_in_the_docs_runs(spark, archived):
    query = (Path(__file__).parents[2] / "docs/archive.md").read_text().partition("```sql")[2].partition("```")[0]
    rows = spark.sql(query.replace("hdfs:///archive", str(archived[1])).replace("'LOST'", "'RUNNING'")).collect()
    assert {(str(row.month), row.state, row.times) for row in rows} == {("2027-03-01", "RUNNING", 1)}


def test_a_split_file_keeps_its_line_numbers(spark, archived, plain):
    rows = spark.read.parquet(str(archived[1])).where("source LIKE '%/host=rm1/rm 1\\%.log'").orderBy("day", "step")
    numbers = [row.line for row in rows.collect()]
    expected = plain.sql(f"SELECT line FROM events ORDER BY step LIMIT {len(numbers)}")
    assert len(numbers) > 500
    assert numbers == [row["line"] for row in expected]


@pytest.mark.parametrize(
    ("since", "until"), [("2027-03-02 00:00", "2027-03-02 09:00"), ("2027-03-02 17:20", "2027-03-03 11:00")]
)
def test_a_window_equals_the_plain_import(archived, plain, tmp_path, since, until):
    window = clew.open(tmp_path / "window.db")
    window.import_logs(archived[1], since=since, until=until)
    for at in moments(since, until):
        assert alive(window, at) == alive(plain, at)
    assert min(row["started"] or since for row in window.containers(at=since, live=True)) < DAYS[1]
    assert window.verify()["ok"]


def test_an_unreadable_file_is_named_and_the_others_are_archived(archived):
    summary = archived[2][1]
    assert [file["source"].rpartition("/")[2] for file in summary["unreadable"]] == ["broken.log.gz"]
    assert [file["source"].rpartition("/")[2] for file in summary["skipped"]] == ["gc.log"]
    assert len(summary["files"]) == 2


def test_an_interrupted_run_changes_nothing_or_is_finished(spark, archived, tmp_path):
    """What a kill leaves behind is staged output, either unfinished or ready with some days already moved."""
    logs, out, _ = archived
    before, cluster = archived_events(spark, out), out / "cluster=east"
    (cluster / "_staging/events/day=2027-03-02").mkdir(parents=True)
    (cluster / "_staging/events/day=2027-03-02/part-0.parquet").write_bytes(b"half")
    assert archived_events(spark, out) == before
    (cluster / "_ready/events").mkdir(parents=True)
    (cluster / "day=2027-03-03").rename(cluster / "_ready/events/day=2027-03-03")
    with pytest.raises(clew.ClewError, match="interrupted"):
        clew.open(tmp_path / "window.db").import_logs(out)
    assert clew.archive(logs / "rm.log.gz", out, cluster="east")["new_events"] == 0
    assert archived_events(spark, out) == before
    assert not list(cluster.glob("_staging")) + list(cluster.glob("_ready"))


def test_another_zone_or_a_foreign_folder_is_refused(archived):
    logs, out, _ = archived
    with pytest.raises(clew.ClewError, match="archived with the time zone UTC"):
        clew.archive(logs, out, cluster="east", tz="Asia/Tokyo")
    with pytest.raises(clew.ClewError, match="is no archive"):
        clew.archive(logs, logs)
    with pytest.raises(clew.ClewError, match="no such file"):
        clew.archive(logs / "missing", out)


def test_the_command_adds_nothing_the_second_time_and_exits_1_for_the_unreadable_file(archived):
    logs, out, _ = archived
    before = files_in(out)
    command = [sys.executable, "-m", "clew", "archive", logs, out, "--cluster", "east", "--master", MASTER, "--json"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1, result.stderr
    assert "broken.log.gz" in result.stderr
    assert "Traceback" not in result.stderr
    assert json.loads(result.stdout)["new_events"] == 0
    assert files_in(out) == before


def test_the_manuals_bill_gives_the_rms_totals(spark, archived, plain):
    page = (Path(__file__).parents[2] / "docs" / "archive.md").read_text("utf-8")
    sql = page.split("```sql\n")[2].split("```")[0].replace("hdfs:///archive", str(archived[1]))
    expected = plain.sql(
        """SELECT '2027-03' AS month, user, queue, count(*) AS apps,
            sum(json_extract(data, '$.memory_seconds')) AS mb_seconds,
            sum(json_extract(data, '$.vcore_seconds')) AS vcore_seconds, true AS complete
        FROM events JOIN apps ON id = subject WHERE events.type = 'app.summarized'
        GROUP BY user, queue ORDER BY mb_seconds DESC"""
    )
    assert [row.asDict() for row in spark.sql(sql).collect()] == expected != []
