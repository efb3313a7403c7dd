"""Every stretch of time that an application spent on the way to a running AM."""

from typing import NamedTuple

from clew.explain.report.window import Window
from clew.explain.why.timeline.stages import Stage, Stretch

LONG_MS = {"acceptance": 60_000, "container": 60_000, "launch": 60_000, "registration": 300_000}
"""An AM may need minutes to fetch its files and register. The RM's own steps take seconds."""


class Wait(NamedTuple):
    """One stage. It has several parts if the application was moved, or if the wait began before the log."""

    parts: list[Stretch]

    @property
    def app(self) -> str:
        return self.parts[0].app

    @property
    def stage(self) -> Stage:
        return self.parts[0].stage

    @property
    def start_ms(self) -> int:
        return self.parts[0].start_ms

    @property
    def end_ms(self) -> int:
        return self.parts[-1].end_ms

    @property
    def is_open(self) -> bool:
        return self.parts[-1].is_open

    @property
    def length_ms(self) -> int:
        return self.end_ms - self.start_ms

    @property
    def is_long(self) -> bool:
        return self.length_ms >= LONG_MS[self.stage]


def waits(window: Window) -> list[Wait]:
    """Those that reach into the span. Nothing is known of a wait in a gap, or while the RM is down."""
    found: list[Wait] = []
    for one in window.stretches:
        if one.stage == "running" or not (one.is_seen or one.end_ms <= window.extent[0]):
            continue
        if found and (found[-1].app, found[-1].stage, found[-1].end_ms) == (one.app, one.stage, one.start_ms):
            found[-1].parts.append(one)
        else:
            found.append(Wait([one]))
    return [wait for wait in found if wait.end_ms >= window.from_ms]
