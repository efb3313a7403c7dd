"""Logs that span several days, and what a window of them has to show."""

import gzip
import re
from datetime import datetime, timedelta

from stores import RECORDINGS

_STAMP = re.compile(r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(?=,\d{3})", re.MULTILINE)
START = datetime(2027, 3, 1, 6)


def slowed_log(family, factor=1000):
    """A recording's log whose four minutes take nearly three days, so that containers run across midnight."""
    text = gzip.decompress((RECORDINGS / f"workloads/{family}/{family}-1.log.gz").read_bytes()).decode()
    first = datetime.fromisoformat(_STAMP.search(text)[0])
    slowed = _STAMP.sub(lambda at: str(START + (datetime.fromisoformat(at[0]) - first) * factor), text)
    return re.sub(r",finishTime=\d+", "", slowed)


def moments(since, until, count=6):
    first, last = datetime.fromisoformat(since), datetime.fromisoformat(until)
    return [str(first + timedelta(seconds=(last - first).total_seconds() * n // count)) for n in range(count + 1)]


def alive(store, at):
    """Without applications' names, which come from summaries that may lie beyond a window."""
    state = store.state(at)
    apps = [app | {"name": None, "type": None} for app in state.apps(live=True)]
    tables = state.queues(), state.nodes(), state.attributes(), apps, state.containers(live=True)
    return dict(zip(("queues", "nodes", "attributes", "apps", "containers"), tables, strict=True))
