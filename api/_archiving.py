"""Months of logs into Parquet, on Apache Spark."""

import os
import re
from typing import Any

from clew._base import AnyPath, Paths, listed
from clew.events.errors import ClewError


def archive(
    logs: Paths,
    out: AnyPath,
    *,
    master: str | None = None,
    cluster: str = "default",
    tz: str | None = None,
    encoding: str = "utf-8",
) -> dict[str, Any]:
    """Adds one cluster's logs to an archive, and returns what `clew archive --json` prints.

    Paths are Spark's. It uses the active Spark session if there is one. Files that could not be read are listed under
    `unreadable`, and do not stop the others.
    """
    from clew.ingest.archive.session import check_installed, spark_session
    from clew.ingest.files.chunks import check_encoding
    from clew.replay.when import zone_named

    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}", cluster):
        raise ClewError(
            f"{cluster!r} cannot name a cluster's folder; use letters, digits, dots, dashes and underscores"
        )
    zone_named(tz or "UTC")
    check_encoding(encoding)
    check_installed()
    from clew.ingest.archive.job import Job

    with spark_session(master) as spark:
        return Job(spark, os.fspath(out), cluster).run([os.fspath(path) for path in listed(logs)], tz, encoding)
