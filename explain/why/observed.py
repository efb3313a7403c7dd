"""What the RM itself said when it was polled, and how far a poll's word reaches."""

from clew.core.config.properties import CS
from clew.core.observations.diagnostics import Verdict, verdict_in
from clew.core.scheduler.usage import used
from clew.core.state.entities import App, Container, Node
from clew.events import observations
from clew.events.text.durations import duration
from clew.events.text.times import utc_text
from clew.explain.moment import Moment
from clew.explain.why.answer import Answer, HolderFilter
from clew.explain.why.asks import outstanding
from clew.explain.wording import count, sentence


def with_verdict(moment: Moment, app: App, own: Answer) -> Answer:
    """The RM's verdict outranks clew's `own` answer, which stays if it agrees, since it has more to say of the fix."""
    verdict = _standing_verdict(moment, app)
    if verdict is None or verdict.cause is None:
        return own
    told = moment.find(observations.APP_POLLED, about=app.id, naming='"diagnostics":')
    event = told[-1] if told else None
    if verdict.stage == "active" and own.cause not in ("unknown", "none", verdict.cause):
        return own  # The scheduler does not take these words back when another limit binds first.
    stated = _stated(moment, app, verdict)
    answer = own if own.cause == verdict.cause else stated
    if verdict.am_limit and answer is own and _figures(verdict) not in own.clause and verdict.cause == "am-limit":
        own.clause = stated.clause
        own.reasons = [(basis, text) for basis, text in own.reasons if not text.startswith("The limit is")]
    when = f" at {moment.clock(event.ms)}" if event else ""
    answer.reasons.insert(0, ("seen", f'The RM said{when}: "{verdict.words}"'))
    return answer.cite(event)


def stated_user_limit(moment: Moment, app: App) -> Answer | None:
    """For a running application that asks for more, where clew cannot work the limits out."""
    queue = moment.cluster.queues.get(app.queue or "")
    user, wanted = queue and queue.users.get(app.user or ""), outstanding(moment, app)
    if not (user and wanted and "" in user.stated_limit) or wanted[0].partition:
        return None
    held_mb, limit_mb = used(user.usage, "")[0], user.stated_limit[""][0]
    if held_mb <= limit_mb:
        return None
    waits = f"waits for {count(wanted[0].number, 'more container')} of {wanted[0].size[0]} MB"
    clause = f"{waits}: user {app.user} holds {held_mb} MB in {app.queue}, over the limit of {limit_mb} MB for one user"
    answer = Answer("user-limit", clause, where=f"{app.user} in {app.queue}")
    answer.holder_filter = _holders(f"Applications of {app.user} in {app.queue}", app, app.user)
    answer.seen("The limit is the RM's own figure.", moment.latest(app.queue, observations.QUEUE_POLLED))
    return answer.remedy(f"Raise {CS}{app.queue}.user-limit-factor, or wait for other work of {app.user} to end.")


def _standing_verdict(moment: Moment, app: App) -> Verdict | None:
    """One that the log has overtaken since the poll is dropped."""
    polls = moment.cluster.polls
    said = polls.apps.get(app.id)
    verdict = verdict_in(said.get("diagnostics")) if said and said["state"] == app.state == "ACCEPTED" else None
    if verdict is None or polls.failed_ms is not None or app.activation not in (None, verdict.stage):
        return None
    return None if verdict.cause == "no-nodes" and any(size[0] for size in moment.cluster.totals.values()) else verdict


def _figures(verdict: Verdict) -> str:
    return f"{verdict.am_used[0]} MB of the {verdict.am_limit[0]} MB" if verdict.am_used and verdict.am_limit else ""


