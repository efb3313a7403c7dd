"""The FairScheduler's allocation file, as the properties under which clew keeps it."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element
from xml.parsers import expat

from clew.core.config.fair.allocations import Allocations
from clew.core.config.fair.names import ACL_ELEMENTS, ALLOCATIONS, FILE_ELEMENTS, QUEUE_ELEMENTS, WHOLE_FILE, as_written
from clew.core.config.properties import Properties, quoted
from clew.events.errors import ClewError

_QUEUES = ("queue", "pool")
_OLDER_IN_QUEUE = {"schedulingMode": "schedulingPolicy"}
_OLDER_IN_FILE = {
    "defaultQueueSchedulingMode": "defaultQueueSchedulingPolicy",
    "fairSharePreemptionTimeout": "defaultFairSharePreemptionTimeout",
}

_Found = Iterator[tuple[str, str, Element]]
"""Each property's name without the prefix, its value, and the element that gave it."""


class _Fault(Exception):
    def __init__(self, element: Element, reason: str) -> None:
        self.element, self.reason = element, reason


def allocation_properties(source: object, root: Element, content: bytes) -> dict[str, str]:
    """Like Hadoop, this skips the elements that it does not know, and takes the last of two alike."""
    try:
        found = {ALLOCATIONS + name: (value, element) for name, value, element in _in_file(root)}
        properties = {WHOLE_FILE: "parent"} | {name: value for name, (value, _) in found.items()}
        Allocations(Properties(properties))
    except _Fault as fault:
        raise ClewError(f"{source}, line {_line_of(fault.element, root, content)}: {fault.reason}") from None
    except ClewError as refusal:
        name = max((name for name in found if str(refusal).startswith(f"{name}: ")), key=len, default=None)
        if name is None:
            raise ClewError(f"{source}: {refusal}") from None
        reason = as_written(name) + str(refusal).removeprefix(name)
        raise ClewError(f"{source}, line {_line_of(found[name][1], root, content)}: {reason}") from None
    return properties


def _line_of(element: Element, root: Element, content: bytes) -> int:
    """ElementTree keeps no lines, so the content, which it has found safe, is read again."""
    parser, lines, stripped = expat.ParserCreate(), [], content.lstrip()
    parser.StartElementHandler = lambda tag, attributes: lines.append(parser.CurrentLineNumber)
    parser.Parse(stripped, True)
    return lines[list(root.iter()).index(element)] + content.count(b"\n", 0, len(content) - len(stripped))


def _in_file(root: Element) -> _Found:
    queues = [element for element in root if element.tag in _QUEUES]
    for queue in queues:
        is_root = queue.get("name", "").lower() == "root"
        if is_root and len(queues) > 1:
            raise _Fault(queue, "the queue root must be the only one at the top; move the others inside it")
        yield from _in_queue(queue, "root" if is_root else f"root.{_queue_name(queue)}")
    for element in sorted(root, key=lambda element: element.tag != "fairSharePreemptionTimeout"):
        if (tag := _OLDER_IN_FILE.get(element.tag, element.tag)) in FILE_ELEMENTS:
            yield tag, _text(element), element
    for user in root.findall("user"):
        for limit in user.findall("maxRunningApps"):
            yield f"user.{user.get('name', '')}.maxRunningApps", _text(limit), limit
    for policy in root.findall("queuePlacementPolicy")[-1:]:
        for number, rule in enumerate(_rules_in(policy), 1):
            yield from _in_rule(rule, f"rule.{number}")
            for inner in _rules_in(rule)[-1:]:
                yield from _in_rule(inner, f"rule.{number}.rule")


def _in_queue(queue: Element, path: str) -> _Found:
    is_parent = path == "root" or queue.get("type") == "parent"
    for element in queue:
        tag = _OLDER_IN_QUEUE.get(element.tag, element.tag)
        if tag in _QUEUES:
            is_parent = True
            yield from _in_queue(element, f"{path}.{_queue_name(element)}")
        elif tag in QUEUE_ELEMENTS:
            yield f"{path}.{tag}", _text(element), element
        elif tag in ACL_ELEMENTS:
            yield f"{path}.{tag}", element.text or " ", element
        elif tag == "reservation":
            is_parent = True
            yield f"{path}.{tag}", "true", element
    yield f"{path}.type", "parent" if is_parent else "leaf", queue


def _queue_name(queue: Element) -> str:
    name = queue.get("name", "").strip()
    if not name:
        raise _Fault(queue, f"<{queue.tag}> needs a name")
    if "." in name:
        raise _Fault(queue, f"the queue's name {quoted(name)} has a dot; put one <queue> inside the other")
    return name


def _rules_in(element: Element) -> list[Element]:
    return [child for child in element if child.tag.lower() == "rule"]


def _in_rule(rule: Element, place: str) -> _Found:
    if not rule.get("name"):
        raise _Fault(rule, "<rule> needs a name")
    for attribute, suffix in (("name", ""), ("create", ".create"), ("queue", ".queue")):
        if value := rule.get(attribute):
            yield place + suffix, value, rule


def _text(element: Element) -> str:
    if not (text := (element.text or "").strip()):
        raise _Fault(element, f"<{element.tag}> is empty")
    return text
