"""Why something waits, or why it ended."""

from clew.core.state.cluster import Cluster
from clew.events.shapes import Data, Event
from clew.events.times import utc_text
from clew.explain.moment import Moment
from clew.explain.why import questions, waits
from clew.explain.why.holders import holders, sources
from clew.replay.evidence import evidence
from clew.replay.moments import show
from clew.replay.names import Thing
from clew.store.reader import END, Reader

__all__ = ["cited", "explain", "waiting"]

TABLES = ("containers", "attempts", "apps")


def explain(reader: Reader, cluster: Cluster, thing: Thing, asked_ms: int = END) -> Data:
    """Leaves the cluster as it is, and the connection showing its moment. `asked_ms` may lie after its last event."""
    show(reader, cluster, TABLES)
    moment = Moment(reader, cluster, asked_ms)
    thing = questions.resolved(moment, thing)
    answer = questions.answer_for(moment, thing)
    holding = answer.holding
    answer.cite(*(sources(moment, holding) if holding else ()))
    return {
        "id": thing.id,
        "kind": "application" if thing.kind == "app" else thing.kind,
        "time": utc_text(moment.now) if cluster.step else None,
        "seq": cluster.seq if cluster.step else None,
        "cause": answer.cause,
        "summary": answer.summary,
        "reasons": [{"basis": basis, "text": text} for basis, text in dict.fromkeys(answer.reasons)],
        "holders_title": holding.title if holding else None,
        "holders": holders(moment, holding) if holding else [],
        "victims": answer.victims,
        "remedies": list(dict.fromkeys(answer.remedies)),
        "evidence": cited(reader, answer.cited),
        "next": [*answer.next, ["history", thing.id]],
    }


def waiting(reader: Reader, cluster: Cluster, limit: int = 50, asked_ms: int = END) -> Data:
    """The applications that wait for an AM, longest first, each with its cause. It reads no table."""
    moment = Moment(reader, cluster, asked_ms)
    apps = [app for app in cluster.apps.values() if app.state in waits.WAITING]
    apps.sort(key=lambda app: (waits.waiting_since(moment, app), app.id))
    rows = []
    for app in apps[:limit]:
        answer, since = waits.explain_wait(moment, app), waits.waiting_since(moment, app)
        row = {"id": app.id, "name": app.name, "user": app.user, "queue": app.queue or app.asked_queue}
        wait = {"state": app.state, "since": utc_text(since), "waited_ms": moment.now - since}
        rows.append(row | wait | {"cause": answer.cause, "summary": answer.summary})
    return {"total": len(apps), "rows": rows}


def cited(reader: Reader, events: list[Event]) -> list[Data]:
    """In order of time, and each record once although it may have made several events."""
    ordered = sorted({event.seq: event for event in events}.values(), key=lambda event: (event.ms, event.seq))
    found = [evidence(reader, event) for event in ordered]
    return list({(item["source"], item["line"], item["text"]): item for item in found}.values())
