"""Why an application has no AM yet, or gets no more containers. It reads the cluster, and none of the tables.

Each scheduler has a package with `explain_wait` and `explain_running`, which return None unless its limits are known.
"""

from collections import Counter

from clew.core.state.entities import App
from clew.core.state.ledger import total
from clew.events.text.durations import duration
from clew.explain.moment import Moment
from clew.explain.why import capacity, debug_reasons, fair, launches, observed, unknown_limits
from clew.explain.why.answer import Answer
from clew.explain.why.asks import SCHEDULING_MS, outstanding
from clew.explain.why.blacklists import every_node_blacklisted
from clew.explain.why.invalid_asks import current_refusal
from clew.explain.why.no_nodes import no_nodes
from clew.explain.wording import count, sentence

_BEFORE_SCHEDULING = ("NEW", "NEW_SAVING", "SUBMITTED")
_LIMITS = ("am-limit", "user-am-limit", "user-limit", "queue-max", "parallel-limit")
_TUNABLE = (*_LIMITS, "cluster-full", "no-fit", "reserved")
_AIMS_S = (60, 10, 2)


def waiting_apps(moment: Moment) -> list[App]:
    """Those that have no running AM, longest first."""
    apps = (app for app in moment.cluster.apps.values() if app.state in (*_BEFORE_SCHEDULING, "ACCEPTED"))
    return sorted(apps, key=lambda app: (moment.waiting_since(app), app.id))


def explain_wait(moment: Moment, app: App) -> Answer:
    """For an application that has no running AM."""
    attempt = moment.cluster.attempts.get(app.attempt or "")
    if app.state in _BEFORE_SCHEDULING:
        answer = _before_scheduling(moment, app)
    elif attempt and attempt.state in launches.GRANTED:
        answer = launches.explain_launch(moment, app, attempt)
    elif launches.not_handed_over(moment, app):
        granted = Answer("launch-pending", "it has its container, which the RM has yet to pass on", where="the RM")
        answer = launches.token_failure(moment, app) or granted
    else:
        answer = (
            no_nodes(moment, app.partition)
            or fair.explain_wait(moment, app)
            or capacity.explain_wait(moment, app)
            or unknown_limits.explain_wait(moment, app)
        )
        answer = debug_reasons.with_reasons(moment, app, answer)
    answer = observed.with_verdict(moment, app, answer)
    again = " again" if attempt and not attempt.id.endswith("_000001") else ""
    if answer.cause in _TUNABLE and not again:
        answer.next.insert(0, _tune_command(moment, app))
    at_least = "" if moment.wait_began(app) else "at least "
    waited = duration(moment.now - moment.waiting_since(app))
    answer.summary = sentence(f"it has waited {at_least}{waited} for an AM{again}: {answer.clause}")
    return answer


def _tune_command(moment: Moment, app: App) -> list[str]:
    """It tries remedies, which `why` does not. The aim is a round figure well below the wait so far."""
    waited_s = (moment.now - moment.waiting_since(app)) / 1000
    aim_s = next((aim_s for aim_s in _AIMS_S if 2 * aim_s <= waited_s), _AIMS_S[-1])
    waiting = moment.once("waiting by queue", lambda: Counter(one.queue for one in waiting_apps(moment)))
    subject = ["--queue", app.queue] if app.queue and waiting[app.queue] > 1 else ["--app", app.id]
    return ["tune", *subject, "--wait", str(aim_s)]


def explain_running(moment: Moment, app: App) -> Answer:
    usage = total(app.usage.values())
    held = f" with {count(usage.containers, 'container')}" if app.books_known else ""
    held += f" ({usage.allocated_mb} MB)" if app.books_known and not usage.unsized_containers else ""
    if moment.known.asks(app.id) and not outstanding(moment, app):
        answer = Answer("none", "asks for nothing more")
    else:
        answer = (
            fair.explain_running(moment, app)
            or capacity.explain_running(moment, app)
            or unknown_limits.explain_running(moment, app)
        )
        answer = debug_reasons.with_reasons(moment, app, answer)
    if answer.cause in ("none", "unknown"):
        answer = (
            current_refusal(moment, app)
            or observed.stated_user_limit(moment, app)
            or launches.token_failure(moment, app)
            or every_node_blacklisted(moment, app)
            or answer
        )
    link = "and" if answer.cause == "none" else "but"
    answer.summary = sentence(f"it runs{f' in {app.queue}' if app.queue else ''}{held}, {link} {answer.clause}")
    return answer


def _before_scheduling(moment: Moment, app: App) -> Answer:
    steps = {
        "NEW": "the RM is still renewing its delegation tokens, or has yet to start it",
        "NEW_SAVING": "the RM is still writing it to the state store",
        "SUBMITTED": "the scheduler has yet to accept it",
    }
    stuck = moment.now - (app.since or moment.now) >= SCHEDULING_MS
    answer = Answer("unknown" if stuck else "none", steps[app.state or ""], where="the RM")
    if stuck:
        answer.unknown("Why that takes so long. Errors of the state store, or a backlog of events, would tell.")
        answer.next.append(["report"])
    return answer
