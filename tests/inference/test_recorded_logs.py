"""The fold of each recorded log, whole and in part, against what the real RM held."""

import random
from functools import cache
from pathlib import Path
from statistics import fmean

import pytest
from folding import STATE_TABLES, Fold, events_of, known_cells, read_gzip, truths, wrong_cells
from stores import RECORDINGS

from clew.core.fold.apply import from_snapshot, to_snapshot
from clew.core.state.invariants import violations
from clew.ingest.parser import parse, records

STEMS = sorted(
    str(path).removesuffix(".log.gz") for path in RECORDINGS.rglob("*.log.gz") if "settings" not in path.parts
)
BUSY = [stem for stem in STEMS if "workloads" in stem or stem.endswith("moved-while-pending")]
RESHAPED = ["parent-becomes-leaf", "queue-stopped", "queues-added-and-removed"]
AUDITED = {"container.charged", "container.discharged", "app.submitted", "app.concluded", "app.summarized"}
SHOWN = {"containers": ["vcores"], "attempts": ["state"], "apps": ["state", "user", "queue", "allocated_mb"]}
SHOWN |= {"nodes": ["state", "memory_mb", "partition"], "queues": []}

# A null is never wrong, so each test also needs this share of the RM's cells to be known. Raise them as the fold gains.
WHOLE_FLOOR, FAIR_FLOOR, FAIR_UNAUDITED_FLOOR = 0.84, 0.74, 0.48
FAIR_INCIDENT_FLOOR = 0.55
MID_LIFE_FLOORS = {
    "admin-1": 0.38, "basic-1": 0.32, "dominant-1": 0.29, "fair-1": 0.56, "faults-1": 0.35, "locality-1": 0.40,
    "moved-while-pending": 0.68, "partitions-1": 0.22, "preemption-1": 0.26, "queues-1": 0.61, "reservations-1": 0.40,
    "resizing-1": 0.20, "restart-1": 0.84,
    "auto-queues-1": 0.39, "auto-queues-2": 0.48, "gpus-2": 0.71,
}  # fmt: skip


def each(stems):
    return pytest.mark.parametrize("stem", stems, ids=lambda stem: stem.rpartition("/")[2])


@cache
def events(stem):
    return events_of(read_gzip(f"{stem}.log.gz"))


