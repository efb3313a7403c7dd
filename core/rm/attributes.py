"""Hosts' attributes, as admins set them and as nodes report them."""

import re
from contextlib import suppress
from typing import Literal

from clew.core.rm.dispatcher import Dispatcher, Reply
from clew.core.scheduler.protocol import Refusal
from clew.events import commands, facts

FROM_ADMIN, FROM_NODE = "rm.yarn.io", "nm.yarn.io"
LABEL_NAME = re.compile(r"[0-9a-zA-Z][-0-9a-zA-Z_]{0,254}")
_VALUE = re.compile(r"([0-9a-zA-Z][-0-9a-zA-Z_.]{0,254})?")


def add(dispatcher: Dispatcher, data: commands.AttributesCommand) -> None:
    _change(dispatcher, data["host"], "add", _checked(data["attributes"], FROM_ADMIN))


def replace(dispatcher: Dispatcher, data: commands.AttributesCommand) -> None:
    _change(dispatcher, data["host"], "replace", _checked(data["attributes"], FROM_ADMIN))


def remove(dispatcher: Dispatcher, data: commands.AttributesCommand) -> None:
    given, held = _checked(data["attributes"], FROM_ADMIN), dispatcher.cluster.attributes.get(data["host"], {})
    for item in given:
        if f"{FROM_ADMIN}/{item['name']}" not in held:
            raise Refusal("YarnException", f"Node attribute {item['name']} doesn't exist on node {data['host']}")
    _change(dispatcher, data["host"], "remove", given)


def report(dispatcher: Dispatcher, host: str, values: dict[str, str]) -> None:
    """A report with any fault is ignored, and the heartbeat goes on."""
    held = {
        item.name: item.value
        for item in dispatcher.cluster.attributes.get(host, {}).values()
        if item.prefix == FROM_NODE
    }
    with suppress(Refusal):
        given = _checked(values, FROM_NODE)
        if {item["name"]: item["value"] for item in given} != held:
            _change(dispatcher, host, "replace", given)


def list_keys(dispatcher: Dispatcher, data: commands.Noted) -> Reply:
    return {"attributes": sorted(f"{key}:STRING" for key in dispatcher.cluster.rm.attribute_hosts)}


def _change(
    dispatcher: Dispatcher, host: str, action: Literal["add", "replace", "remove"], given: list[facts.Attribute]
) -> None:
    """An empty replacement does nothing."""
    if given:
        data: facts.AttributesChanged = {"action": action, "attributes": given}
        if action == "replace":
            data["prefix"] = given[0]["prefix"]
        dispatcher.emit(facts.ATTRIBUTES_CHANGED, host.strip(), data)


def _checked(values: dict[str, str], own_prefix: str) -> list[facts.Attribute]:
    found: dict[str, facts.Attribute] = {}
    for key, value in values.items():
        prefix, name = key.split("/", 1) if "/" in key else (own_prefix, key)
        if prefix != own_prefix:
            raise Refusal("YarnException", f"Invalid attribute {key}. Prefix should be {own_prefix}")
        if not LABEL_NAME.fullmatch(name.strip()):
            raise _malformed("name", name, "1 to 255 letters, digits, - and _")
        if not _VALUE.fullmatch(value.strip()):
            raise _malformed("value", value, "at most 255 letters, digits, dots, - and _")
        found.setdefault(name.strip(), {"prefix": prefix, "name": name.strip(), "value": value})
    return list(found.values())


def _malformed(part: str, text: str, rule: str) -> Refusal:
    message = f"an attribute's {part} has {rule}, and starts with a letter or a digit; {text[:300]!r} does not"
    return Refusal("YarnException", message)
