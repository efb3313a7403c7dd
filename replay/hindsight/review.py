"""Brings a store's marks up to date with its log. They depend on the log alone, however it was imported."""

import msgspec

from clew.core.fold.apply import from_snapshot, to_snapshot
from clew.core.inference.hindsight.marks import finish_looking
from clew.core.inference.hindsight.openings import opening_of
from clew.core.state.cluster import Cluster
from clew.core.state.hindsight import Gap, GivenMarks, Mark, Opening
from clew.events.checkpoint_facts import WINDOW_ENDED
from clew.events.gap_facts import LOG_GAP
from clew.events.shapes import is_a
from clew.replay.gaps import gap_at
from clew.replay.gaps import gaps as stored_gaps
from clew.replay.hindsight import breaks
from clew.replay.loop import replay_all
from clew.store.derived import marks
from clew.store.derived.marks import Lookaheads
from clew.store.reader import END, Reader

_SHORT_LOG, _GROWTH = 20_000, 8

_encode = msgspec.json.encode


def is_due(reader: Reader, unchanged_step: int) -> bool:
    """For a writer that commits often. A review may fold the whole log again, so a long one gets them further apart."""
    reviewed, last = marks.reviewed_step(reader), reader.last_step()
    if reviewed is None or reviewed > unchanged_step or last < _SHORT_LOG or last - reviewed > last // _GROWTH:
        return True
    return bool(gap_at(reader, reviewed) or reader.find(LOG_GAP, after_step=reviewed, limit=1))


def review(store: Reader, log: Reader, folded: Cluster | None, to_step: int, unchanged_step: int = END) -> int | None:
    """Returns the last step whose state still holds, or None if they all do.

    `folded` is the state at `to_step`, if that was folded without marks. Events after `unchanged_step` may differ from
    those of the last review.
    """
    if (given := _given(log)) is not None:
        marks.write_lookaheads(store, None)
        return keep_marks(store, given)
    before = marks.load(store)
    if not before and folded is not None and is_whole(folded) and not marks.first_seqs_of_files(log):
        return None
    kept = marks.load_lookaheads(store)
    if kept is not None and kept.step > unchanged_step:
        kept = None
    plain = to_snapshot((not before and folded) or _fold(log, kept and kept.plain, {}, to_step))
    found, with_gaps = _marks(log, plain, kept, stored_gaps(store))
    marks.write_lookaheads(store, Lookaheads(to_step, plain, with_gaps) if found else None)
    return keep_marks(store, found)


def _given(log: Reader) -> dict[int, Mark] | None:
    """Those that a window came with, unless it has grown since."""
    last = log.event(log.last_seq())
    if last is None or not is_a(last, WINDOW_ENDED) or log.runs() != [(1, 1, last.seq)]:
        return None
    try:
        return dict(msgspec.convert(last.data["notes"], GivenMarks).marks)
    except msgspec.ValidationError:  # Another release made them, so this one looks for itself.
        return None


def keep_marks(store: Reader, found: dict[int, Mark]) -> int | None:
    """Returns what `review` does."""
    before, after = marks.load(store), {step: _encode(mark) for step, mark in found.items()}
    if after == before:
        return None
    marks.write(
        store, [(step, one.filtered, _encode(one.gap) if one.gap else None, after[step]) for step, one in found.items()]
    )
    return min(step for step in before.keys() | after.keys() if before.get(step) != after.get(step)) - 1


def is_whole(cluster: Cluster) -> bool:
    """It began with a start of the RM, and nothing has gone missing since."""
    notes = cluster.lookahead
    if notes is None or notes.proofs or cluster.sightings is not None:
        return False
    return not any(seen.apps or seen.nodes or seen.grants or seen.submissions for seen in notes.finished)


def _marks(
    log: Reader, plain: bytes, kept: Lookaheads | None, gaps_then: list[Gap]
) -> tuple[dict[int, Mark], bytes | None]:
    cluster, first_step = from_snapshot(plain), breaks.first_step(log)
    stretches = finish_looking(cluster)
    if breaks.is_filtered(log, cluster, stretches[0] if stretches else None):
        return {1: Mark(filtered=True)}, None
    first_ms = next(log.events(first_step - 1, first_step)).ms if first_step else END
    gaps = breaks.find_gaps(log, cluster, first_ms)
    found, with_gaps = _gap_marks(gaps), None
    if gaps:
        resumed = kept.with_gaps if kept and _places(gaps) == _places(gaps_then) else None
        cluster = _fold(log, resumed, {step: _encode(mark) for step, mark in found.items()}, cluster.step)
        with_gaps = to_snapshot(cluster)
        stretches = finish_looking(cluster)
    for stretch in stretches:
        opening = opening_of(cluster, stretch)
        is_of_use = _tells_anything(opening) and not (gaps and gaps[0].step < (first_step or 0))
        if step := stretch.begins or (is_of_use and first_step):
            mark = found.setdefault(step, Mark())
            mark.begins, mark.opening = True, opening
            if opening.all_on_nodes is not None:
                found.setdefault(max(step, opening.all_on_nodes), Mark()).all_on_nodes = True
    return found, with_gaps


def _tells_anything(opening: Opening) -> bool:
    return msgspec.structs.replace(opening, scheduler=None, all_on_nodes=None) != Opening()


def _places(gaps: list[Gap]) -> list[tuple[int, int | None]]:
    return [(gap.step, gap.end_step) for gap in gaps]


def _gap_marks(gaps: list[Gap]) -> dict[int, Mark]:
    found = {gap.step: Mark(gap=gap) for gap in gaps}
    for gap in gaps:
        if gap.end_step is not None:
            found.setdefault(gap.end_step, Mark()).begins = True
    return found


def _fold(log: Reader, snapshot: bytes | None, given: dict[int, bytes], to_step: int) -> Cluster:
    """Only the state is wanted, so the rows are dropped as they come."""
    cluster = from_snapshot(snapshot) if snapshot else Cluster()
    cluster.marks = given
    with log.replaying(cluster):
        for step in range(cluster.step, to_step, 50_000):
            replay_all(cluster, log.encoded_events(step, min(step + 50_000, to_step)))
            cluster.outbox.clear()
    return cluster
