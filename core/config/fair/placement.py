"""The FairScheduler's placement rules: which queue an application goes to."""

from collections.abc import Mapping, Sequence
from itertools import count, takewhile
from typing import NamedTuple

from clew.core.config.fair.names import ALLOCATIONS, FAIR
from clew.core.config.properties import Properties, quoted, refusal
from clew.events.errors import ClewError

RULES = ("specified", "user", "primaryGroup", "secondaryGroupExistingQueue", "nestedUserQueue", "default", "reject")
BY_GROUP = ("primaryGroup", "secondaryGroupExistingQueue")


class Rule(NamedTuple):
    """`parent` is the rule inside this one, which chooses the parent of its queue."""

    name: str
    create: bool = True
    queue: str = "root.default"
    parent: "Rule | None" = None

    @property
    def is_last(self) -> bool:
        """Whether Hadoop holds that nothing gets past it."""
        if self.name in ("specified", "secondaryGroupExistingQueue"):
            return False
        return self.name == "reject" or (self.create and (self.parent is None or self.parent.is_last))


class Applicant(NamedTuple):
    user: str
    groups: Sequence[str]
    asked: str


class Existing(NamedTuple):
    """What the rules see of a queue."""

    leaf: bool
    declared: bool


def read_rules(values: Properties) -> tuple[Rule, ...]:
    """Without rules in the file, two properties choose among the stock ones."""
    names = list(takewhile(values.get, (f"{ALLOCATIONS}rule.{number}" for number in count(1))))
    if not names:
        create = values.flag(FAIR + "allow-undeclared-pools", True)
        by_user = [Rule("user", create)] if values.flag(FAIR + "user-as-default-queue", True) else []
        return Rule("specified", create), *by_user, Rule("default")
    rules = [_read_rule(values, name) for name in names]
    for rule, following in zip(rules, names[1:], strict=False):
        if rule.is_last:
            raise refusal(following, f"can never be reached, since the rule {rule.name} before it places everything")
    if not rules[-1].is_last:
        raise refusal(names[-1], "is the last rule, but may place nothing; end with default or reject")
    return tuple(rules)


def _read_rule(values: Properties, name: str) -> Rule:
    kind = values.text(name, "")
    if kind not in RULES:
        raise refusal(name, f"{quoted(kind)} is not one of the rules {', '.join(RULES)}")
    parent = _read_rule(values, f"{name}.rule") if values.get(f"{name}.rule") else None
    if parent is None and kind == "nestedUserQueue":
        raise refusal(name, "nestedUserQueue needs a rule inside it, to choose the parent queue")
    if parent and parent.name in ("reject", "nestedUserQueue", kind):
        raise refusal(f"{name}.rule", f"{parent.name} cannot be inside {kind}")
    queue = values.get(f"{name}.queue") or "default"
    create = values.text(f"{name}.create", "true").lower() == "true"
    return Rule(kind, create, with_root(queue if _is_valid(queue) else "default"), parent)


def needs_groups(rule: Rule | None) -> bool:
    return rule is not None and (rule.name in BY_GROUP or needs_groups(rule.parent))


def place(rules: Sequence[Rule], applicant: Applicant, queues: Mapping[str, Existing]) -> str | None:
    """The path that the first rule with an answer gives. Raises ClewError where Hadoop refuses the submission."""
    return next((path for rule in rules if (path := _apply(rule, applicant, queues))), None)


def _apply(rule: Rule, applicant: Applicant, queues: Mapping[str, Existing]) -> str | None:
    create = rule.create and rule.name != "secondaryGroupExistingQueue"
    for path in _candidates(rule, applicant, queues):
        if create or (path in queues and queues[path].declared):
            return path
    return None


def _candidates(rule: Rule, applicant: Applicant, queues: Mapping[str, Existing]) -> list[str]:
    user, groups, asked = applicant
    match rule.name:
        case "reject":
            return []
        case "default":
            return [rule.queue]
        case "specified" if not _is_valid(asked):
            raise ClewError(f"Application submitted by user {user} with illegal queue name '{asked}'.")
        case "specified":
            return [] if asked == "default" else [with_root(asked)]
        case "primaryGroup" if not groups:
            raise ClewError(f"No groups returned for user {user}")
    names = {"primaryGroup": groups[:1], "secondaryGroupExistingQueue": groups}.get(rule.name, [user])
    parent = _apply(rule.parent, applicant, queues) if rule.parent else "root"
    if parent is None or (parent in queues and queues[parent].leaf):
        return []
    return [f"{parent}.{name.strip().replace('.', '_dot_')}" for name in names]


def with_root(name: str) -> str:
    return name if f"{name}.".startswith("root.") else f"root.{name}"


def _is_valid(name: str) -> bool:
    return name == name.strip().strip(".")
