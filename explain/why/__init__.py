"""Why something waits, or why it ended."""

from typing import NotRequired, TypedDict

from clew.core.state.cluster import Cluster
from clew.events.shapes import AnyEvent, Data
from clew.events.times import utc_text
from clew.explain.moment import Moment
from clew.explain.why import dispatch, node_managers, waits
from clew.explain.why.answer import Suspect, Victim
from clew.explain.why.holders import Holder, holders, limit_evidence
from clew.replay.evidence import Evidence, evidence
from clew.replay.moments import show
from clew.replay.names import Thing
from clew.store.reader import END, Reader

TABLES = ("containers", "attempts", "apps")


class Explanation(TypedDict):
    """What `clew why --json` prints."""

    id: str
    kind: str
    time: str | None
    seq: int | None
    cause: str
    summary: str
    reasons: list[dict[str, str]]  # Each has `basis` and `text`.
    suspects: list[Suspect]
    holders_title: str | None
    holders: list[Holder]
    victims: list[Victim]
    remedies: list[str]
    evidence: list[Evidence]
    next: list[list[str]]
    note: NotRequired[str | None]


def explain(reader: Reader, cluster: Cluster, thing: Thing, asked_ms: int = END) -> Explanation:
    """Leaves the cluster as it is, and the connection showing its moment. `asked_ms` may lie after its last event."""
    show(reader, cluster, TABLES)
    moment = Moment(reader, cluster, asked_ms)
    thing = dispatch.resolved(moment, thing)
    answer = node_managers.with_their_word(moment, thing, dispatch.answer_for(moment, thing))
    holder_filter = answer.holder_filter
    answer.cite(*(limit_evidence(moment, holder_filter) if holder_filter else ()))
    return {
        "id": thing.id,
        "kind": "application" if thing.kind == "app" else thing.kind,
        "time": utc_text(moment.now) if cluster.step else None,
        "seq": cluster.seq if cluster.step else None,
        "cause": answer.cause,
        "summary": answer.summary,
        "reasons": [{"basis": basis, "text": text} for basis, text in dict.fromkeys(answer.reasons)],
        "suspects": answer.suspects if answer.cause == "unknown" else [],
        "holders_title": holder_filter.title if holder_filter else None,
        "holders": holders(moment, holder_filter) if holder_filter else [],
        "victims": answer.victims,
        "remedies": list(dict.fromkeys(answer.remedies)),
        "evidence": cited(reader, answer.cited),
        "next": [*answer.next, ["history", thing.id]],
    }


def waiting(reader: Reader, cluster: Cluster, limit: int = 50, asked_ms: int = END) -> Data:
    """The applications that wait for an AM, longest first, each with its cause. It reads no table."""
    moment = Moment(reader, cluster, asked_ms)
    apps, rows = waits.waiting_apps(moment), []
    for app in apps[:limit]:
        answer, since = waits.explain_wait(moment, app), moment.waiting_since(app)
        row = {"id": app.id, "name": app.name, "user": app.user, "queue": app.queue or app.asked_queue}
        wait = {"state": app.state, "since": utc_text(since), "waited_ms": moment.now - since}
        rows.append(row | wait | {"cause": answer.cause, "summary": answer.summary})
    return {"total": len(apps), "rows": rows}


def cited(reader: Reader, events: list[AnyEvent]) -> list[Evidence]:
    """In order of time, and each record once although it may have made several events."""
    ordered = sorted({event.seq: event for event in events}.values(), key=lambda event: (event.ms, event.seq))
    found = [evidence(reader, event) for event in ordered]
    return list({(item["source"], item["line"], item["text"]): item for item in found}.values())
