"""Which queue an application goes to."""

from itertools import takewhile

from clew.core.config.capacity.model import CapacityConfig, Rule
from clew.core.config.properties import quoted, refusal
from clew.events.errors import ClewError

_VARIABLES = {"%user", "%primary_group", "%secondary_group", "%application", "%specified", "%default"}


class PlacementError(ClewError):
    """A mapping rule rejects the application."""


def place(config: CapacityConfig, user: str, queue: str, app_name: str) -> str | None:
    """The full path that the first fitting rule chooses, if one does. Raises PlacementError if a rule rejects."""
    if not config.rules or (queue != "default" and not config.rules_override):
        return None
    groups = config.groups.get(user, ())
    variables = {
        "%user": _as_queue_name(user),
        "%specified": "" if queue == "default" else queue,
        "%application": app_name,
        "%default": "root.default",
    }
    if groups:
        variables["%primary_group"] = _as_queue_name(groups[0])
    candidates = {"user": (user,), "group": groups, "application": (app_name,)}
    for number, rule in enumerate(config.rules, 1):
        if rule.matches is not None and _substitute(rule.matches, variables) not in candidates[rule.kind]:
            continue
        if rule.action == "set-default":
            variables["%default"] = _substitute(rule.target, variables)
            continue
        if rule.action == "place":
            if path := _leaf(config, _fill_path(config, rule.target, variables, groups), rule.create):
                return path
            if rule.fallback == "skip":
                continue
            if rule.fallback == "placeDefault" and (path := _leaf(config, variables["%default"], False)):
                return path
        raise PlacementError(f"rule {number} of {rule.source} rejects the application")
    return None


def check_rules(config: CapacityConfig) -> None:
    for rule in config.rules:
        if rule.action == "place" and (fault := _fault(config, rule)):
            raise refusal(rule.source, f"the target {quoted(rule.target)} {fault}")


def _fault(config: CapacityConfig, rule: Rule) -> str | None:
    parts = rule.target.split(".")
    fixed = ".".join(takewhile(lambda part: part not in _VARIABLES, parts))
    if not all(parts):
        return "has an empty part"
    if config.is_ambiguous(parts[0]):
        return f"is ambiguous: {parts[0]} could be {' or '.join(config.paths_by_name[parts[0]])}"
    if fixed == rule.target:
        return None if _leaf(config, fixed, True) else "is not a leaf queue"
    if not fixed:
        return None
    path = _full_path(config, fixed)
    if queue := config.queues.get(path):
        return "lies under a leaf queue" if queue.leaf else None
    above = config.queues.get(path.rpartition(".")[0])
    return None if above and above.creates_children else "lies under no queue"


def _as_queue_name(name: str) -> str:
    return name.replace(".", "_dot_")


def _substitute(text: str, variables: dict[str, str]) -> str:
    for name in sorted(variables, key=len, reverse=True):
        text = text.replace(name, variables[name])
    return text


def _fill_path(config: CapacityConfig, pattern: str, variables: dict[str, str], groups: tuple[str, ...]) -> str:
    """%secondary_group is the first of the user's other groups for which a queue exists at that place."""
    parts: list[str] = []
    for part in pattern.split("."):
        if part == "%secondary_group" and groups:
            names = map(_as_queue_name, groups[1:])
            parts.append(next((name for name in names if config.find(".".join([*parts, name]))), ""))
        else:
            parts.append(variables.get(part, part))
    return ".".join(parts)


def _full_path(config: CapacityConfig, name: str) -> str:
    """A path may start at any queue whose short name is unique. Empty if it starts nowhere."""
    first, dot, rest = name.partition(".")
    start = config.find(first)
    return start.path + dot + rest if start else ""


def _leaf(config: CapacityConfig, name: str, create: bool) -> str | None:
    """The path of the leaf that `name` means: one that exists or, with `create`, one that Hadoop would make."""
    path = _full_path(config, name)
    if queue := config.queues.get(path):
        return path if queue.leaf else None
    if not create or not all(name.split(".")):
        return None
    parent_path = path.rpartition(".")[0]
    if parent := config.queues.get(parent_path):
        return path if parent.creates_children else None
    grandparent = config.queues.get(parent_path.rpartition(".")[0])
    return path if grandparent and grandparent.creates_children == "flexible" else None
