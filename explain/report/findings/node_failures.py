"""What NodeManagers' logs show: failed containers by cause and by node, bad disks, and nodes that could not join."""

from collections import Counter
from math import exp, lgamma
from typing import NamedTuple

from clew.core.inference.node_managers import KEPT_MS
from clew.events import facts, log_facts, nm_facts
from clew.events.ids import host_and_port, owners_of_container
from clew.events.shapes import AnyEvent
from clew.events.text.durations import duration
from clew.explain.grouping import grouped, template
from clew.explain.report.finding import MENDED, MILD, Finding
from clew.explain.report.findings.lost_containers import settled_ms
from clew.explain.report.window import Window
from clew.explain.why.endings import node_managers, nodes
from clew.explain.why.endings.node_managers import Account, failure, host_of, of_nodes, trouble
from clew.explain.wording import as_clause, count, listing
from clew.store.search import Having

_BY_CHANCE = 0.01
"""A node is singled out only if chance would do so in fewer reports than this."""

_LEAST_FAILURES = 3
_NOTABLE_SKEW_MS = 2_000
_DISK_REMEDY = (
    "Free or replace the disks. One counts as full above "
    "yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage."
)


class Failed(NamedTuple):
    event: AnyEvent
    host: str
    app: str
    account: Account


def findings(window: Window, others: list[Finding]) -> list[Finding]:
    """What explains an outage among the `others` is added to that."""
    if not window.cluster.node_managers.events:
        return []
    failed = _failed(window)
    # How an AM exited is part of the RM's own account of its attempt.
    ams = {row["am_container"] for row in window.reader.rows("SELECT am_container FROM attempts")} if failed else set()
    tasks = [one for one in failed if one.event.subject not in ams or one.account.said.diagnostics]
    alike = grouped(tasks, lambda one: (one.account.said.exit_status, template(_start_fault(one.account))))
    return [
        *(_of_one_cause(window, group) for group in alike.values()),
        *_bad_nodes(window, failed),
        *_unstarted(window),
        *_of_nodes(window, others),
    ]


def _start_fault(account: Account) -> str | None:
    over_limit = account.ending and account.ending.type == nm_facts.CONTAINER_OVER_LIMIT
    return None if over_limit else account.said.diagnostics


def _failed(window: Window) -> list[Failed]:
    signs = Having(nm_facts.CONTAINER_ENDED, "outcome", ["failed", "not-localized"]), nm_facts.CONTAINER_OVER_LIMIT
    keys = {one.subject for one in window.find(*signs, nm_facts.LAUNCH_FAILED, from_ms=window.from_ms) if one.subject}
    keys |= {row["id"] for row in window.reader.rows("SELECT id FROM containers WHERE cause = 'failed'")}
    found = []
    for key, events in grouped(window.find(*node_managers.OF_CONTAINERS, about=keys), lambda one: one.subject).items():
        account = node_managers.account_of(events)
        if account.ending and account.ending.ms >= window.from_ms and account.said.outcome in (None, "failed"):
            app = owners_of_container(key or "")[0]
            found.append(Failed(account.ending, host_of(window, account.ending), app, account))
    return sorted(found, key=lambda one: one.event.ms)


def _of_one_cause(window: Window, group: list[Failed]) -> Finding:
    first, events, answer = group[0], [one.event for one in group], failure(group[0].account)
    apps, hosts = [one.app for one in group], Counter(one.host for one in group)
    summary = f"{first.event.subject} on {first.host} {answer.clause}, {window.span_of(events)}."
    if len(group) > 1:
        whose = apps[0] if len(set(apps)) == 1 else count(len(set(apps)), "application")
        summary = (
            f"{len(group):,} containers of {whose} failed alike {window.span_of(events)}. The first {answer.clause}."
        )
    over_limit = first.event.type == nm_facts.CONTAINER_OVER_LIMIT
    finding = Finding.of("over-limit" if over_limit else "container-failed", events, summary)
    finding.apps, finding.containers = apps, len(group)
    for one in reversed(group):
        finding.moments |= dict.fromkeys([one.app, one.event.subject or ""], settled_ms(window, one.event.ms))
    if len(group) > 1:
        finding.details.append(f"By node: {listing((f'{host} ({n:,})' for host, n in hosts.most_common()), 5)}.")
    finding.details += answer.remedies[:1]
    return _with_next(window, finding)


def _with_next(window: Window, finding: Finding) -> Finding:
    if window.reader.value("SELECT 1 FROM containers WHERE id = ?", finding.first.subject):
        finding.next.append(["why", finding.first.subject or ""])
    return finding


