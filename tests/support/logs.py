"""Logs for tests of the import, and ways to cut them up."""

import gzip
import re
import time
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import pairwise
from zoneinfo import ZoneInfo

from stores import RECORDINGS

import clew
from clew.replay.opening import reading

STAMP = re.compile(r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d,\d{3}", re.MULTILINE)
RM = "org.apache.hadoop.yarn.server.resourcemanager"


@cache
def recorded(name="cases/container-killed"):
    return gzip.decompress((RECORDINGS / f"{name}.log.gz").read_bytes()).decode()


def records_of(text):
    starts = [found.start() for found in STAMP.finditer(text)]
    return [text[start:end] for start, end in pairwise([*starts, len(text)])]


def retimed(text, change):
    """`change` takes and returns a naive datetime."""

    def restamp(found):
        moment = change(datetime.fromisoformat(found[0]))
        return moment.isoformat(" ", "milliseconds").replace(".", ",")

    return STAMP.sub(restamp, text)


def later(text, **delta):
    return retimed(text, lambda moment: moment + timedelta(**delta))


def printed_in(zone, text):
    return retimed(text, lambda time: time.replace(tzinfo=UTC).astimezone(ZoneInfo(zone)).replace(tzinfo=None))


def allocation(stamp, number, old="NEW", new="ALLOCATED"):
    container = f"container_1772442000000_0001_01_{number:06}"
    return f"{stamp} INFO {RM}.rmcontainer.RMContainerImpl: {container} Container Transitioned from {old} to {new}\n"


def save(folder, content, name=None):
    path = folder / (name or f"file-{len(list(folder.iterdir()))}.log")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def imported(folder, *calls, **options):
    """A new store. Each call is one file's content, or a list of several."""
    folder.mkdir(exist_ok=True)
    store = clew.open(folder / f"store-{len(list(folder.iterdir()))}.db")
    for call in calls:
        contents = call if isinstance(call, list) else [call]
        store.import_logs(*[save(folder, content) for content in contents], **options)
    return store


def history(store):
    """Every event in replay order. Two stores that agree on this agree on every state."""
    with reading(store.path) as reader:
        return [(event.ms, event.type, event.subject, event.data) for event in reader.events()]


def digest(store):
    with reading(store.path) as reader:
        return reader.digest()


def cut_up(text, random, count, mid_line=False, overlap=False):
    """Pieces that cover the text. Each spans a second, since nothing tells the order of pieces of one instant."""
    places = range(1, len(text)) if mid_line else [found.end() for found in re.finditer("\n", text[:-1])]
    while True:
        cuts = [0, *sorted(random.sample(range(len(places)), count - 1)), len(places)]
        reach = [random.choice([0, 1, 2, 5, 40, 300]) * (150 if mid_line else 1) * overlap for _ in cuts]
        bounds = [
            (places[start] if index else 0, places[end + more] if end + more < len(places) else len(text))
            for index, ((start, end), more) in enumerate(zip(pairwise(cuts), reach, strict=False))
        ]
        pieces = [text[start:end] for start, end in bounds]
        if all(len({stamp[:19] for stamp in STAMP.findall(piece[: piece.rfind("\n")])}) > 2 for piece in pieces):
            return pieces


def in_calls(pieces, random):
    """The pieces in any order, some alone and some together."""
    calls = [[] for _ in pieces]
    for piece in random.sample(pieces, len(pieces)):
        random.choice(calls).append(piece)
    return [call for call in calls if call]


def jittered(text, random):
    """As on a real RM, some records are written a little after they were stamped."""
    return "".join(
        later(record, milliseconds=-random.choice([1, 2, 20, 240])) if random.random() < 0.03 else record
        for record in records_of(text)
    )


def wait_until(condition):
    for _ in range(1200):
        if condition():
            return
        time.sleep(0.05)
    raise TimeoutError
