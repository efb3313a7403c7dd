"""One thing that went wrong, with its consequences, and how findings are ranked."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import log10
from typing import Self

from clew.events.shapes import AnyEvent

WEIGHTS = {
    "rm-crash": 100,
    "state-store": 90,
    "no-active-rm": 90,
    "start-failed": 80,
    "rm-restart": 75,
    "rm-unreachable": 80,
    "node-lost": 65,
    "node-unhealthy": 65,
    "zookeeper-lost": 65,
    "bad-node": 65,
    "node-turned-away": 60,
    "node-cut-off": 55,
    "launch-failed": 55,
    "nodes-blacklisted": 50,
    "token-renewal": 50,
    "bad-disk": 45,
    "request-failed": 40,
    "over-limit": 40,
    "app-failed": 50,
    "invalid-ask": 50,
    "token-expired": 45,
    "preemption": 45,
    "long-wait": 38,
    "starved": 30,
    "long-reservation": 38,
    "event-lag": 35,
    "log-gap": 30,
    "illegal-transition": 25,
    "accounting-mismatch": 25,
    "container-failed": 28,
    "error": 20,
    "node-error": 20,
}
# fmt: off
OF_THE_RM = (
    "rm-crash", "state-store", "no-active-rm", "start-failed", "rm-restart", "rm-unreachable", "zookeeper-lost",
    "event-lag", "log-gap",
)
# fmt: on
MILD, MENDED = 0.4, 0.7
"""The part of its weight that a finding keeps if it hurt nothing, or if it was meant or has been mended."""


@dataclass
class Finding:
    """`count` is how often it happened, `apps` and `containers` are what it hit, and `lost_ms` is time waited."""

    kind: str
    first: AnyEvent
    subject: str | None
    summary: str
    until_ms: int | None = None
    count: int = 1
    details: list[str] = field(default_factory=list)
    apps: list[str] = field(default_factory=list)
    containers: int = 0
    lost_ms: int = 0
    causes: dict[str, int] = field(default_factory=dict)  # Of waiting: the milliseconds of each, most first.
    moments: dict[str, int] = field(default_factory=dict)  # By id, when `why` shows what this says of it.
    discount: float = 1
    cited: list[AnyEvent] = field(default_factory=list)
    next: list[list[str]] = field(default_factory=list)

    @classmethod
    def of(cls, kind: str, events: Sequence[AnyEvent], summary: str) -> Self:
        """For something that happened once for each event. It is about the first one's subject, and cites that."""
        return cls(kind, events[0], events[0].subject, summary, events[-1].ms, len(events), cited=[events[0]])

    @property
    def score(self) -> float:
        """Each tenfold of applications hit is worth about one step down the list of kinds."""
        reach = 12 * log10(1 + len(set(self.apps))) + 3 * log10(1 + self.containers)
        return WEIGHTS[self.kind] * self.discount + reach + 4 * log10(self.count) + 6 * log10(1 + self.lost_ms / 60_000)

    @property
    def severity(self) -> str:
        return "critical" if self.score >= 80 else "major" if self.score >= 40 else "minor"