def _bad_nodes(window: Window, failed: list[Failed]) -> list[Finding]:
    """Only nodes whose logs are there can be compared. A container over its own limit is no fault of its node."""
    by_host = grouped([one for one in failed if one.event.type != nm_facts.CONTAINER_OVER_LIMIT], lambda one: one.host)
    suspects = {host: group for host, group in by_host.items() if len(group) >= _LEAST_FAILURES}
    if not suspects:
        return []
    ran = {
        (host_of(window, one), one.subject) for one in window.find(nm_facts.CONTAINER_STARTED, from_ms=window.from_ms)
    }
    started = Counter(host for host, _ in ran | {(one.host, one.event.subject) for one in failed})
    failures, found = sum(map(len, by_host.values())), []
    for host, group in suspects.items():
        if _chance(len(group), started[host], failures, started.total()) * len(started) > _BY_CHANCE:
            continue
        events, apps = [one.event for one in group], [one.app for one in group]
        elsewhere = f"{failures - len(group):,} of {started.total() - started[host]:,}"
        summary = (
            f"{host} stands out: {len(group):,} of its {started[host]:,} containers failed {window.span_of(events)}, "
            f"against {elsewhere} on {count(len(started) - 1, 'other node')}."
        )
        finding = Finding.of("bad-node", events, summary)
        finding.subject, finding.apps, finding.containers = host, apps, len(group)
        commonest = max(grouped(group, lambda one: one.account.said.exit_status).values(), key=len)
        finding.details.append(f"The commonest way ({len(commonest):,}): it {failure(commonest[0].account).clause}.")
        finding.details += _troubles(window, host, events[-1].ms)
        finding.details.append("Compare its disks, software and settings with another node's, or decommission it.")
        found.append(_with_next(window, finding))
    return found


def _chance(failed: int, ran: int, all_failed: int, all_ran: int) -> float:
    """Fisher's exact test: that so many or more of the failures would fall on one node, if nodes made no difference."""

    def log_ways(some: int, of: int) -> float:
        return lgamma(of + 1) - lgamma(some + 1) - lgamma(of - some + 1)

    return sum(
        exp(log_ways(here, ran) + log_ways(all_failed - here, all_ran - ran) - log_ways(all_failed, all_ran))
        for here in range(failed, min(ran, all_failed) + 1)
    )


def _troubles(window: Window, host: str, ms: int, said: str = "") -> list[str]:
    found = node_managers.troubles_before(window, host, ms)
    found = [one for one in found if one.type != nm_facts.HEALTH_SCRIPT_FAILED or one.data["reason"] not in said]
    return [f"At {window.clock(event.ms)} the NodeManager of {host} {trouble(event)}." for event in found]


def _unstarted(window: Window) -> list[Finding]:
    """Those whose lines name no container."""
    events = window.find(nm_facts.CONTAINER_REFUSED, nm_facts.LAUNCH_FAILED, about="", from_ms=window.from_ms)
    found = []
    for group in grouped(events, lambda event: template(event.data["reason"])).values():
        hosts, reason = listing(host_of(window, event) for event in group), as_clause(group[0].data["reason"], 300)
        summary = f"Starting a container failed {count(len(group), 'time')} on {hosts}, {window.span_of(group)}"
        found.append(Finding.of("container-failed", group, f"{summary}: {reason}."))
        if "token is expired" in reason:
            found[-1].details.append("Check that the node's clock agrees with the RM's.")
    return found


def _of_nodes(window: Window, others: list[Finding]) -> list[Finding]:
    told = _add_to_outages(window, others)
    alike: dict[tuple[str, str], list[AnyEvent]] = {}
    for host, events in of_nodes(window).items():
        for event in events:
            if event.ms >= window.from_ms and (kind := _kind(event, events)) and (kind, host) not in told:
                text = event.data.get("root_cause", event.data.get("message")) if kind == "node-error" else None
                reason = event.data["reason"].replace(host, "") if kind == "node-turned-away" else text
                alike.setdefault((kind, template(reason)), []).append(event)
    return [_of_hosts(window, kind, sorted(group, key=lambda one: one.ms)) for (kind, _), group in alike.items()]


def _add_to_outages(window: Window, others: list[Finding]) -> set[tuple[str, str]]:
    """Returns the kinds and hosts that the RM's own lines have told of."""
    for finding in others:
        if finding.kind in ("node-lost", "node-unhealthy") and finding.subject:
            finding.details += _troubles(window, host_and_port(finding.subject)[0], finding.first.ms, finding.summary)
    by_state = grouped(window.within(facts.NODE_STATE), lambda event: event.data["new"])
    unhealthy = by_state.get("UNHEALTHY", [])
    refused = [*filter(nodes.is_refusal, window.find(log_facts.NODE_TURNED_AWAY)), *by_state.get("DECOMMISSIONED", ())]
    by_kind = {"node-unhealthy": unhealthy, "bad-disk": unhealthy, "node-turned-away": refused}
    return {(kind, host_and_port(one.subject or "")[0]) for kind, events in by_kind.items() for one in events}


