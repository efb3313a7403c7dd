"""Compares a window with the store that it was cut from."""

import gzip
import re
from datetime import UTC, datetime

from stores import RECORDINGS

import clew

FREE_TEXT = ("diagnostics", "report")


def recorded(name):
    return gzip.decompress((RECORDINGS / name).read_bytes()).decode()


def store_of(folder, *texts, suffix="log"):
    """Of logs, or of one scenario."""
    paths = [folder / f"{number}.{suffix}" for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    store = clew.open(folder / "whole.db")
    store.import_logs(*paths) if suffix == "log" else store.run(*paths)
    return store


def times(store, *shares):
    """Those of the events at these shares of the log."""
    found = [row["ms"] for row in store.sql("SELECT DISTINCT ms FROM log ORDER BY ms")]
    return [datetime.fromtimestamp(found[int(share * (len(found) - 1))] / 1000, UTC) for share in shares]


def figures(store, at, stand_ins=None):
    """All that is alive. With `stand_ins` it is given its real names back."""
    state = store.state(at).as_dict()
    pattern = re.compile("|".join(sorted(map(re.escape, stand_ins or ["\0"]), key=len, reverse=True)))

    def row_text(row):
        return pattern.sub(lambda found: stand_ins[found[0]], repr([row[key] for key in row if key not in FREE_TEXT]))

    over = (None, "FORGOTTEN", "UNRESERVED", "FINISHED", "FAILED", "KILLED", "COMPLETED", "RELEASED", "EXPIRED")
    tables = {name: [row for row in state[name] if row["state"] not in over] for name in ("apps", "containers")}
    tables |= {name: state[name] for name in ("queues", "queue_users")}
    tables["nodes"] = [row | {"attributes": len(row["attributes"] or ())} for row in state["nodes"]]
    return {name: sorted(map(row_text, rows)) for name, rows in tables.items()}
