"""Months of logs into Parquet, on Apache Spark."""

import os

from clew._paths import AnyPath, Paths, listed
from clew.events.shapes import Data
from clew.ingest.archive import session


def archive(
    logs: Paths,
    out: AnyPath,
    *,
    master: str | None = None,
    cluster: str = "default",
    tz: str | None = None,
    encoding: str = "utf-8",
) -> Data:
    """Adds one cluster's logs to an archive, and returns what `clew archive --json` prints.

    Paths are Spark's. It uses the active Spark session if there is one. Files that could not be read are listed under
    `unreadable`, and do not stop the others.
    """
    paths = [os.fspath(path) for path in listed(logs)]
    return session.archive(paths, os.fspath(out), master, cluster, tz, encoding)
