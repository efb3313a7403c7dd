"""An AM that has its container, and does not run yet."""

from clew.core.state.entities import App, Attempt, Container
from clew.events import log_facts
from clew.explain import failures
from clew.explain.moment import Moment
from clew.explain.why.answer import Answer
from clew.explain.wording import count

GRANTED = ("ALLOCATED_SAVING", "ALLOCATED", "LAUNCHED_UNMANAGED_SAVING", "LAUNCHED")
_NO_TOKEN = "Error trying to assign container token"


def explain_launch(moment: Moment, app: App, attempt: Attempt) -> Answer:
    container = moment.cluster.containers.get(attempt.am_container or "")
    on, since = f" on {container.node}" if container and container.node else "", moment.since(attempt)
    if attempt.state == "LAUNCHED":
        clause = f"its AM has not registered since {since}, when the RM began to expect it{on}"
        answer = Answer("launch-pending", clause, where="registration")
        if app.unmanaged:
            return answer.remedy("Its AM is unmanaged, so the client has to start it.")
        answer.unknown("What the AM is doing. The NodeManager's log, and the AM's own, would tell.")
        return answer.read_am_log(app.id)
    began = moment.latest(attempt.id, log_facts.ATTEMPT_LAUNCHING)
    is_logged = not (moment.known.filtered or moment.cluster.is_only_polled)
    if attempt.state != "ALLOCATED" and not began and is_logged:
        return Answer("launch-pending", f"the RM has been storing its attempt since {since}", where="the state store")
    clause = f"it has had its container{on} since {since}, and the RM has not launched it"
    answer = Answer("launch-pending", clause, where="the AM launcher")
    if began:
        answer.seen(f"The RM began to call the node at {moment.clock(began.ms)}.", began)
    if began or not is_logged:
        return answer.remedy(f"Check that the RM can reach the NodeManager{on}.")
    answer.inferred("The RM has not begun to call the node, so the launch is still in its launcher's queue.")
    return answer.remedy(
        "Take a thread dump of the RM: its launchers (yarn.resourcemanager.amlauncher.thread-count) may all be "
        "waiting for nodes that do not answer."
    )


def not_handed_over(moment: Moment, app: App) -> list[Container]:
    """Granted to its current attempt, which gets each only once the RM has made its token."""

    def by_attempt() -> dict[str, list[Container]]:
        found: dict[str, list[Container]] = {}
        for container in moment.cluster.containers.values():
            if container.state == "ALLOCATED":
                found.setdefault(container.attempt, []).append(container)
        return found

    return moment.once("allocated", by_attempt).get(app.attempt or "", [])


def token_failure(moment: Moment, app: App) -> Answer | None:
    """A token names the node by its address, so the RM must be able to resolve the host."""
    containers = {one.id: one for one in not_handed_over(moment, app)}
    errors = moment.find(log_facts.RM_PROBLEM, about=list(containers), naming=_NO_TOKEN) if containers else []
    if not errors:
        return None
    last = errors[-1]
    node, fault = containers[last.subject or ""].node, failures.cause_of(last)
    on, reason = f" on {node}" if node else "", fault.clause or "the log does not say why"
    answer = Answer("launch-pending", f"it has a container{on}, but the RM cannot make its token: {reason}", where=node)
    answer.seen(f"The RM has tried {count(len(errors), 'time')} since {moment.clock(errors[0].ms)}.", errors[0], last)
    return answer.remedy(fault.remedy) if fault.remedy else answer
