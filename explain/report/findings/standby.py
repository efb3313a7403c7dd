"""An RM that lost ZooKeeper, and one that went to standby with no active RM after it."""

from clew.events import facts, log_facts
from clew.events.shapes import AnyEvent
from clew.explain.failures import Problem, fault_of
from clew.explain.grouping import EPISODE_MS, episodes
from clew.explain.report.finding import MENDED, MILD, Finding
from clew.explain.report.findings.restarts import RmLifetime, lifetimes_of, whole_record
from clew.explain.report.window import Window
from clew.explain.why.outages import stepping_down
from clew.explain.wording import count, sentence

_ZOOKEEPER_LOGGERS = ("ClientCnxn", "ActiveStandbyElector", "ConnectionState", "CuratorFrameworkImpl")


def is_of_zookeeper(event: Problem) -> bool:
    data = event.data
    is_loss = data["logger"] in _ZOOKEEPER_LOGGERS or "Lost contact with Zookeeper" in data["message"]
    return is_loss and data["kind"] in ("warning", "error")


def findings(window: Window) -> list[Finding]:
    losses = episodes(filter(is_of_zookeeper, window.within(log_facts.RM_PROBLEM)), lambda event: event.ms)
    found = []
    if standby := _final_standby(window):
        is_cause = bool(losses) and standby.ms - losses[-1][-1].ms <= EPISODE_MS and losses[-1][0].ms <= standby.ms
        found.append(_no_active_rm(window, standby, losses.pop() if is_cause else []))
    return found + [_zookeeper_lost(window, episode) for episode in losses]


def _final_standby(window: Window) -> AnyEvent | None:
    """An RM also says that it goes to standby when it starts, stops or fails to start, and those are told as such."""
    standby = stepping_down(window)
    if standby is None or standby.type != log_facts.RM_STANDBY:
        return None
    lifetime = next(one for one in lifetimes_of(window) if standby in one.events)
    before = RmLifetime(lifetime.events[: lifetime.events.index(standby)])
    is_told = before.first(log_facts.RM_SIGNALLED) or lifetime.problems("rm-crash") or lifetime.problems("start-failed")
    was_active = lifetime.worked or before.problems("warning") or before.problems("state-store")
    return standby if was_active and not is_told else None


def _no_active_rm(window: Window, standby: AnyEvent, losses: list[Problem]) -> Finding:
    after = ", after losing ZooKeeper" if losses else ""
    summary = f"The RM went to standby at {window.clock(standby.ms)}{after}, and the log shows no active RM since."
    finding = Finding("no-active-rm", standby, None, summary, window.now, cited=[*losses[:1], standby])
    finding.apps = [app.id for app in window.cluster.apps.values() if app.state in ("ACCEPTED", "RUNNING")]
    orders = window.find(log_facts.OPERATION_DONE, naming="transitionToStandby", from_ms=standby.ms)
    recent = [one for one in window.every(log_facts.RM_PROBLEM) if 0 <= standby.ms - one.ms <= EPISODE_MS]
    if losses:
        finding.details += _told(window, losses)
    elif stores := [one for one in recent if one.data["kind"] == "state-store"]:
        finding.details.append(sentence(f"its state store had failed: {fault_of(stores[0]).clause}"))
    elif orders:
        finding.details.append(f"The audit log has the change under the user {orders[0].data.get('user', '?')}.")
        finding.discount = MENDED
    finding.details.append(
        "Containers run on, but none is granted while no RM is active. `yarn rmadmin -getAllServiceState` says "
        "whether the other RM took over; if so, import its log too."
    )
    finding.next.append(["state", *window.at(standby.ms)])
    return finding


def _zookeeper_lost(window: Window, losses: list[Problem]) -> Finding:
    summary = f"The RM had trouble reaching ZooKeeper {window.span_of(losses)}, in {count(len(losses), 'record')}."
    finding = Finding.of("zookeeper-lost", losses, summary)
    finding.details += _told(window, losses)
    if window.find(facts.CONTAINER_STATE, log_facts.RM_ACTIVE, from_ms=losses[-1].ms + 30_000, limit=1):
        finding.details.append("An RM was at work afterwards.")
        finding.discount = MILD
    finding.next.append(whole_record(losses[0]))
    return finding


def _told(window: Window, losses: list[Problem]) -> list[str]:
    telling = next((one for one in losses if "exception" in one.data), losses[0])
    fault = fault_of(telling)
    remedy = "Check ZooKeeper's quorum, the network to it, and hadoop.zk.address (yarn.resourcemanager.zk-address)."
    return [sentence(f"At {window.clock(telling.ms)}: {fault.clause}"), remedy]
