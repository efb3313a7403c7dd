"""Takes a question about any kind of thing to the part that can answer it."""

from clew.events.errors import ClewError
from clew.events.shapes import Data
from clew.explain.scene import Scene
from clew.explain.why import containers, endings, nodes, waits
from clew.explain.why.answer import Answer
from clew.explain.wording import count, listing, period
from clew.replay.names import Thing

_NOT_UNDER_WAY = (None, *endings.ENDINGS, "FORGOTTEN")


def resolved(scene: Scene, thing: Thing) -> Thing:
    """A host stands for the node that it had last."""
    if thing.kind == "queue":
        raise ClewError(f"{thing.id} is a queue; ask about one of its applications, or a container or a node")
    if thing.kind != "host":
        return thing
    known = scene.reader.rows("SELECT id FROM main.nodes WHERE host = ?", thing.id)
    if not known:
        raise ClewError(f"no node has registered from the host {thing.id}")
    present = [scene.cluster.nodes[row["id"]] for row in known if row["id"] in scene.cluster.nodes]
    last = max(present, key=lambda node: (node.scheduled, node.since or 0), default=None)
    return Thing("node", last.id if last else known[0]["id"])


def answer_for(scene: Scene, thing: Thing) -> Answer:
    if thing.kind == "node":
        return nodes.explain_node(scene, thing.id) if thing.id in scene.cluster.nodes else _not_yet(scene, thing)
    row = scene.row(f"{thing.kind}s", thing.id)
    if row is None:
        return _not_yet(scene, thing)
    return {"app": _application, "attempt": _attempt, "container": _container}[thing.kind](scene, row)


def _not_yet(scene: Scene, thing: Thing) -> Answer:
    answer = Answer("unknown", summary="The log has not shown it by then.")
    if first := scene.reader.value("SELECT min(ms) FROM main.log WHERE subject = ?", thing.id):
        answer.hindsight(f"It first appears at {scene.clock(first)}.")
    return answer


def _application(scene: Scene, row: Data) -> Answer:
    app = scene.cluster.apps.get(row["id"])
    if row["state"] in (*endings.ENDINGS, "FORGOTTEN") or endings.has_failed(row) or app is None:
        return endings.explain_app_end(scene, row)
    attempt = scene.cluster.attempts.get(app.attempt or "")
    if app.state is None and (attempt is None or attempt.state in _NOT_UNDER_WAY):
        answer = Answer("unknown", summary="The log names it, but shows no state for it; the earlier files would.")
    elif app.state == "RUNNING" or (attempt and attempt.state == "RUNNING"):
        answer = waits.explain_running(scene, app)
    else:
        answer = waits.explain_wait(scene, app)
        _cite_wait(scene, row["id"], app.attempt, answer)
        _add_outcome(scene, row["id"], answer)
    _add_losses(scene, row, answer)
    return answer


def _cite_wait(scene: Scene, app: str, attempt: str | None, answer: Answer) -> None:
    queued = scene.latest(app, "app.enqueued")
    if answer.cause in ("am-limit", "user-am-limit") and queued:
        answer.reasons.insert(
            0, ("seen", f"It joined its queue at {scene.clock(queued.ms)}, and has not been activated.")
        )
    answer.cite(scene.latest(app, "app.activated") or queued or scene.latest(app, "app.state"))
    if answer.cause == "partition-empty":
        answer.cite(scene.latest(app, "app.submitted"))
    answer.cite(scene.latest(attempt, "attempt.state") if attempt else None)


def _add_outcome(scene: Scene, app: str, answer: Answer) -> None:
    for event in scene.hindsight(app, "app.state"):
        state, after = event.data["new"], f"{scene.clock(event.ms)}, {period(event.ms - scene.now)} later"
        if state == "RUNNING" or state in ("FAILED", "KILLED"):
            answer.hindsight(f"{'Its AM registered' if state == 'RUNNING' else f'It was {state}'} at {after}.")
            return


def _add_losses(scene: Scene, app: Data, answer: Answer) -> None:
    """What an application has got over is no cause, but it is often what the question is about."""
    failed = scene.reader.rows("SELECT * FROM attempts WHERE app = ? AND state = 'FAILED' ORDER BY id", app["id"])
    if failed:
        last = endings.explain_attempt_end(scene, failed[-1], None)
        answer.seen(
            f"It has lost {count(len(failed), 'attempt')}. In the latest, {last.clause.rstrip('.')}.", *last.cited[-2:]
        )
        answer.next.append(["why", failed[-1]["id"]])
    harmful = "'node-lost', 'node-unhealthy', 'node-decommissioned', 'preempted', 'token-expired', 'killed', 'failed'"
    sql = f"SELECT id, cause FROM containers WHERE app = ? AND cause IN ({harmful}) ORDER BY ended"
    if lost := scene.reader.rows(sql, app["id"]):
        answer.seen(f"It has lost {count(len(lost), 'container')}: {listing(row['cause'] for row in lost)}.")
        answer.next.append(["why", lost[-1]["id"]])


def _attempt(scene: Scene, row: Data) -> Answer:
    app = scene.row("apps", row["app"]) or {}
    is_last = not scene.reader.value("SELECT 1 FROM attempts WHERE app = ? AND id > ?", row["app"], row["id"])
    failing = row["state"] == "FINAL_SAVING" and row["cause"] not in (None, "killed", "reported-failure")
    if row["state"] == "FAILED" or failing:
        return endings.explain_attempt_end(scene, row, app if is_last and app["state"] == "FAILED" else None)
    if is_last:
        return _application(scene, app)
    answer = Answer(
        "unknown", summary=f"It was last seen {row['state'] or 'in no state'}, and a later attempt replaced it."
    )
    return answer.unknown("How it ended. A restart of the RM, or lines that are missing, would explain that.")


def _container(scene: Scene, row: Data) -> Answer:
    if row["state"] is None:
        return Answer("unknown", summary="The log names it, but shows no state for it; the earlier files would.")
    if row["state"] == "RESERVED":
        answer = _application(scene, scene.row("apps", row["app"]) or {})
        answer.summary = f"It is a reservation of {row['app']}. {answer.summary}"
        return answer
    if containers.is_live(row):
        return containers.explain_live(scene, row)
    answer = containers.explain_end(scene, row)
    if answer.cause == "app-finished" and (attempt := scene.row("attempts", row["attempt"])):
        ending = _attempt(scene, attempt)
        answer.seen(f"{attempt['id']} is {attempt['state']}. {ending.summary}", *ending.cited[:1])
        answer.cite(scene.latest(attempt["id"], "attempt.done"))
        answer.next.append(["why", row["app"]])
    return answer
