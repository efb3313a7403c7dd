"""A command and its effects in a few words."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from clew.cli.terminal.output import shorten, size
from clew.events import facts
from clew.events.shapes import Event, is_a

if TYPE_CHECKING:
    from clew.simulate.deciding import Outcome

MOST_NAMED = 4

Names = Mapping[str, str]
"""Each application's name in the scenario, by its id."""


def describe_command(outcome: "Outcome") -> str:
    _, op, _, data = outcome.events[0]
    names = (data[field] for field in ("app", "node", "container", "host", "partition") if field in data)
    return f"{op} {next(names, '')}".rstrip()


def describe_effects(outcome: "Outcome", names: Names) -> str:
    """Where each thing ended up, and whatever the reply tells besides."""
    reply = outcome.reply
    if "error" in reply:
        return f"line {outcome.line} refused: {shorten(reply.get('message') or reply['error'], 300)}"
    states: dict[str, str] = {}
    for _, kind, subject, data in outcome.events[1:]:
        if kind in (facts.APP_STATE, facts.NODE_STATE, facts.CONTAINER_STATE) and not data.get("stands_in_for"):
            states[_short(subject or "", names)] = data["new"]
    by_state = defaultdict(list)
    for name, state in states.items():
        by_state[state].append(name)
    changes = [f"{_some(things)} {state}" for state, things in by_state.items()]
    if "app" in reply:
        changes.insert(0, reply["app"])
    return "; ".join([*changes, *_other_facts(outcome, names), *_orders(outcome, names)])


def _other_facts(outcome: "Outcome", names: Names) -> Iterator[str]:
    for event in (Event(0, *timed, None) for timed in outcome.events[1:]):
        name = _short(event.subject or "", names)
        if is_a(event, facts.RESIZE_REQUESTED):
            yield f"{name} asks for {size(event.data['memory_mb'])}"
        elif is_a(event, facts.RESIZE_ADVANCED):
            yield f"resize of {name} {event.data['outcome']}"
        elif is_a(event, facts.TOKEN_EXPIRED):
            yield f"token of {name} expired"
        elif is_a(event, facts.APP_OUTCOME) and (diagnostics := event.data.get("diagnostics")):
            yield str(shorten(diagnostics.strip(), 160))


def _orders(outcome: "Outcome", names: Names) -> Iterator[str]:
    reply = outcome.reply
    if "action" in reply:
        yield f"told to {reply['action']}"
    for key, words in (("stop", "told to stop"), ("preempt", "warned that it will lose")):
        if key in reply:
            yield f"{words} {_some([_short(container, names) for container in reply[key]])}"
    for error in reply.get("resize_errors", ()):
        yield error["reason"]
    if "attributes" in reply:
        yield ", ".join(reply["attributes"])


def _short(subject: str, names: Names) -> str:
    """An application or a container as a scenario would name it."""
    if subject.startswith("container_"):
        started, app, attempt, number = subject.split("_")[-4:]
        if (name := names.get(f"application_{started}_{app}")) and int(attempt) == 1:
            return f"{name}/{int(number)}"
    return names.get(subject, subject)


def _some(names: list[str]) -> str:
    more = f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else ""
    return ", ".join(names[:MOST_NAMED]) + more
