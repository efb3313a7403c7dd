"""Takes a question about any kind of thing to the part that can answer it."""

from clew.events.errors import ClewError
from clew.events.shapes import Data
from clew.explain.moment import Moment
from clew.explain.why import containers, endings, nodes, waits
from clew.explain.why.answer import Answer
from clew.explain.wording import count, listing, period
from clew.replay.names import Thing

_NOT_UNDER_WAY = (None, *endings.ENDINGS, "FORGOTTEN")


def resolved(moment: Moment, thing: Thing) -> Thing:
    """A host stands for the node that it had last."""
    if thing.kind == "queue":
        raise ClewError(f"{thing.id} is a queue; ask about one of its applications, or a container or a node")
    if thing.kind != "host":
        return thing
    known = moment.reader.rows("SELECT id FROM main.nodes WHERE host = ?", thing.id)
    if not known:
        raise ClewError(f"no node has registered from the host {thing.id}")
    present = [moment.cluster.nodes[row["id"]] for row in known if row["id"] in moment.cluster.nodes]
    last = max(present, key=lambda node: (node.scheduled, node.since or 0), default=None)
    return Thing("node", last.id if last else known[0]["id"])


def answer_for(moment: Moment, thing: Thing) -> Answer:
    if thing.kind == "node":
        return nodes.explain_node(moment, thing.id) if thing.id in moment.cluster.nodes else _not_yet(moment, thing)
    row = moment.row(f"{thing.kind}s", thing.id)
    if row is None:
        return _not_yet(moment, thing)
    return {"app": _application, "attempt": _attempt, "container": _container}[thing.kind](moment, row)


def _not_yet(moment: Moment, thing: Thing) -> Answer:
    answer = Answer("unknown", summary="The log has not shown it by then.")
    if first := moment.reader.value("SELECT min(ms) FROM main.log WHERE subject = ?", thing.id):
        answer.hindsight(f"It first appears at {moment.clock(first)}.")
    return answer


def _application(moment: Moment, row: Data) -> Answer:
    app = moment.cluster.apps.get(row["id"])
    if row["state"] in (*endings.ENDINGS, "FORGOTTEN") or endings.has_failed(row) or app is None:
        return endings.explain_app_end(moment, row)
    attempt = moment.cluster.attempts.get(app.attempt or "")
    if app.state is None and (attempt is None or attempt.state in _NOT_UNDER_WAY):
        answer = Answer("unknown", summary="The log names it, but shows no state for it; the earlier files would.")
    elif app.state == "RUNNING" or (attempt and attempt.state == "RUNNING"):
        answer = waits.explain_running(moment, app)
    else:
        answer = waits.explain_wait(moment, app)
        _cite_wait(moment, row["id"], app.attempt, answer)
        _add_outcome(moment, row["id"], answer)
    _add_losses(moment, row, answer)
    return answer


def _cite_wait(moment: Moment, app: str, attempt: str | None, answer: Answer) -> None:
    queued = moment.latest(app, "app.enqueued")
    if answer.cause in ("am-limit", "user-am-limit") and queued:
        answer.reasons.insert(
            0, ("seen", f"It joined its queue at {moment.clock(queued.ms)}, and has not been activated.")
        )
    answer.cite(moment.latest(app, "app.activated") or queued or moment.latest(app, "app.state"))
    if answer.cause == "partition-empty":
        answer.cite(moment.latest(app, "app.submitted"))
    answer.cite(moment.latest(attempt, "attempt.state") if attempt else None)


def _add_outcome(moment: Moment, app: str, answer: Answer) -> None:
    for event in moment.hindsight(app, "app.state"):
        state, after = event.data["new"], f"{moment.clock(event.ms)}, {period(event.ms - moment.now)} later"
        if state == "RUNNING" or state in ("FAILED", "KILLED"):
            answer.hindsight(f"{'Its AM registered' if state == 'RUNNING' else f'It was {state}'} at {after}.")
            return


def _add_losses(moment: Moment, app: Data, answer: Answer) -> None:
    """What an application has got over is no cause, but it is often what the question is about."""
    failed = moment.reader.rows("SELECT * FROM attempts WHERE app = ? AND state = 'FAILED' ORDER BY id", app["id"])
    if failed:
        last = endings.explain_attempt_end(moment, failed[-1], None)
        answer.seen(
            f"It has lost {count(len(failed), 'attempt')}. In the latest, {last.clause.rstrip('.')}.", *last.cited[-2:]
        )
        answer.next.append(["why", failed[-1]["id"]])
    harmful = "'node-lost', 'node-unhealthy', 'node-decommissioned', 'preempted', 'token-expired', 'killed', 'failed'"
    sql = f"SELECT id, cause FROM containers WHERE app = ? AND cause IN ({harmful}) ORDER BY ended"
    if lost := moment.reader.rows(sql, app["id"]):
        answer.seen(f"It has lost {count(len(lost), 'container')}: {listing(row['cause'] for row in lost)}.")
        answer.next.append(["why", lost[-1]["id"]])


def _attempt(moment: Moment, row: Data) -> Answer:
    app = moment.row("apps", row["app"]) or {}
    is_last = not moment.reader.value("SELECT 1 FROM attempts WHERE app = ? AND id > ?", row["app"], row["id"])
    failing = row["state"] == "FINAL_SAVING" and row["cause"] not in (None, "killed", "reported-failure")
    if row["state"] == "FAILED" or failing:
        return endings.explain_attempt_end(moment, row, app if is_last and app["state"] == "FAILED" else None)
    if is_last:
        return _application(moment, app)
    answer = Answer(
        "unknown", summary=f"It was last seen {row['state'] or 'in no state'}, and a later attempt replaced it."
    )
    return answer.unknown("How it ended. A restart of the RM, or lines that are missing, would explain that.")


def _container(moment: Moment, row: Data) -> Answer:
    if row["state"] is None:
        return Answer("unknown", summary="The log names it, but shows no state for it; the earlier files would.")
    if row["state"] == "RESERVED":
        answer = _application(moment, moment.row("apps", row["app"]) or {})
        answer.summary = f"It is a reservation of {row['app']}. {answer.summary}"
        return answer
    if containers.is_live(row):
        return containers.explain_live(moment, row)
    answer = containers.explain_end(moment, row)
    if answer.cause == "app-finished" and (attempt := moment.row("attempts", row["attempt"])):
        ending = _attempt(moment, attempt)
        answer.seen(f"{attempt['id']} is {attempt['state']}. {ending.summary}", *ending.cited[:1])
        answer.cite(moment.latest(attempt["id"], "attempt.done"))
        answer.next.append(["why", row["app"]])
    return answer
