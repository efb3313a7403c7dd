"""Holds clew's REST replies against those that Hadoop gave."""

import gzip
import json
from datetime import datetime, timedelta
from urllib.parse import parse_qs, urlsplit

from clew.replay.opening import reading
from clew.web.rest import answer


def reply_of(store, path, query, at):
    with reading(store.path) as reader:
        return answer(reader, path, query, at)


def compare(store, scenario, replies):
    """For every value that clew serves: the reply's moment, the way to the value, clew's value and Hadoop's."""
    with gzip.open(scenario, "rt") as lines:
        start = datetime.fromisoformat(json.loads(next(lines))["time"])
    for reply in replies:
        url = urlsplit(reply["path"])
        at = start + timedelta(milliseconds=round(reply["at"] * 1000))
        _, body = reply_of(store, url.path.removeprefix("/ws/v1/cluster"), parse_qs(url.query), at)
        yield from ((reply["at"], *pair) for pair in pairs(body, reply["body"], ()))


def pairs(ours, theirs, way):
    """Lists must have the same entries in the same order. An object may lack fields, but not its only list."""
    if isinstance(ours, dict) and isinstance(theirs, dict) and ours:
        for name, value in ours.items():
            yield from pairs(value, theirs.get(name, "<absent>"), (*way, name))
    elif isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
        for one, other in zip(ours, theirs, strict=True):
            yield from pairs(one, other, way)
    else:
        yield way, ours, theirs
