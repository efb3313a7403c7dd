"""What NodeManagers' logs add to an answer. It reads their events, so a node's clock may be out by any amount."""

from pathlib import PurePath
from typing import NamedTuple

from clew.core.inference.node_managers import KEPT_MS, KILLED_BY_AM, note, writer_of
from clew.core.state.entities import Attempt, Container
from clew.core.state.ledger import HOLDING
from clew.core.state.node_managers import OnNode
from clew.events import nm_facts
from clew.events.ids import host_and_port, owners_of_container
from clew.events.shapes import AnyEvent, is_a
from clew.explain.grouping import grouped
from clew.explain.moment import Moment
from clew.explain.why.answer import Answer
from clew.explain.why.endings.containers import exit_text
from clew.explain.wording import as_clause, count, listing, sentence
from clew.replay.names import Thing

# fmt: off
OF_CONTAINERS = (
    nm_facts.CONTAINER_STARTED, nm_facts.CONTAINER_REFUSED, nm_facts.CONTAINER_STOP_REQUESTED, nm_facts.LAUNCH_FAILED,
    nm_facts.CONTAINER_OVER_LIMIT, nm_facts.CONTAINER_EXITED, nm_facts.CONTAINER_ENDED,
)
OF_NODES = (
    nm_facts.LAUNCHED, nm_facts.REGISTERED, nm_facts.TURNED_AWAY, nm_facts.RETRYING, nm_facts.SIGNALLED,
    nm_facts.DIRECTORY_FAILED, nm_facts.DISKS_CHECKED, nm_facts.HEALTH_SCRIPT_FAILED, nm_facts.PROBLEM,
)
# fmt: on
_REMEDIES = {
    "physical-memory": "Ask for larger containers, or leave more room outside the heap (Spark: memoryOverhead).",
    "virtual-memory": "Raise yarn.nodemanager.vmem-pmem-ratio, or set yarn.nodemanager.vmem-check-enabled to false. "
    "Virtual memory is mostly address space that is never used.",
    "node-memory": "Find the containers on that node that use more than they asked for.",
    "log-size": "Make it log less, or raise the limits under yarn.nodemanager.container-log-monitor.",
}
_SKEW_MS = 5_000
_BEFORE_AN_OUTAGE_MS = 20 * 60_000
"""A node is declared lost up to a third later than its timeout of ten minutes."""


class Account(NamedTuple):
    """A NodeManager's account of one container. `ending` is the event that decided its outcome."""

    said: OnNode
    events: list[AnyEvent]
    ending: AnyEvent | None


def account_of(events: list[AnyEvent]) -> Account:
    said, ending = OnNode(0), None
    for event in events:
        was_open = said.outcome is None
        note(said, event.type, event.data)
        if was_open and (said.outcome or said.exit_status is not None or said.diagnostics):
            ending = event
    return Account(said, events, ending)


def place_of(moment: Moment, event: AnyEvent) -> str:
    """The node that wrote an event, else its host, else the file."""

    def find() -> str:
        text = moment.reader.text_of(event.seq)
        file = f"the node of {PurePath(text.source).name}" if text else "a node"
        return writer_of(moment.cluster, event.data) or event.data.get("host") or file

    return moment.once(("writer", *map(event.data.get, ("log", "host", "node"))), find)


def host_of(moment: Moment, event: AnyEvent) -> str:
    return host_and_port(place_of(moment, event))[0]


def failure(account: Account) -> Answer:
    """For a container that failed. The clause leaves out its subject and the time."""
    said, ending = account.said, account.ending
    if ending and is_a(ending, nm_facts.CONTAINER_OVER_LIMIT):
        why = ending.data["diagnostics"].removeprefix("Killed ")
        answer = Answer("failed", f"was killed by its NodeManager {why} (exit status {said.exit_status})")
        return answer.remedy(_REMEDIES[ending.data["limit"]])
    if said.diagnostics:
        answer = Answer("failed", f"could not be started: {as_clause(said.diagnostics)}")
        return answer.remedy("Check that its files exist and can be read, and that the node's local-dirs have room.")
    answer = Answer("failed", f"ended with {exit_text(said.exit_status)}" if said.exit_status else "failed")
    if said.exit_status in (137, 143):
        answer.inferred("Its NodeManager did not send that signal.")
        answer.remedy("Look in the host's kernel log (dmesg) for the OOM killer, and for whoever else kills processes.")
    return answer


