"""Applications whose AM has left itself no node to run on."""

from clew.events import log_facts
from clew.explain.report.finding import Finding
from clew.explain.report.window import Window
from clew.explain.why.blacklists import every_node_blacklisted
from clew.explain.wording import listing, sentence


def findings(window: Window) -> list[Finding]:
    """The lines name no application, so those that could be meant share one finding."""
    running = [app for app in window.cluster.apps.values() if app.state == "RUNNING"]
    if not window.within(log_facts.ATTEMPT_BLACKLISTED):
        return []
    stuck = [(app.id, answer) for app in running if (answer := every_node_blacklisted(window, app))]
    if not stuck:
        return []
    apps, answer = [app for app, _ in stuck], stuck[0][1]
    which = apps[0] if len(apps) == 1 else f"One of {listing(apps)}"
    last = max(answer.cited, key=lambda event: event.ms)
    finding = Finding("nodes-blacklisted", last, apps[0], sentence(f"{which}: {answer.clause}"), window.now, apps=apps)
    finding.details += [text for basis, text in answer.reasons if basis == "seen"] + answer.remedies[:1]
    finding.cited, finding.moments = answer.cited, dict.fromkeys(apps, window.now)
    finding.next.append(["why", apps[0], *window.at(window.now)])
    return [finding]
