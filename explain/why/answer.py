"""What `why` works out, before it is looked up in the log's text and turned into JSON."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

from clew.events.shapes import Data, Event

Basis = Literal["seen", "inferred", "unknown", "hindsight"]


class Holding(NamedTuple):
    """Which applications to list as holding the rest: those under a queue, of one user, or only their AMs."""

    title: str
    queue: str
    partition: str
    user: str | None = None
    masters: bool = False


@dataclass
class Answer:
    """`clause` is the cause alone, to follow a colon. `where` names the queue, user or partition whose limit binds."""

    cause: str
    clause: str = ""
    summary: str = ""
    where: str | None = None
    reasons: list[tuple[Basis, str]] = field(default_factory=list)
    cited: list[Event] = field(default_factory=list)
    holding: Holding | None = None
    victims: list[Data] = field(default_factory=list)
    remedies: list[str] = field(default_factory=list)
    next: list[list[str]] = field(default_factory=list)

    def seen(self, text: str, *events: Event | None) -> Self:
        self.reasons.append(("seen", text))
        return self.cite(*events)

    def inferred(self, text: str, *events: Event | None) -> Self:
        self.reasons.append(("inferred", text))
        return self.cite(*events)

    def unknown(self, text: str) -> Self:
        self.reasons.append(("unknown", text))
        return self

    def hindsight(self, text: str) -> Self:
        """Its events are not cited, so that all evidence lies before the moment."""
        self.reasons.append(("hindsight", text))
        return self

    def cite(self, *events: Event | None) -> Self:
        self.cited += filter(None, events)
        return self

    def because(self, deeper: "Answer") -> Self:
        """Continues a chain with the explanation of its next link."""
        self.reasons += deeper.reasons
        self.remedies += deeper.remedies
        return self.cite(*deeper.cited)

    def remedy(self, text: str) -> Self:
        self.remedies.append(text)
        return self

    def setting(self, name: str, value: object, effect: str) -> Self:
        self.next.append(["whatif", "--set", f"{name}={value}"])
        return self.remedy(f"Set {name} to {value}, {effect}.")
