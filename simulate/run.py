"""Drives the built-in ResourceManager through a scenario, and records what it decides."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import msgspec

from clew.core.config.catalogue import unmodelled
from clew.core.config.fair.names import is_fair, overlaid
from clew.core.config.properties import CS
from clew.core.rm.resource_manager import SCHEDULER_VERSION
from clew.core.rm.restarts import check_settings
from clew.events.commands import QUEUES_REFRESH, START
from clew.events.errors import ClewError
from clew.events.shapes import is_a
from clew.ingest.conf.files import read_settings
from clew.replay.moments import cluster_at
from clew.replay.when import Position
from clew.replay.writing.recorder import Recorder, recording
from clew.simulate.deciding import Decider, Outcome, Task, decide
from clew.simulate.run_progress import Progress, RunNote, digest, find_progress, notes, prefix_digests
from clew.simulate.scenario.blocks import DEFAULT_GAP_MS, Step
from clew.simulate.scenario.reading import Scenario, read_scenario, too_early
from clew.simulate.scenario.steps import COMMANDS
from clew.store.packing import pack_text

COMMIT_EVERY = 50_000
"""Events. An interruption loses at most these, and the next run decides them again. They wait in memory."""

ONE_QUEUE = {CS + "root.queues": "default", CS + "root.default.capacity": "100"}


class Listener(NamedTuple):
    """`outcomes` hears only of what is safely stored. With `from_the_top` it also hears what an earlier run did."""

    outcomes: Callable[[list[Outcome]], None]
    warning: Callable[[str], None]
    note: Callable[[str], None] = lambda _: None
    from_the_top: bool = True


def run_file(
    path: Path, given: str | PathLike[str] | Scenario, conf: Sequence[str | PathLike[str]], listener: Listener
) -> None:
    """Runs those of the scenario's commands that the store has not run yet."""
    settings = read_settings(conf)
    with Decider(COMMIT_EVERY) as decider:
        on_block = None if path.exists() else partial(_decide_ahead, decider, settings)
        scenario = given if isinstance(given, Scenario) else read_scenario(given, on_block)
        if scenario.first is None:
            if not path.exists():
                raise ClewError(f"{scenario.name} holds no commands")
            listener.note(f"{scenario.name} holds no commands; nothing was added")
            return
        files = [] if isinstance(given, Scenario) else [Path(one) for one in (given, *conf) if one != "-"]
        with recording(path, "run", made_from=files) as recorder:
            unreported = _Run(recorder, decider, scenario, settings, listener).finish(scenario.first)
    listener.outcomes(unreported)


def _decide_ahead(decider: Decider, settings: Mapping[str, str], checked: Scenario) -> None:
    """Nothing of it is stored or shown until the whole scenario has passed."""
    if (start := checked.first) and start.op == START:
        decider.guess(Task(0, start.at_ms or 0, 0, _starting_conf(settings, start)), checked)


def _starting_conf(settings: Mapping[str, str], start: Step) -> dict[str, str]:
    merged = overlaid(settings, start.data.get("conf", {}))
    if CS + "root.queues" not in settings and not is_fair(merged):
        merged = {**ONE_QUEUE, **merged}
    return {name: value for name, value in merged.items() if value is not None}


