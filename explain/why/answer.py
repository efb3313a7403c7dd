"""What `why` works out, before it is looked up in the log's text and turned into JSON."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self, TypedDict

from clew.events.shapes import AnyEvent

Basis = Literal["seen", "inferred", "unknown", "hindsight"]

NO_STATE = "The log names it, but shows no state for it; the earlier files would."


class HolderFilter(NamedTuple):
    """Which applications to list as holding the rest: those under a queue, of one user, or only their AMs."""

    title: str
    queue: str
    partition: str
    user: str | None = None
    only_ams: bool = False
    resource: str | None = None  # A custom one: only those that hold some count, and who holds most comes first.


class Victim(TypedDict):
    """A container that ended for the same cause."""

    id: str
    app: str
    user: str | None
    memory_mb: int | None
    am: bool


class Suspect(TypedDict):
    """A cause that the events leave possible, and the one file or command that would prove or clear it."""

    cause: str
    reason: str
    settled_by: str


@dataclass
class Answer:
    """`clause` is the cause alone, to follow a colon. `where` names the queue, user or partition whose limit binds."""

    cause: str
    clause: str = ""
    summary: str = ""
    where: str | None = None
    reasons: list[tuple[Basis, str]] = field(default_factory=list)
    cited: list[AnyEvent] = field(default_factory=list)
    holder_filter: HolderFilter | None = None
    victims: list[Victim] = field(default_factory=list)
    suspects: list[Suspect] = field(default_factory=list)  # Likeliest first. Shown if the cause is unknown.
    remedies: list[str] = field(default_factory=list)
    next: list[list[str]] = field(default_factory=list)

    def seen(self, text: str, *events: AnyEvent | None) -> Self:
        self.reasons.append(("seen", text))
        return self.cite(*events)

    def inferred(self, text: str, *events: AnyEvent | None) -> Self:
        self.reasons.append(("inferred", text))
        return self.cite(*events)

    def unknown(self, text: str) -> Self:
        self.reasons.append(("unknown", text))
        return self

    def hindsight(self, text: str) -> Self:
        """Its events are not cited, so that all evidence lies before the moment."""
        self.reasons.append(("hindsight", text))
        return self

    def cite(self, *events: AnyEvent | None) -> Self:
        self.cited += filter(None, events)
        return self

    def suspect(self, cause: str, reason: str, settled_by: str) -> Self:
        """Add the likeliest first. `reason` is a clause, and a cause is listed once."""
        if all(one["cause"] != cause for one in self.suspects):
            self.suspects.append({"cause": cause, "reason": reason, "settled_by": settled_by})
        return self

    def because(self, deeper: "Answer") -> Self:
        """Continues a chain with the explanation of its next link."""
        self.reasons += deeper.reasons
        self.remedies += deeper.remedies
        return self.cite(*deeper.cited)

    def remedy(self, text: str) -> Self:
        self.remedies.append(text)
        return self

    def read_am_log(self, app: str) -> Self:
        return self.remedy(f"Read the AM's log: yarn logs -applicationId {app} -am ALL")

    def setting(self, name: str, value: object, effect: str) -> Self:
        self.next.append(["whatif", "--set", f"{name}={value}"])
        return self.remedy(f"Untried, from the figures of this moment: set {name} to {value}, {effect}.")
