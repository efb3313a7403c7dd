"""Starts Spark for the archive's job, or says what is missing."""

import os
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from clew.events.errors import ClewError
from clew.ingest.archive.hadoop_files import java_reason
from clew.ingest.files.chunks import check_encoding
from clew.replay.when import zone_named

_ON_THIS_MACHINE = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.sql.shuffle.partitions": str(2 * (os.cpu_count() or 1)),
}


def archive(
    logs: Sequence[str], out: str, master: str | None, cluster: str, tz: str | None, encoding: str
) -> dict[str, object]:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}", cluster):
        raise ClewError(
            f"{cluster!r} cannot name a cluster's folder; use letters, digits, dots, dashes and underscores"
        )
    zone_named(tz or "UTC")
    check_encoding(encoding)
    _check_installed()
    from clew.ingest.archive.job import Job

    with _spark_session(master) as spark:
        return Job(spark, out, cluster).run(logs, tz, encoding)


def _check_installed() -> None:
    if find_spec("pyspark") is None:
        raise ClewError("archive needs Apache Spark; install it with: pip install 'yarn-clew[spark]'")
    home = os.environ.get("JAVA_HOME")
    if not (Path(home, "bin", "java").exists() if home else shutil.which("java")):
        where = f"JAVA_HOME is {home}, which has no bin/java" if home else "there is no java on the PATH"
        raise ClewError(f"archive needs Java 17 or later, but {where}; install one, such as openjdk-17-jre-headless")


@contextmanager
def _spark_session(master: str | None) -> Iterator[Any]:
    """A session of our own settings. A Spark that the caller has started is used, and left running."""
    from py4j.protocol import Py4JError
    from pyspark.errors import PySparkException
    from pyspark.sql import SparkSession

    running = SparkSession.getActiveSession()
    try:
        spark = running or _start(master)
        try:
            yield spark.newSession()
        finally:
            if not running:
                spark.stop()
    except (Py4JError, PySparkException) as error:
        raise ClewError(f"Spark failed: {java_reason(error)}") from error


def _start(master: str | None) -> Any:
    from pyspark.sql import SparkSession

    builder = SparkSession.builder.appName("clew archive").config("spark.log.level", "ERROR")
    is_submitted = "PYSPARK_GATEWAY_PORT" in os.environ
    if master or not is_submitted:
        builder = builder.master(master or "local[*]")
    if not is_submitted and (master or "local").startswith("local"):
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        builder = builder.config(map=_ON_THIS_MACHINE)
    return builder.config("spark.ui.showConsoleProgress", sys.stderr.isatty()).getOrCreate()