class _Run:
    def __init__(
        self, recorder: Recorder, decider: Decider, scenario: Scenario, settings: Mapping[str, str], listener: Listener
    ) -> None:
        self.recorder, self.reader, self.decider = recorder, recorder.reader, decider
        self.scenario, self.settings, self.listener = scenario, settings, listener
        self.start = self.reader.event(1)
        self.origin_ms = self.start.ms if self.start else 0
        self.now_ms = recorder.cluster.ms - self.origin_ms
        self.conf = self.start.data.get("conf", {}) if self.start and is_a(self.start, START) else {}

    def finish(self, first: Step) -> list[Outcome]:
        """Returns the outcomes that the last commit is yet to make safe."""
        earlier = [note for _, note in notes(self.reader)]
        digests = prefix_digests(self.scenario, [self.scenario.count, *(note.commands for note in earlier)])
        progress = find_progress(self.reader, self.scenario, digests, self.now_ms) if self.start else None
        done = progress.done if progress else 0
        if self.start:
            self._check_continuation(islice(self.scenario, done, None), earlier)
        else:
            self._prepare_start(first)
        if progress:
            self._report_earlier_run(progress)
        if done == self.scenario.count:
            return []
        if earlier and earlier[0].scheduler_version != SCHEDULER_VERSION:
            self.listener.warning(f"{self.reader.path} was run by another version of clew's scheduler")
        return self._record(done, self._text(digests[self.scenario.count], progress))

    def _prepare_start(self, step: Step) -> None:
        if step.op != START:
            raise self.scenario.fault(step.line, f"op: the first command of a new store is start, not {step.op}")
        own = step.data.get("conf", {})
        self.conf, self.origin_ms = _starting_conf(self.settings, step), step.at_ms or 0
        try:
            check_settings(self.conf)
        except ClewError as refusal:
            reason = f"Hadoop would not start: {refusal}"
            raise (ClewError(reason) if self.settings else self.scenario.fault(step.line, f"conf: {reason}")) from None
        warnings = unmodelled(self.conf)
        overridden = [name for name, value in self.settings.items() if own.get(name, value) != value]
        warnings += [f"{name}: the scenario's value wins over the one from --conf" for name in overridden]
        for warning in warnings:
            self.listener.warning(warning)

    def _check_continuation(self, steps: Iterator[Step], earlier: list[RunNote]) -> None:
        """The scenario's own order is checked already, so only its first stated time can be too early."""
        if self.settings and not (earlier and earlier[-1].settings == digest(self.settings)):
            raise ClewError(f"{self.reader.path} started with other settings; use queues.refresh, or a new store")
        earliest_ms = self.now_ms
        for step in steps:
            if step.op == START:
                reason = f"op: {self.reader.path} holds another run; leave out start to continue it, or use a new store"
                raise self.scenario.fault(step.line, reason)
            if step.at_ms is not None:
                if step.at_ms < earliest_ms:
                    raise self.scenario.fault(step.line, too_early(step.at_ms, earliest_ms, "the command before it"))
                return
            earliest_ms += DEFAULT_GAP_MS

    def _report_earlier_run(self, progress: Progress) -> None:
        """Replies are not stored, so those of an earlier run are decided again, and nothing is recorded."""
        whole = progress.done == self.scenario.count
        self.listener.note(
            f"{self.reader.path} has already run "
            + ("this scenario; nothing was added" if whole else f"{progress.done:,} of these commands; going on")
        )
        if self.listener.from_the_top:
            cluster = cluster_at(self.reader, Position(step=progress.note.after_step))
            task = Task(0, self.origin_ms, max(0, cluster.ms - self.origin_ms), self.conf)
            for outcome in decide(cluster, task, islice(self.scenario, progress.done)):
                self.listener.outcomes([outcome])
                cluster.outbox.clear()

    def _text(self, identity: str, progress: Progress | None) -> int:
        """Reusing the text of an interrupted run makes the store the same as that of an unbroken one."""
        if progress and (progress.note.scenario, progress.note.scheduler_version) == (identity, SCHEDULER_VERSION):
            return progress.text.id
        settings = digest(self.settings) if self.settings and not self.start else None
        note = RunNote(SCHEDULER_VERSION, settings=settings)
        if self.scenario.name:
            skipped, after_step = (
                (progress.done, progress.note.after_step) if progress else (0, self.recorder.cluster.step)
            )
            note = RunNote(SCHEDULER_VERSION, identity, self.scenario.count, skipped, after_step, settings)
        latest = next(notes(self.reader), None)
        if latest and latest[1] == note:
            return latest[0].id
        return self.recorder.add_text(
            self.scenario.name or "Python", pack_text(""), note=msgspec.json.encode(note).decode()
        )

    def _record(self, done: int, text: int) -> list[Outcome]:
        recorder, task = self.recorder, Task(done, self.origin_ms, self.now_ms, self.conf)
        recorder.validated_types = COMMANDS - {START}  # Which has since been given its settings.
        unreported: list[Outcome] = []
        for batch in self.decider.decide_for(recorder.projector, task, self.scenario):
            for outcome in batch.outcomes:
                recorder.append_decided(outcome.events, text, outcome.line)
                _, op, _, data = outcome.events[0]
                if op == QUEUES_REFRESH and "error" not in outcome.reply:
                    self._warn_of_changes(data.get("conf", {}))
            unreported += batch.outcomes
            if batch.commits:
                recorder.commit(indexed=False)
                self.listener.outcomes(unreported)
                unreported = []
        return unreported

    def _warn_of_changes(self, changes: Mapping[str, str | None]) -> None:
        given = {name: value for name, value in changes.items() if value}
        for warning in unmodelled(self.recorder.cluster.settings, given):
            self.listener.warning(warning)
