"""What only polls show: silences and restarts of the RM, and nodes that were out from the start."""

from clew.events import facts, observations
from clew.events.shapes import Event
from clew.events.text.durations import duration
from clew.explain.grouping import grouped
from clew.explain.report.finding import MENDED, MILD, Finding
from clew.explain.report.findings.restarts import new_ids, restarts_of
from clew.explain.report.window import Window
from clew.explain.why import observed
from clew.explain.why.endings import nodes
from clew.explain.wording import listing, sentence

Failure = Event[observations.PollFailed]

_LOGGED_WITHIN_MS = 600_000


def findings(window: Window) -> list[Finding]:
    if not window.known.polls:
        return []
    failures: list[Failure] = window.find(observations.POLL_FAILED, from_ms=window.from_ms)
    restarts = _restarts(window)
    taken = {one.seq for restart in restarts_of(window) for one in _silence_at(window, restart.start.ms, failures)}
    for restart in restarts:
        if own := _silence_at(window, restart.first.ms, failures):
            since, length = window.clock(own[0].ms), duration(restart.first.ms - own[0].ms)
            restart.details.insert(0, f"No poll was answered from {since}, for {length}.")
            restart.cited.insert(0, own[0])
            taken.update(one.seq for one in own)
    return [*_silences(window, [one for one in failures if one.seq not in taken]), *restarts, *_found_out(window)]


def _silence_at(window: Window, restart_ms: int, failures: list[Failure]) -> list[Failure]:
    """The polls that failed between the old RM's last answer and the new one's first are part of the restart."""
    answered = window.find(observations.POLL_BEGAN, about="", from_ms=restart_ms, limit=1)
    if not answered:
        return []
    last = window.latest(None, observations.POLL_BEGAN, restart_ms - 1)
    from_ms, to_ms = (last.ms, answered[0].ms) if last else (0, restart_ms)
    return [one for one in failures if from_ms <= one.ms <= to_ms and one.data["reason"] != observations.NOT_RECORDING]


def _silences(window: Window, failures: list[Failure]) -> list[Finding]:
    """One finding for each reason."""
    found = []
    for reason, group in grouped(failures, lambda event: event.data["reason"]).items():
        spans = [(one, _next_poll_ms(window, one)) for one in group]
        first, total_ms = spans[0][0], sum((ms or window.now) - one.ms for one, ms in spans)
        is_open = spans[-1][1] is None
        length = "to the end" if is_open and len(spans) == 1 else f"for {duration(total_ms)}"
        times = f", in {len(spans):,} stretches" * (len(spans) > 1)
        summary = sentence(f"no poll was answered from {window.clock(first.ms)}, {length}{times}: {reason}")
        finding = Finding("rm-unreachable", first, None, summary, spans[-1][1] or window.now, len(spans), cited=[first])
        finding.discount = MILD if reason == observations.NOT_RECORDING else 1 if is_open else MENDED
        found.append(finding)
    return found


def _next_poll_ms(window: Window, failure: Failure) -> int | None:
    types = observations.POLL_BEGAN, observations.POLL_FAILED
    following = window.find(*types, after_step=window.reader.step_of(failure.seq) or 0, limit=1)
    return following[0].ms if following else None


def _restarts(window: Window) -> list[Finding]:
    """Those that the log does not give a finding for."""
    logged, found = [restart.start.ms for restart in restarts_of(window)], []
    for before, event in new_ids(window):
        ms = event.data["cluster_ms"]
        is_logged = any(before.ms < other and abs(ms - other) <= _LOGGED_WITHIN_MS for other in logged)
        if event.ms >= window.from_ms and not is_logged:
            summary = f"The RM restarted or failed over at {window.clock(ms)}, as its new id shows."
            finding = Finding("rm-restart", event, None, summary, event.ms, cited=[event])
            finding.details.append("Polls do not show why. Import its log.")
            found.append(finding)
    return found


def _found_out(window: Window) -> list[Finding]:
    changed = {event.subject for event in window.every(facts.NODE_STATE)}
    out = [one for one in window.cluster.nodes.values() if one.state in ("LOST", "UNHEALTHY") and one.id not in changed]
    found = []
    for state, group in grouped(out, lambda node: node.state or "").items():
        if (answer := observed.explain_found_out(window, group[0], nodes.CAUSES[state])) and answer.cited:
            others = f" So {'was' if len(group) == 2 else 'were'} {listing(one.id for one in group[1:])}."
            summary = f"{group[0].id} {answer.clause.rstrip('.')}.{others * (len(group) > 1)}"
            finding = Finding(answer.cause, answer.cited[0], group[0].id, summary, None, len(group), cited=answer.cited)
            finding.moments = {node.id: node.since or finding.first.ms for node in group}
            finding.next.append(["why", group[0].id])
            found.append(finding)
    return found
