"""NodeManagers that reached the RM, and that it would not admit."""

from clew.events import facts, log_facts
from clew.events.ids import host_and_port
from clew.events.shapes import AnyEvent
from clew.explain.grouping import grouped
from clew.explain.report.finding import MENDED, Finding
from clew.explain.report.window import Window
from clew.explain.why.endings import nodes
from clew.explain.wording import listing, sentence


def findings(window: Window) -> list[Finding]:
    """A decommission works by turning the node away, so those that the log shows are left out."""
    changes = window.every(facts.NODE_STATE)
    retired = {_host(one) for one in changes if one.data["new"].startswith("DECOMMISSION")}
    admitted_ms = {_host(one): one.ms for one in window.every(facts.NODE_REGISTERED)}
    refusals = [
        event
        for event in window.within(log_facts.NODE_TURNED_AWAY)
        if nodes.is_refusal(event) and not (_host(event) in retired and "Disall" in event.data["reason"])
    ]
    found = []
    for fault, group in grouped(refusals, lambda event: nodes.refusal_fault(event.data["reason"])).items():
        last_ms = {_host(event): event.ms for event in group}
        each = ". For each, " if len(last_ms) > 1 else ": "
        summary = sentence(f"the RM turned away {listing(last_ms)} {window.span_of(group)}{each}{fault.clause}")
        finding = Finding.of("node-turned-away", group, summary)
        if all(admitted_ms.get(host, 0) > ms for host, ms in last_ms.items()):
            finding.details.append(f"{'All were' if len(last_ms) > 1 else 'It was'} admitted later.")
            finding.discount = MENDED
        elif fault.remedy:
            finding.details.append(fault.remedy)
        finding.next.append(["history", group[0].subject or ""])
        found.append(finding)
    return found


def _host(event: AnyEvent) -> str:
    return host_and_port(event.subject or "")[0]
