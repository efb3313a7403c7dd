"""Runs many simulations of one workload, on every core."""

import gc
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import NamedTuple, cast

from clew.core.state.cluster import Cluster
from clew.events.errors import ClewError
from clew.simulate.whatif.simulation import Simulation
from clew.simulate.whatif.variation import Variation
from clew.simulate.workload.metrics import AppResult
from clew.simulate.workload.model import Workload

Progress = Callable[[float], None]
Trial = tuple[Workload, Variation]


class Outcome(NamedTuple):
    apps: dict[str, AppResult]  # By the id that each had in reality.
    refusals: dict[str, tuple[int, str]]


class OutOfTime(ClewError):
    pass


def cores() -> int:
    """How many trials run at once. A fork shares the workload for nothing, but is safe only without other threads."""
    if "fork" not in multiprocessing.get_all_start_methods() or threading.active_count() > 1:
        return 1
    if multiprocessing.current_process().daemon:  # Such a process may have no children.
        return 1
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_trials(
    trials: Sequence[Trial], progress: Progress, deadline: float | None = None
) -> Iterator[tuple[int, Outcome]]:
    """Each one's index and outcome, as it ends. Raises OutOfTime once `time.monotonic` is past the deadline."""
    shares = [0.0] * len(trials)

    def advance(index: int, share: float) -> None:
        shares[index] = share
        if deadline is not None and time.monotonic() > deadline:
            raise OutOfTime
        progress(sum(shares) / len(shares))

    if len(trials) > 1 and cores() > 1:
        yield from _in_processes(trials, advance)
    else:
        for index, trial in enumerate(trials):
            yield index, _simulate(trial, partial(advance, index))


def _simulate(trial: Trial, progress: Progress) -> Outcome:
    cluster = Cluster()
    simulation = Simulation(trial[0], cluster, lambda _: cluster.outbox.clear(), trial[1])
    return Outcome(simulation.run(progress), simulation.refusals)


def _in_processes(trials: Sequence[Trial], advance: Callable[[int, float], None]) -> Iterator[tuple[int, Outcome]]:
    empty = replace(trials[0][0], jobs=[], commands=[], end_ms=trials[0][0].start_ms)
    _simulate((empty, Variation()), lambda _: None)  # The RM loads its modules as it starts, so do that once for all.
    context, waiting = multiprocessing.get_context("fork"), list(enumerate(trials))[::-1]
    running: dict[Connection, tuple[int, BaseProcess]] = {}
    try:
        while waiting or running:
            while waiting and len(running) < cores():
                (index, trial), (ours, theirs) = waiting.pop(), context.Pipe(duplex=False)
                process = context.Process(target=_serve, args=(trial, theirs), daemon=True)
                with theirs:
                    process.start()
                running[ours] = index, process
            for pipe in cast(list[Connection], wait(running)):
                index, message = running[pipe][0], _receive(pipe)
                if isinstance(message, float):
                    advance(index, message)
                else:
                    _end(pipe, running.pop(pipe)[1])
                    yield index, message
    finally:
        for pipe, (_, child) in running.items():
            _end(pipe, child)


def _receive(pipe: Connection) -> float | Outcome:
    try:
        message: float | Outcome | ClewError = pipe.recv()
    except EOFError:
        raise ClewError("a simulation's process ended early; is the machine out of memory?") from None
    if isinstance(message, ClewError):
        raise message
    return message


def _end(pipe: Connection, process: BaseProcess) -> None:
    process.kill()
    process.join()
    pipe.close()


def _serve(trial: Trial, pipe: Connection) -> None:
    """Ctrl-C is the parent's to act on."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    gc.freeze()
    gc.set_threshold(200_000)
    try:
        pipe.send(_simulate(trial, pipe.send))
    except ClewError as error:
        pipe.send(error)