def with_their_word(moment: Moment, thing: Thing, answer: Answer) -> Answer:
    if not moment.cluster.node_managers.events:
        return answer
    if thing.kind == "container":
        return _container(moment, thing.id, answer)
    if thing.kind == "node":
        return _node(moment, thing.id, answer)
    _add_failures(moment, thing, answer)
    if 0 < (end_ms := moment.reader.last_text_ms()) < moment.now - KEPT_MS:
        answer.unknown(f"What the RM did after {moment.clock(end_ms)}, where its log ends. Only NodeManagers' go on.")
    return answer


def _container(moment: Moment, key: str, by_the_rm: Answer) -> Answer:
    row = moment.get(Container, key) or Container(key)
    # Once the RM has seen it end, lines that come later are those of a clock that is ahead.
    find = moment.reader.find if row.state == "COMPLETED" else moment.find
    account = account_of(find(*OF_CONTAINERS, about=key))
    said, ending = account.said, account.ending
    if not account.events:
        return by_the_rm
    place = row.node or place_of(moment, account.events[0])
    if row.state not in (None, "COMPLETED", "FORGOTTEN", *HOLDING) or (row.state and said.outcome != "failed"):
        if ending and said.outcome == "failed":
            by_the_rm.seen(f"On {place} it {failure(account).clause}.", ending)
        if by_the_rm.cause != "unknown" and not (row.state == "COMPLETED" and said.exit_status == KILLED_BY_AM):
            return by_the_rm
    answer = _by_its_node(moment, row, account)
    if answer is None:
        return by_the_rm
    past = [event for event in account.events if (moment.reader.step_of(event.seq) or 0) <= moment.cluster.step]
    when = moment.clock((ending or account.events[0]).ms)
    answer.seen(f"Its NodeManager logged that at {when}.", *past[:1], ending if ending in past else None)
    if row.state in HOLDING:
        answer.inferred("The RM has not heard of it yet.")
    if answer.cause == "failed" and not said.diagnostics:
        answer.remedy(f"Read its log: yarn logs -applicationId {owners_of_container(key)[0]} -containerId {key}")
    size_mb = row.memory_mb or (said.size and said.size[0])
    answer.summary = sentence(f"This {f'{size_mb} MB ' if size_mb else ''}container on {place} {answer.clause}")
    return answer.cite(*by_the_rm.cited)


def _by_its_node(moment: Moment, row: Container, account: Account) -> Answer | None:
    said = account.said
    if said.outcome == "failed" or (said.outcome is None and said.diagnostics):
        return failure(account)
    if said.outcome == "succeeded":
        return Answer("none", "ran to its end, with exit status 0")
    if said.exit_status == KILLED_BY_AM:
        attempt = moment.get(Attempt, row.attempt)
        if attempt and attempt.am_container == row.id:
            return None
        who = "its own AM" if row.state or not row.id.endswith("_000001") else "its AM or the RM"
        answer = Answer("released", f"was stopped at the request of {who} (exit status {KILLED_BY_AM})")
        return answer.inferred("Many frameworks stop a container as soon as its work is done.")
    if said.outcome == "killed":
        answer = Answer("killed", "was killed by its NodeManager, though not for what it used")
        return answer.unknown("On whose word: a preemption, its application's end or a shutdown. The RM's log tells.")
    if said.exit_status is not None:
        answer = Answer("unknown", f"ended with {exit_text(said.exit_status)}")
        return answer.unknown("Who sent the signal. The NodeManager's lines just before would tell.")
    if row.state is None and row.ended is None and is_a(account.events[0], nm_facts.CONTAINER_STARTED):
        return Answer("none", "was started, and its NodeManager's log shows no end")
    return None


def _add_failures(moment: Moment, thing: Thing, answer: Answer) -> None:
    rows = moment.select(Container, f"{thing.kind} = ? AND cause = 'failed' ORDER BY ended", thing.id)
    by_container = grouped(moment.find(*OF_CONTAINERS, about=[row.id for row in rows]), lambda event: event.subject)
    failed = [account for account in map(account_of, by_container.values()) if account.said.outcome == "failed"]
    failed.sort(key=lambda account: account.ending.ms if account.ending else 0)
    for alike in list(grouped(failed, lambda account: account.said.exit_status).values())[:3]:
        first, why = alike[0].events[0], failure(alike[0])
        places = listing(place_of(moment, account.events[0]) for account in alike)
        which = f"{count(len(alike), 'container')} failed on {places}. The first" if alike[1:] else f"On {places},"
        text = f"{which} {'' if alike[1:] else f'{first.subject} '}{why.clause}."
        answer.seen(text, alike[0].ending).remedies += why.remedies
        if answer.cause in ("reported-failure", "unknown") and alike[0] is failed[0]:
            answer.summary += f" {text}"