def moments(stem, folded, count):
    """Moves the fold through about `count` of the recording's moments, the last among them."""
    stride, last = max(1, len(folded.events) // count), 0
    for ms, truth in truths(stem):
        if folded.to(ms).done >= min(last + stride, len(folded.events)) and folded.done > last:
            last = folded.done
            yield truth


def unknown_cells(folded, truth):
    for name, columns in SHOWN.items():
        ours = folded.by_id(name)
        for key, row in truth[name].items():
            needed = [] if row.get("state") in ("RESERVED", "UNRESERVED") else columns
            if name == "queues" and "fair_share_mb" in row and not row.get("used_mb"):
                continue  # A FairScheduler logs no idle queue.
            if key not in ours or any(ours[key][column] is None for column in needed):
                yield name, key


@pytest.mark.sweep
@each(STEMS)
def test_a_whole_log_gives_the_truth_and_no_findings(stem):
    folded, known = Fold(events(stem)), []
    for truth in moments(stem, folded, 12):
        known += known_cells(folded, truth)
        assert list(wrong_cells(folded, truth)) == []
        assert list(unknown_cells(folded, truth)) == []
    folder = "/".join(Path(stem).parts[-3:-1])
    assert fmean(known) >= {"workloads/fair": FAIR_FLOOR, "recordings/fair": FAIR_INCIDENT_FLOOR}.get(
        folder, WHOLE_FLOOR
    )
    assert folded.rows("findings") == []
    assert violations(folded.cluster) == []


@each([str(RECORDINGS / "settings" / name) for name in RESHAPED])
def test_queues_that_a_refresh_removes_or_reshapes(stem):
    folded = Fold(events(stem))
    for ms, truth in truths(stem):
        assert list(wrong_cells(folded.to(ms), truth)) == []
        assert [cell for cell in unknown_cells(folded, truth) if cell[0] == "apps"] == []


def test_no_leaf_has_counts_while_a_fair_scheduler_has_not_said_where_an_application_went():
    stem = str(RECORDINGS / "settings" / "acls-fair")
    folded, counts = Fold(events(stem)), []
    for ms, truth in truths(stem):
        assert list(wrong_cells(folded.to(ms), truth)) == []
        if queue := folded.by_id("queues").get("root.open"):
            counts.append(queue["pending_apps"])
    assert None in counts
    assert counts[0] is not None


def test_a_miscounting_queue_has_no_count_between_an_ambiguous_activation_and_its_next_line():
    stem = str(RECORDINGS / "logs" / "activated-after-a-move")
    folded, counts = Fold(events(stem)), []
    for ms, truth in truths(stem):
        counts.append(
            (folded.to(ms).by_id("queues")["root.etl"]["active_apps"], truth["queues"]["root.etl"]["active_apps"])
        )
    assert all(ours in (None, true) for ours, true in counts)
    assert (None, 6) in counts
    assert counts[-1][0] is not None


def test_a_name_that_moves_to_another_parent_means_the_new_queue():
    folded = Fold(events(str(RECORDINGS / "settings" / "parent-becomes-leaf"))).to()
    changes = {"yarn.scheduler.capacity.root.a.queues": "x", "yarn.scheduler.capacity.root.a.x.capacity": "100"}
    app, ms = "application_1772442000000_0009", folded.cluster.ms
    folded.events = [*folded.events, (ms, "settings.changed", None, {"changes": changes})]
    folded.events.append((ms, "app.placed", app, {"queue": "x", "user": "ana"}))
    assert folded.to().by_id("apps")[app]["queue"] == "root.a.x"


@each(BUSY)
def test_every_message_is_understood(stem):
    found = records(read_gzip(f"{stem}.log.gz"))
    assert [record for record in found if parse(*record[2:]) is None] == []


@pytest.mark.sweep
@each(BUSY)
def test_a_log_that_begins_anywhere_is_never_wrong_even_without_hindsight(stem):
    folded = Fold(events(stem)[random.Random(stem.rpartition("/")[2]).randrange(len(events(stem)) * 3 // 4) :])
    known = []
    for truth in moments(stem, folded, 25):
        known += known_cells(folded, truth)
        assert list(wrong_cells(folded, truth)) == []
    assert fmean(known) >= MID_LIFE_FLOORS[Path(stem).name]
    assert folded.rows("findings") == []
    assert violations(folded.cluster) == []


@pytest.mark.sweep
@each(BUSY)
def test_without_the_audit_log_nothing_is_wrong(stem):
    folded = Fold([event for event in events(stem) if event[1] not in AUDITED])
    known = []
    for truth in moments(stem, folded, 10):
        known += known_cells(folded, truth)
        assert list(wrong_cells(folded, truth)) == []
    assert fmean(known) >= (FAIR_UNAUDITED_FLOOR if stem.endswith("fair-1") else WHOLE_FLOOR)


@pytest.mark.sweep
@each(BUSY)
def test_audit_lines_that_come_late_and_twice_change_nothing(stem):
    twice = events(stem) + [event for event in events(stem) if event[1] in AUDITED]
    merged = Fold(sorted(twice, key=lambda event: (event[0], event[1] in AUDITED))).to()
    plain = Fold(events(stem)).to()
    assert [merged.by_id(name) for name in STATE_TABLES] == [plain.by_id(name) for name in STATE_TABLES]


@pytest.mark.sweep
@each(BUSY)
def test_a_snapshot_holds_all_that_the_fold_remembers(stem):
    later = events(stem)[len(events(stem)) // 3 :]
    restored = Fold(later)
    for event in later[::97]:
        restored.cluster = from_snapshot(to_snapshot(restored.to(event[0]).cluster))
    assert to_snapshot(restored.to().cluster) == to_snapshot(Fold(later).to().cluster)


@pytest.mark.sweep
@pytest.mark.parametrize("seed", range(24))
def test_lost_repeated_and_misplaced_lines_never_break_the_books(seed):
    pick, whole = random.Random(seed), events(BUSY[seed % len(BUSY)])
    mangled = [(event[0], *pick.choice(whole)[1:]) if pick.random() < 0.1 else event for event in whole]
    folded = Fold(mangled[pick.randrange(len(whole) // 2) * (seed % 2) :])
    for event in whole[:: len(whole) // 4]:
        assert violations(folded.to(event[0]).cluster) == []
