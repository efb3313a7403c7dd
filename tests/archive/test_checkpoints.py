"""A cluster that is restated at any event, and then given the rest of the log, ends up as the whole log does."""

import gzip

import msgspec
import pytest
from stores import RECORDINGS

import clew
from clew.core.projections.tables import TABLES
from clew.core.state.cluster import Cluster
from clew.events.catalogue import CATALOGUE
from clew.replay.loop import numbered, replay_all
from clew.replay.writing.cutting import checkpoint_of
from clew.store.log import encode

IN_NOTES = {"untracked", "demands", "blacklist", "am_blacklist", "stated_am_limit"}

FAMILIES = ["admin", "fair", "faults", "partitions", "reservations", "resizing", "restart"]


def fold(cluster, rows):
    replay_all(cluster, numbered(rows, cluster.step + 1))


def restated(cluster, ms):
    return encode([(ms, 0, *draft, None, None) for draft in checkpoint_of(cluster)])


def logged_rows(tmp_path, family, skipped_share):
    lines = gzip.decompress((RECORDINGS / f"workloads/{family}/{family}-1.log.gz").read_bytes()).splitlines(True)
    (tmp_path / "rm.log").write_bytes(b"".join(lines[int(len(lines) * skipped_share) :]))
    store = clew.open(tmp_path / "whole.db")
    store.import_logs(tmp_path / "rm.log")
    with store._reading() as reader:
        return [(ms, 0, *event, None, None) for _, ms, *event, _ in reader.encoded_events()]


def shown(cluster):
    tables = {name: sorted(TABLES[name].live(cluster), key=repr) for name in TABLES if TABLES[name].key}
    return tables | {"resizes": sorted((row[1:] for row in tables["resizes"]), key=repr)}  # Without the seq.


def resumed(cluster):
    copy = Cluster()
    fold(copy, restated(cluster, cluster.ms))
    return copy


@pytest.mark.parametrize(("family", "skipped_share"), [(name, 0) for name in FAMILIES] + [("reservations", 0.45)])
@pytest.mark.slow
def test_a_checkpoint_leads_to_the_same_tables(tmp_path, family, skipped_share):
    rows = logged_rows(tmp_path, family, skipped_share)
    whole, chained = Cluster(), Cluster()
    for start in range(0, len(rows), 53):
        chained = resumed(chained)
        assert shown(chained) == shown(whole)
        for cluster in (whole, chained):
            fold(cluster, rows[start : start + 53])
        assert shown(chained) == shown(whole), f"after event {start}"


def test_a_checkpoint_carries_every_field(tmp_path):
    """If this fails, a field was added to the state: add it to the checkpoints' events."""
    rows, cluster = logged_rows(tmp_path, "faults", 0), Cluster()
    fold(cluster, rows[: len(rows) // 2])
    given = {}
    for _, _, kind, *_ in restated(cluster, cluster.ms):
        given.setdefault(kind, set()).update(CATALOGUE[kind].data.__annotations__)
    derived = {"id", "state_seq", "pinned", "usage", "app", "attempt", "containers", "reservation", "parent", "users"}
    for table in ("containers", "attempts", "apps", "nodes", "queues"):
        fields = {field.encode_name for field in msgspec.structs.fields(next(iter(getattr(cluster, table).values())))}
        assert fields - given[f"{table[:-1]}.restated"] <= derived | {"active_apps", "pending_apps"} | IN_NOTES


def test_a_note_of_another_release_is_passed_over():
    cluster = Cluster()
    notes = {"notes": {"leaving": ["other", "shape"], "gone": 1, "chosen": "kept"}, "unsized_departures": []}
    fold(cluster, [(1, 0, "context.restated", None, msgspec.json.encode(notes), None, None)])
    assert (cluster.inference.leaving, cluster.inference.chosen) == ({}, "kept")