def trouble(event: AnyEvent) -> str | None:
    """What a NodeManager says of itself, as a clause without its subject. None if it is no fault."""
    data = event.data
    match event.type:
        case nm_facts.DIRECTORY_FAILED:
            return f"stopped using {data['directory']}: {as_clause(data['reason'])}"
        case nm_facts.DISKS_CHECKED if data["verdict"] == "most-bad":
            return f"has too few good disks, which makes it UNHEALTHY: {as_clause(data['report'], 300)}"
        case nm_facts.DISKS_CHECKED if data["verdict"] == "some-bad":
            return f"lost some of its disks: {as_clause(data['report'], 300)}"
        case nm_facts.HEALTH_SCRIPT_FAILED:
            return f"failed its health script, which makes it UNHEALTHY: {as_clause(data['reason'])}"
        case nm_facts.TURNED_AWAY:
            return f"was turned away by the RM: {as_clause(data['reason'], 300)}"
        case nm_facts.RETRYING:
            return f"could not connect to {data['server']}"
        case nm_facts.SIGNALLED:
            return f"was stopped with {data['reason']}"
        case nm_facts.PROBLEM:
            cause = f" ({as_clause(data['root_cause'])})" if "root_cause" in data else ""
            return f"logged: {as_clause(data['message'])}{cause}"
    return None


def of_nodes(moment: Moment) -> dict[str, list[AnyEvent]]:
    """By host."""
    return moment.once("nm", lambda: grouped(moment.find(*OF_NODES, about=""), lambda event: host_of(moment, event)))


def mends(later: AnyEvent, earlier: AnyEvent) -> bool:
    """A health script's silence is not logged, so nothing shows the end of that."""
    if earlier.type in (nm_facts.DIRECTORY_FAILED, nm_facts.DISKS_CHECKED):
        return is_a(later, nm_facts.DISKS_CHECKED) and later.data["verdict"] == "recovered"
    return later.type == nm_facts.REGISTERED and earlier.type != nm_facts.HEALTH_SCRIPT_FAILED


def troubles_before(moment: Moment, host: str, ms: int) -> list[AnyEvent]:
    """The last of each kind, since the NodeManager was last in order."""
    found: dict[str, AnyEvent] = {}
    for event in of_nodes(moment).get(host, ()):
        is_near = -_SKEW_MS <= ms - event.ms <= _BEFORE_AN_OUTAGE_MS and event.data.get("level") != "WARN"
        if event.ms <= ms:
            found = {kind: earlier for kind, earlier in found.items() if not mends(event, earlier)}
        is_repeat = event.type in found and trouble(found[event.type]) == trouble(event)
        if is_near and trouble(event) and not is_repeat:
            found[event.type] = event
    return sorted(found.values(), key=lambda event: event.ms)


def _node(moment: Moment, key: str, answer: Answer) -> Answer:
    node, host = moment.cluster.nodes.get(key), host_and_port(key)[0]
    if answer.cause == "none" or host not in of_nodes(moment):
        return answer
    found = troubles_before(moment, host, node.since if node and node.since and node.state else moment.now)
    for event in found:
        answer.seen(f"At {moment.clock(event.ms)} its NodeManager {trouble(event)}.", event)
    if answer.cause == "node-lost":
        answer.reasons = [reason for reason in answer.reasons if not reason[1].startswith("Why it fell silent")]
        if not found:
            answer.unknown(
                "Why it fell silent. Its NodeManager logged no fault and no signal, as when the host fails or the "
                "process is killed with -9. The host's kernel log would tell."
            )
    elif answer.cause == "unknown" and found:
        answer.summary = f"At {moment.clock(found[-1].ms)} its NodeManager {trouble(found[-1])}."
        if any(one.type == nm_facts.HEALTH_SCRIPT_FAILED or one.data.get("verdict") == "most-bad" for one in found):
            answer.cause = "node-unhealthy"
    return answer
