"""Why something waits, or why it ended."""

from typing import NotRequired

from clew.core.state.cluster import Cluster
from clew.core.state.entities import App
from clew.events.errors import ClewError
from clew.events.shapes import AnyEvent, Data
from clew.events.text.times import utc_text
from clew.explain.moment import Moment
from clew.explain.why import dispatch, queues, waits
from clew.explain.why.answer import Answer, Suspect, Victim
from clew.explain.why.endings import node_managers
from clew.explain.why.holders import Holder, holders, limit_evidence
from clew.explain.why.timeline.life import AppPhase, Life, life_of, next_steps
from clew.replay.evidence import Evidence, evidence
from clew.replay.moments import cluster_at, show
from clew.replay.names import Thing, identify
from clew.replay.when import When, resolve
from clew.replay.windows import read_window
from clew.store.reader import END, Reader

TABLES = ("containers", "attempts", "apps")


class Explanation(queues.QueueWaiting):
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
    phases: NotRequired[list[AppPhase]]  # These two are for an application.
    life: NotRequired[Life | None]
    note: NotRequired[str | None]


def why(reader: Reader, name: str, at: When = None, start: When = None, end: When = None) -> Explanation:
    """The whole answer. A queue is asked about from `start` to `end`, and anything else at one moment."""
    thing = identify(reader, name)
    if thing.kind != "queue":
        if start is not None or end is not None:
            raise ClewError(f"--from and --to are for a queue; ask about {thing.id} with --at")
        position = resolve(reader, at)
        return explain(reader, cluster_at(reader, position), thing, position.ms, True) | {"note": position.note}
    if at is not None and end is not None:
        raise ClewError("for a queue, --at is the same as --to; give one of them")
    span = read_window(reader, start, at if end is None else end)
    from_ms = None if start is None else span.from_ms
    return explain_queue(reader, cluster_at(reader, span.last), thing.id, from_ms, span.last.ms) | {"note": span.note}


def explain(
    reader: Reader, cluster: Cluster, thing: Thing, asked_ms: int = END, with_life: bool = False
) -> Explanation:
    """Leaves the cluster as it is, and the connection showing its moment. `asked_ms` may lie after its last event.

    An application's life takes replays, so a caller that asks at every frame leaves it out.
    """
    show(reader, cluster, TABLES)
    moment = Moment(reader, cluster, asked_ms)
    thing = dispatch.resolved(moment, thing)
    answer = node_managers.with_their_word(moment, thing, dispatch.answer_for(moment, thing))
    answer.next.append(["history", thing.id])
    if whose := answer.holder_filter:
        answer.cite(*limit_evidence(moment, whose))
    explanation = _as_json(
        moment, thing, answer, whose.title if whose else None, holders(moment, whose) if whose else []
    )
    if with_life and thing.kind == "app":
        app = moment.get(App, thing.id)
        explanation["phases"], explanation["life"] = life_of(moment, app) if app else ([], None)
        if app and (life := explanation["life"]):
            explanation["next"][:0] = next_steps(moment, app, life)
    return explanation


def explain_queue(
    reader: Reader, cluster: Cluster, queue: str, from_ms: int | None = None, to_ms: int = END
) -> Explanation:
    """Of the span that ends where the cluster is. Otherwise as `explain`."""
    show(reader, cluster, (*TABLES, "setting_changes"))
    moment = Moment(reader, cluster, to_ms)
    answer, title, held, waiting = queues.explain_queue(moment, queue, from_ms)
    answer.next.append(["report", "--queue", queue, *(["--from", moment.when(from_ms)] if from_ms else [])])
    answer.next[-1] += ["--to", moment.when(to_ms)] if to_ms != END else []
    return {**_as_json(moment, Thing("queue", queue), answer, title, held), **waiting}


def _as_json(moment: Moment, thing: Thing, answer: Answer, title: str | None, held: list[Holder]) -> Explanation:
    cluster = moment.cluster
    return {
        "id": thing.id,
        "kind": "application" if thing.kind == "app" else thing.kind,
        "time": utc_text(moment.now) if cluster.step else None,
        "seq": cluster.seq if cluster.step else None,
        "cause": answer.cause,
        "summary": answer.summary,
        "reasons": [{"basis": basis, "text": text} for basis, text in dict.fromkeys(answer.reasons)],
        "suspects": answer.suspects if answer.cause == "unknown" else [],
        "holders_title": title,
        "holders": held,
        "victims": answer.victims,
        "remedies": list(dict.fromkeys(answer.remedies)),
        "evidence": cited(moment.reader, answer.cited),
        "next": answer.next,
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
