"""What stands in the way of any answer about a live thing: no RM is active, or the log does not cover the moment."""

from clew.events import facts, log_facts
from clew.events.shapes import AnyEvent, is_a
from clew.explain.moment import Moment
from clew.explain.why.answer import Answer
from clew.explain.wording import as_clause

_UP = facts.RM_STARTED, log_facts.RM_ACTIVE
_DOWN = log_facts.RM_STANDBY, log_facts.RM_STOPPED
_WORK = facts.APP_STATE, facts.ATTEMPT_STATE, facts.CONTAINER_STATE, facts.NODE_STATE
_DRAINING_MS = 10_000
"""An RM that steps down still handles the events that it has queued."""
_LEAD_UP_MS = 120_000


def no_active_rm(moment: Moment) -> Answer | None:
    down = moment.once("down", lambda: stepping_down(moment))
    if down is None:
        return None
    cause = moment.latest_of(None, log_facts.RM_PROBLEM, log_facts.RM_SIGNALLED, until_ms=down.ms)
    problems = moment.find(log_facts.RM_PROBLEM, about="", from_ms=down.ms - _LEAD_UP_MS, to_ms=down.ms)
    zookeeper = next((one for one in problems if "zookeeper" in str(one.data).lower()), None)
    what = "went to standby" if is_a(down, log_facts.RM_STANDBY) else "stopped"
    after = ", after losing ZooKeeper" if zookeeper else ""
    answer = Answer("unknown", f"the RM {what} at {moment.clock(down.ms)}{after}, and the log shows no active RM since")
    answer.where = "the RM"
    answer.seen("Until an RM is active, no container is granted and no change is recorded.", down, zookeeper)
    if cause and not zookeeper and cause.ms >= down.ms - _LEAD_UP_MS and cause.data.get("kind") != "routine":
        said = cause.data.get("message") or f"it received {cause.data['signal']}"
        answer.seen(f"Just before, at {moment.clock(cause.ms)}: {as_clause(said)}.", cause)
    answer.unknown("Whether another RM took over. Its log would tell: import it into this store.")
    answer.remedy("See whether any RM is active: yarn rmadmin -getAllServiceState")
    if zookeeper:
        answer.remedy("Check that ZooKeeper has a quorum, and that the RMs can reach it (hadoop.zk.address).")
    answer.next.append(["report"])
    return answer


def stepping_down(moment: Moment) -> AnyEvent | None:
    """One of a pair also goes to standby as it starts, and may stop, while the other works on."""
    up = moment.latest_of(None, *_UP)
    changes = moment.find(*_DOWN, log_facts.RM_LAUNCHED, about="", from_ms=up.ms if up else 0)
    later = [one for one in changes if up is None or one.ms > up.ms or one.seq > up.seq]
    if not later or is_a(later[0], log_facts.RM_LAUNCHED):
        return None
    return None if moment.find(*_WORK, from_ms=later[0].ms + _DRAINING_MS, limit=1) else later[0]