def _stated(moment: Moment, app: App, verdict: Verdict) -> Answer:
    queue, cause = app.queue or app.asked_queue or "its queue", verdict.cause or "unknown"
    said, is_fair = moment.cluster.polls.queues.get(queue), "(Resource request" in verdict.words
    path = app.queue or f"root.{queue}"
    am_mb = verdict.am[0] if verdict.am else app.am_mb
    needs = f"its own needs {am_mb} MB" if am_mb else "its own does not fit"
    answer = Answer(cause, where=queue)
    if cause == "am-limit":
        taken = verdict.am_used or (said and said.get("am_used"))
        limit = verdict.am_limit or (said and said.get("am_limit"))
        held = f"hold {taken[0]} MB of the {limit[0]} MB allowed" if taken and limit else "are at their limit"
        answer.clause = f"the AMs in {queue} {held}, and {needs}"
        answer.holder_filter = _holders(f"AMs in {queue}", app, only_ams=True)
        name = f"maxAMShare of {queue}" if is_fair else f"{CS}{path}.maximum-am-resource-percent"
        return answer.remedy(f"Raise {name}.").remedy("Wait for an application in the queue to end, or move this one.")
    if cause == "user-am-limit":
        limit_text = f" of {verdict.user_am_limit[0]} MB" if verdict.user_am_limit else ""
        answer.clause = f"the AMs of {app.user} in {queue} are at one user's limit{limit_text}, and {needs}"
        answer.holder_filter = _holders(f"AMs of {app.user} in {queue}", app, app.user, only_ams=True)
        return answer.remedy(f"Raise {CS}{path}.user-limit-factor, or wait for an application of {app.user} to end.")
    if cause == "user-limit":
        answer.clause = f"user {app.user} holds all that one user may in {queue}"
        answer.holder_filter = _holders(f"Applications of {app.user} in {queue}", app, app.user)
        return answer.remedy(f"Raise {CS}{path}.user-limit-factor, or wait for other work of {app.user} there to end.")
    if cause == "queue-max":
        figures = (
            f", with {said['used'][0]} of {said['maximum'][0]} MB"
            if said and "used" in said and "maximum" in said
            else ""
        )
        answer.clause = f"{queue} or a queue above it is at its maximum{figures}, and {needs}"
        answer.holder_filter = _holders(f"Applications in {queue}", app)
        return answer.remedy(f"Raise maxResources of {queue}, or wait for other work there to end.")
    if cause == "parallel-limit":
        whose = f"user {app.user}" if "The user" in verdict.words else f"{queue} or a queue above it"
        answer.clause = f"{whose} already runs all the applications that maxRunningApps allows"
        return answer.remedy("Raise maxRunningApps, or wait for another application to end.")
    answer.clause, answer.where = "the cluster has no usable node", "the cluster"
    return answer.remedy("Start the NodeManagers, and check that they can reach the RM and are healthy.")


def _holders(title: str, app: App, user: str | None = None, only_ams: bool = False) -> HolderFilter | None:
    return HolderFilter(title, app.queue, app.partition, user, only_ams) if app.queue else None


def explain_unlisted(moment: Moment, row: Container) -> Answer | None:
    """For a container whose end only a poll saw."""
    if row.ended is None or not moment.known.polls or not moment.reader.polls(row.ended, row.ended):
        return None
    answer = Answer("unknown", summary=f"It ended {_between(moment, row.ended)}, and a poll does not show how.")
    return answer.unknown("How it ended. Import the RM's log, or its NodeManager's.")


def explain_found_out(moment: Moment, node: Node, cause: str) -> Answer | None:
    """For a node that was out of service already when polls began, or began again."""
    event = moment.latest(node.id, observations.NODE_POLLED) if moment.known.polls else None
    if event is None:
        return None
    reporting = f", reporting: {node.report}" if node.report else ""
    answer = Answer(cause, f"was found {node.state} by the poll at {moment.clock(node.since)}{reporting}").cite(event)
    answer.summary = sentence(f"it {answer.clause}")
    return answer.unknown("Since when. The RM's log would tell.")


def date(moment: Moment, kind: str, subject: str, answer: Answer) -> Answer:
    """With no log beside them, polls show nothing between them. "All is well" holds only if the next agrees."""
    polls = moment.cluster.polls
    if not moment.cluster.is_only_polled or polls.last_step < moment.cluster.step:
        return answer
    following = moment.reader.polls(moment.now + 1, limit=1)
    next_ms = (following[0].last_ms or 0) if following else 0
    if change := next_ms and _change_by(moment, kind, subject, next_ms):
        ms, what = change
        if ms <= moment.now or (ms == next_ms and answer.cause == "none"):
            when = _between(moment, next_ms) if ms == next_ms else f"at {moment.clock(ms)}, as the next poll shows"
            answer = Answer("unknown", summary=f"It {what} {when}.", next=[["why", subject, *moment.at(next_ms)]])
            return answer.unknown("What happened between the two polls. The RM's log would tell.")
    if polls.every_ms is None and not polls.lists and not following:
        answer.unknown("What has happened since. A saved report stands at the latest time that it mentions.")
    elif moment.now - polls.answered_ms >= 1000:
        age = duration(moment.now - polls.answered_ms)
        answer.inferred(f"This is as of the poll at {moment.clock(polls.answered_ms)}, {age} earlier.")
    return answer


def _change_by(moment: Moment, kind: str, subject: str, poll_ms: int) -> tuple[int, str] | None:
    """Its first change after the moment, if that poll shows it."""
    if kind == "container":
        ended = moment.reader.value("SELECT ended FROM main.containers WHERE id = ?", subject)
        return (poll_ms, "ended") if ended == utc_text(poll_ms) else None
    later = moment.reader.find(f"{kind}.state", about=subject, after_step=moment.cluster.step, to_ms=poll_ms, limit=1)
    app = moment.get(App, subject) if kind == "app" else None
    if not later or (app and app.state == later[0].data["new"]):  # A restarted RM lists what had ended once more.
        return None
    return later[0].ms, f"turned {later[0].data['new']}"


def _between(moment: Moment, poll_ms: int) -> str:
    before = moment.reader.poll_before(poll_ms)
    if before is None:
        return f"before {moment.clock(poll_ms)}"
    return f"between the polls at {moment.clock(before.last_ms)} and {moment.clock(poll_ms)}"
