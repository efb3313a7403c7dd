"""Copies a window of one store into another: a checkpoint, the events with their records, and what hindsight knew."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from heapq import heapify
from typing import NamedTuple

import msgspec

from clew.core.inference.checkpoints import restate
from clew.core.inference.hindsight.marks import decode
from clew.core.observations.checkpoints import restate_polls
from clew.core.state.cluster import Cluster
from clew.core.state.hindsight import Gap, GivenMarks, Mark, Resumption
from clew.events import checkpoint_facts
from clew.events.facts import APP_STATE
from clew.events.log_facts import APP_SUMMARIZED
from clew.events.shapes import Data, Draft, draft
from clew.replay.evidence import record_length
from clew.replay.gaps import gap_at
from clew.replay.hindsight.review import keep_marks
from clew.replay.moments import cluster_at
from clew.replay.when import Position
from clew.replay.writing.recorder import Recorder
from clew.store.derived import marks
from clew.store.log import encode
from clew.store.packing import pack_text
from clew.store.reader import POLL_NOTE, Reader, Text, decode_data
from clew.store.rows import Rows

CHECKPOINT = "a checkpoint"
"""What its events cite as their source."""

_MOST_KEPT = 250_000
_OF_A_WHOLE_TEXT = ("seam", "begins", "ends", "torn", "scenario", "commands", "skipped", "after_step", "settings")


class Stretch(NamedTuple):
    """Events that are neighbours in both orders, and have one text."""

    first_seq: int
    last_seq: int
    text: int | None


def checkpoint_of(cluster: Cluster) -> list[Draft]:
    """Events which, in an empty store, give what the cluster holds."""
    return [*restate(cluster), *restate_polls(cluster)]


def stretches(reader: Reader, after_step: int, to_step: int) -> Iterator[Stretch]:
    placed = reader.connection.execute("SELECT first_seq, text FROM placements ORDER BY id").fetchall()
    firsts = [first for first, _ in placed] + [reader.last_seq() + 1]
    for run in reader.runs():
        seq, last = run.seq + max(0, after_step + 1 - run.step), run.seq + min(run.length - 1, to_step - run.step)
        while seq <= last:
            at = bisect_right(firsts, seq) - 1
            yield Stretch(seq, min(last, firsts[at + 1] - 1), placed[at][1])
            seq = firsts[at + 1]


class Copied(NamedTuple):
    """Some events of one source."""

    source: str
    span: tuple[int, int]
    records: int
    events: int


class Rewriting:
    """What is done to a window on its way. This one leaves it as it is."""

    def rows(self, rows: Rows) -> Rows:
        return rows

    def text(self, text: Text, lines: list[str], cited: set[int]) -> tuple[Text, list[str]]:
        """`cited` has the index of each line at which a record with an event begins."""
        return text, lines


class Window:
    """Both of its times are in it. It begins with a checkpoint unless it begins with the log."""

    def __init__(self, reader: Reader, from_ms: int, to_ms: int) -> None:
        self._reader, self.from_ms, self.to_ms = reader, from_ms, to_ms
        self._after_step, self._to_step = reader.step_at(ms=from_ms - 1), reader.step_at(ms=to_ms)
        self._stretches = list(stretches(reader, self._after_step, self._to_step))
        self._kept: dict[int, Rows] = {}
        start = cluster_at(reader, Position(step=self._after_step))
        self.checkpoint = _at(from_ms, checkpoint_of(start) if self._after_step else [])
        self._shift = len(self.checkpoint) - self._after_step
        later = marks.load(reader, self._after_step).items()
        self._marks = {step: decode(mark) for step, mark in later if step <= self._to_step}
        is_whole = not self._after_step and self._to_step == reader.last_step() and not self._marks
        last_ms = max([from_ms, *reader.times_of(one.last_seq for one in self._stretches[-1:])])
        if self._to_step < reader.last_step():  # The log goes on, so the quiet end of the window is known too.
            last_ms = to_ms
        needs_ending = not is_whole and reader.source != "run"
        self.ending = _at(last_ms, [*self._names(start), self._hindsight(start)] if needs_ending else [])

    def parts(self, again: bool = False) -> Iterator[tuple[int | None, Rows]]:
        """The events between the checkpoint and the ending, in runs with the id of their text.

        For a caller who will ask `again`, as many are kept as take little memory.
        """
        next_seq = len(self.checkpoint) + 1
        for first, last, text in self._stretches:
            rows = self._kept.pop(first, None) or self._reader.shown_rows(first, last)
            if again and next_seq + len(rows) < _MOST_KEPT:
                self._kept[first] = rows
            if self._reader.source == "run":
                rows = rows.replace(causes=[cause and cause + next_seq - first for cause in rows.causes])
            next_seq += len(rows)
            yield text, rows

    def write(self, recorder: Recorder, name: str = CHECKPOINT, rewriting: Rewriting | None = None) -> list[Copied]:
        """Into an empty store. `name` is the source that the checkpoint cites, and that of the store's first text."""
        rewriting = rewriting or Rewriting()
        ending = rewriting.rows(self.ending)
        if ending:  # With its marks known beforehand, the window is folded only once.
            keep_marks(recorder.reader, dict(msgspec.convert(decode_data(ending[-1][4])["notes"], GivenMarks).marks))
            recorder.cluster.marks = marks.load(recorder.reader)
        if self.checkpoint:
            recorder.append(rewriting.rows(self.checkpoint), self._empty_text(recorder, name, self.from_ms))
            recorder.reader.connection.execute("INSERT INTO meta VALUES ('pruned_ms', ?)", (str(self.from_ms - 1),))
        else:
            recorder.add_text(name, pack_text(""))
        copied = self.extend(recorder, rewriting)
        if ending:
            recorder.append(ending, self._empty_text(recorder, name, self.to_ms))
        return copied

    def extend(self, recorder: Recorder, rewriting: Rewriting | None = None) -> list[Copied]:
        """Only the events between the checkpoint and the ending, for a store that has what came before them."""
        rewriting, copied = rewriting or Rewriting(), []
        added: dict[int | None, tuple[int, str]] = {}
        by_text = defaultdict[int | None, list[Stretch]](list)
        for stretch in self._stretches:
            by_text[stretch.text].append(stretch)
        for key, rows in self.parts():
            if key not in added and (text := self._reader.text_of(by_text[key][0].first_seq)):
                added[key] = self._add_text(recorder, text, by_text[key], rewriting), text.source
            recorder.append(rewriting.rows(rows), added[key][0] if key in added else None)
            if key in added:
                copied.append(Copied(added[key][1], (rows[0][0], rows[-1][0]), len(set(rows.lines)), len(rows)))
        return copied

    def _add_text(self, recorder: Recorder, text: Text, own: list[Stretch], rewriting: Rewriting) -> int:
        """Only its lines from the first record in the window to the last, and it must not seem to cover more."""
        cited = set[int]().union(*(self._reader.cited_lines(one.first_seq, one.last_seq) for one in own))
        first_line, lines = min(cited, default=text.first_line), []
        if cited:
            lines, last = self._reader.lines(text.id), max(cited) - text.first_line
            end = last + (1 if self._reader.source == "run" else record_length(lines, last))
            lines = lines[first_line - text.first_line : end]
        text = text._replace(
            first_line=first_line,
            first_ms=text.first_ms and min(max(text.first_ms, self.from_ms), self.to_ms),
            last_ms=text.last_ms and min(max(text.last_ms, self.from_ms), self.to_ms),
            note=self._note(text.note),
        )
        text, lines = rewriting.text(text, lines, {line - first_line for line in cited})
        return recorder.add_text(text.source, pack_text("\n".join([*lines, ""])), *text[2:])

    def _note(self, note: str | None) -> str | None:
        if note is None or note == POLL_NOTE:
            return note
        fields: Data = {name: value for name, value in decode_data(note).items() if name not in _OF_A_WHOLE_TEXT}
        for name in fields.keys() & {"first_ms", "last_ms"}:
            fields[name] = min(max(fields[name], self.from_ms), self.to_ms)
        return msgspec.json.encode(fields).decode()

    def _empty_text(self, recorder: Recorder, name: str, ms: int) -> int:
        """Like a poll's, it takes no part in the merging of logs."""
        return recorder.add_text(name, pack_text(""), 1, ms, ms, POLL_NOTE)

    def _names(self, start: Cluster) -> Iterator[Draft]:
        """Of the applications whose summary line comes after the window."""
        changes = self._reader.find(APP_STATE, after_step=self._after_step, to_step=self._to_step)
        apps = {*start.apps, *(event.subject or "" for event in changes), *self._planted()}
        later = self._reader.find(APP_SUMMARIZED, checkpoint_facts.APP_NAMED, about=apps, after_step=self._to_step)
        for key, data in {event.subject: event.data for event in later if "name" in event.data}.items():
            named: checkpoint_facts.AppNamed = {"name": data["name"]}
            yield draft(checkpoint_facts.APP_NAMED, key, named | {"type": data["type"]} if "type" in data else named)

    def _planted(self) -> Iterator[str]:
        """The applications that hindsight finds after a gap in the window."""
        return (app.id for mark in self._marks.values() if mark.opening for app in mark.opening.apps)

    def _hindsight(self, start: Cluster) -> Draft:
        given = {step + self._shift: self._moved(mark) for step, mark in self._marks.items()}
        if self.checkpoint:
            spared = [(step + self._shift, node) for step, node in start.inference.spared]
            heapify(spared)
            gap = gap_at(self._reader, self._after_step)
            resumption = Resumption(self._spans(start.inference.steady), spared)
            given[len(self.checkpoint)] = Mark(start.known.filtered, gap=gap and self._gap(gap), resumption=resumption)
        notes = msgspec.to_builtins(GivenMarks(sorted(given.items())))
        return draft(checkpoint_facts.WINDOW_ENDED, None, {"notes": notes})

    def _moved(self, mark: Mark) -> Mark:
        mark.gap = mark.gap and self._gap(mark.gap)
        if opening := mark.opening:
            opening.steady, opening.all_on_nodes = self._spans(opening.steady), None
        if resumption := mark.resumption:
            resumption.steady = self._spans(resumption.steady)
            resumption.spared = [(step + self._shift, node) for step, node in resumption.spared]
        return mark

    def _spans(self, steady: dict[str, list[tuple[int, int]]]) -> dict[str, list[tuple[int, int]]]:
        """One that begins at 0 is under way, and keeps that."""
        return {
            node: [(first and max(1, first + self._shift), last + self._shift) for first, last in spans]
            for node, spans in steady.items()
        }

    def _gap(self, gap: Gap) -> Gap:
        """In the window, an event's seq is its step. The proof of a gap may lie beyond it."""
        step = max(gap.step, self._after_step) + self._shift
        end = gap.end_step + self._shift if gap.end_step is not None and gap.end_step <= self._to_step else None
        proof = self._reader.step_of(gap.proof_seq) or 0
        proof = proof + self._shift if self._after_step < proof <= self._to_step else end or step
        return msgspec.structs.replace(gap, step=step, before_seq=step, end_step=end, after_seq=end, proof_seq=proof)


def _at(ms: int, drafts: list[Draft]) -> Rows:
    return encode([(ms, 0, *one, None, None) for one in drafts])
