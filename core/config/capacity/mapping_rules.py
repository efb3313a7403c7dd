"""Queue mappings as they are written: the legacy lists and the JSON rules."""

from typing import Literal

import msgspec

from clew.core.config.capacity.model import Rule
from clew.core.config.properties import CS, Properties, quoted, refusal

BY_USER = CS + "queue-mappings"
BY_NAME = "yarn.scheduler.queue-placement-rules.app-name"
AS_JSON = CS + "mapping-rule-json"

_UNDER_PARENT = {
    "user": "%user",
    "primaryGroup": "%primary_group",
    "secondaryGroup": "%secondary_group",
    "primaryGroupUser": "%primary_group.%user",
    "secondaryGroupUser": "%secondary_group.%user",
    "applicationName": "%application",
}


class _JsonRule(msgspec.Struct, rename="camel", forbid_unknown_fields=True):
    type: Literal["user", "group", "application"]
    matches: str
    policy: str
    parent_queue: str | None = None
    fallback_result: Literal["skip", "reject", "placeDefault"] = "skip"
    create: bool = True
    value: str | None = None
    custom_placement: str | None = None


class _JsonRules(msgspec.Struct):
    rules: list[_JsonRule] = []


def read_rules(properties: Properties) -> tuple[Rule, ...]:
    form = properties.get(CS + "mapping-rule-format") or "legacy"
    if form == "json":
        return _json_rules(properties.get(AS_JSON) or "{}")
    if form != "legacy":
        raise refusal(CS + "mapping-rule-format", f"{quoted(form)} is neither legacy nor json")
    return (*map(_user_rule, properties.names(BY_USER)), *map(_name_rule, properties.names(BY_NAME)))


def _parts(mapping: str) -> list[str]:
    return [part for written in mapping.split(":") if (part := written.strip())]


def _user_rule(mapping: str) -> Rule:
    match _parts(mapping):
        case ["u", user, queue]:
            return Rule(BY_USER, "user", None if user == "%user" else user, "place", queue, True, "placeDefault")
        case ["g", group, queue]:
            return Rule(BY_USER, "group", group, "place", queue, True, "placeDefault")
    raise refusal(BY_USER, f"{quoted(mapping)} is not like u:USER:QUEUE or g:GROUP:QUEUE")


def _name_rule(mapping: str) -> Rule:
    if len(parts := _parts(mapping)) != 2:
        raise refusal(BY_NAME, f"{quoted(mapping)} is not like NAME:QUEUE")
    return Rule(BY_NAME, "application", parts[0], "place", parts[1], True, "placeDefault")


def _json_rules(text: str) -> tuple[Rule, ...]:
    try:
        return tuple(map(_json_rule, msgspec.json.decode(text, type=_JsonRules).rules))
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise refusal(AS_JSON, str(error)) from None


def _json_rule(rule: _JsonRule) -> Rule:
    if not rule.matches or (rule.type, rule.matches) == ("group", "*"):
        raise refusal(AS_JSON, f"a {rule.type} rule cannot match {quoted(rule.matches)}")
    matches = None if (rule.type, rule.matches) == ("user", "*") else rule.matches
    if rule.policy == "reject":
        return Rule(AS_JSON, rule.type, matches, "reject", "", False, rule.fallback_result)
    if rule.policy in _UNDER_PARENT:
        target: str | None = ".".join(filter(None, [rule.parent_queue, _UNDER_PARENT[rule.policy]]))
    else:
        targets = {"custom": rule.custom_placement, "setDefaultQueue": rule.value}
        target = (targets | {"specified": "%specified", "defaultQueue": "%default"}).get(rule.policy)
    if target is None:
        raise refusal(AS_JSON, f"the policy {quoted(rule.policy)} is unknown, or lacks its customPlacement or value")
    action: Literal["place", "set-default"] = "set-default" if rule.policy == "setDefaultQueue" else "place"
    create = rule.create and rule.policy != "defaultQueue"
    return Rule(AS_JSON, rule.type, matches, action, target, create, rule.fallback_result)