def _kind(event: AnyEvent, of_its_host: list[AnyEvent]) -> str | None:
    match event.type:
        case nm_facts.TURNED_AWAY:
            return "node-turned-away"
        case nm_facts.HEALTH_SCRIPT_FAILED:
            return "node-unhealthy"
        case nm_facts.DISKS_CHECKED:
            return {"most-bad": "node-unhealthy", "some-bad": "bad-disk"}.get(event.data["verdict"])
        case nm_facts.DIRECTORY_FAILED:
            return "bad-disk"
        case nm_facts.RETRYING if not _was_mended(event, of_its_host):
            return "node-cut-off"
        case nm_facts.PROBLEM if event.data["level"] != "WARN":
            return "node-error"
    return None


def _was_mended(event: AnyEvent, of_its_host: list[AnyEvent]) -> bool:
    return any(later.ms > event.ms and node_managers.mends(later, event) for later in reversed(of_its_host))


def _of_hosts(window: Window, kind: str, events: list[AnyEvent]) -> Finding:
    by_host = grouped(events, lambda event: host_of(window, event))
    host, clause = next(iter(by_host)), trouble(events[0])
    summary = f"At {window.clock(events[0].ms)} {host} {clause}."
    if len(by_host) > 1:
        summary = f"On {len(by_host):,} nodes, {window.span_of(events)}: {listing(by_host)}. The first {clause}."
    finding = Finding.of(kind, events, summary)
    finding.subject = host
    if kind == "bad-disk" and (paths := [one.data["directory"] for one in events if "directory" in one.data])[1:]:
        finding.details.append(f"The directories: {listing(paths, 5)}.")
    if events[0].type in (nm_facts.DIRECTORY_FAILED, nm_facts.DISKS_CHECKED):
        finding.details.append(_DISK_REMEDY)
    elif kind == "node-turned-away":
        finding.details += filter(None, [nodes.refusal_fault(events[0].data["reason"]).remedy])
    elif kind == "node-cut-off":
        finding.details.append("If that is the RM, check that it runs, and yarn.resourcemanager.hostname on the node.")
    if events[0].type == nm_facts.HEALTH_SCRIPT_FAILED:
        finding.details.append(f"The script last reported that at {window.clock(events[-1].ms)}.")
    if kind != "node-error" and all(_was_mended(own[-1], of_nodes(window)[key]) for key, own in by_host.items()):
        finding.details.append("It was in order again afterwards.")
        finding.discount = MILD if kind == "bad-disk" else MENDED
    return finding


def warnings(window: Window) -> str | None:
    """For the report's notes."""
    if not window.cluster.node_managers.events:
        return None
    events = window.find(Having(nm_facts.PROBLEM, "level", ["WARN"]), about="", from_ms=window.from_ms)
    groups = sorted(grouped(events, lambda one: template(one.data["message"])).values(), key=len, reverse=True)
    shown = (f'"{as_clause(group[0].data["message"], 100)}" ({len(group):,})' for group in groups)
    return f"NodeManagers warned: {listing(shown)}." if groups else None


def caveats(window: Window) -> list[str]:
    state, end_ms = window.cluster.node_managers, window.reader.last_text_ms()
    if not state.events:
        return []
    if not end_ms:
        return ["There are only NodeManagers' logs. Import the RM's too, for states, queues and waits."]
    found = [f"The RM's log ends at {window.clock(end_ms)}, before the NodeManagers'."] * (
        end_ms < window.now - KEPT_MS
    )
    if skews := _skews(window):
        found.append(f"Times are those of each host's own clock. Against the RM's, at least: {listing(skews)}.")
    return found


def _skews(window: Window) -> list[str]:
    """A node starts a container after the RM has granted it, and before the RM hears that it runs."""
    firsts = {host_of(window, one): one for one in reversed(window.find(nm_facts.CONTAINER_STARTED, limit=10_000))}
    found = []
    for host, start in firsts.items():
        changes = window.reader.find(facts.CONTAINER_STATE, about=start.subject)
        times = {one.data["new"]: one.ms for one in reversed(changes) if one.data["old"] in ("ALLOCATED", "ACQUIRED")}
        behind_ms, ahead_ms = times.get("ACQUIRED", start.ms) - start.ms, start.ms - times.get("RUNNING", start.ms)
        if max(behind_ms, ahead_ms) >= _NOTABLE_SKEW_MS:
            found.append(f"{host} is {duration(max(behind_ms, ahead_ms))} {'ahead' if ahead_ms > 0 else 'behind'}")
    return found
