"""What `clew report --json` prints. Times are UTC text."""

from typing import NotRequired, TypedDict

from clew.replay.evidence import Evidence


class WaitedFor(TypedDict):
    cause: str
    seconds: float


class ReportedFinding(TypedDict):
    kind: str
    severity: str
    time: str
    until: str | None
    seq: int
    subject: str | None
    summary: str
    details: list[str]
    count: int
    apps: list[str]
    users: list[str]
    containers: int
    causes: list[WaitedFor]  # Of a wait or of starvation, most first.
    moments: dict[str, str]  # By id, when `why` shows what the finding says of it.
    evidence: list[Evidence]
    next: list[list[str]]


class RepeatedLine(TypedDict):
    """A warning or an error that is no finding."""

    count: int
    level: str
    what: str
    seq: int
    reason: NotRequired[str]  # Why it is harmless.


Span = TypedDict("Span", {"from": str | None, "to": str | None})


class Report(Span):
    zone: str
    queue: str | None
    user: str | None
    headline: str
    totals: dict[str, int]
    findings: list[ReportedFinding]
    also: list[str]
    harmless: list[RepeatedLine]
    warnings: list[RepeatedLine]
    accounting: dict[str, int] | None
    caveats: list[str]
    note: str | None
