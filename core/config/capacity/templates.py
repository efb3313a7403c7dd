"""Queues that are created for an application: where they may be, and the properties that templates give them."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from clew.core.config.capacity.model import CapacityConfig, QueueConfig
from clew.core.config.capacity.queues import FLEXIBLE, MAX_DEPTH, max_depth
from clew.core.config.capacity.reading import read_config
from clew.core.config.capacity.values import property_name
from clew.core.config.properties import CS, Properties
from clew.events.errors import ClewError

MANAGED_TEMPLATE = "leaf-queue-template."
LEAF_TEMPLATE = FLEXIBLE + "leaf-template."
PARENT_TEMPLATE = FLEXIBLE + "parent-template."
TEMPLATES = (MANAGED_TEMPLATE, LEAF_TEMPLATE, PARENT_TEMPLATE, FLEXIBLE + "template.")

TEMPLATE_ONLY = {"user-limit-factor": "-1", "maximum-am-resource-percent": "1"}
"""A flexibly created leaf has these unless a template sets them. A property of its own only disables the template's."""


class CreatedQueue(NamedTuple):
    """`unfunded` has the partitions in which a managed parent has no capacity left for it."""

    leaf: bool
    unfunded: Collection[str] = ()


def with_created(
    config: CapacityConfig, settings: Mapping[str, str], created: Mapping[str, CreatedQueue]
) -> CapacityConfig:
    """`config` was read from `settings`. In `created` parents come first; an orphan is left out."""
    if not created:
        return config
    values = Properties(settings)
    templates = {name: text for name, text in values.values.items() if "template." in name}
    properties, children = dict(settings), dict[str, list[str]]()
    sources: dict[str, str] = {}
    modes = {path: queue.creates_children for path, queue in config.queues.items() if not queue.leaf}
    for path, queue in created.items():
        parent, _, name = path.rpartition(".")
        if path in config.queues or parent not in modes:
            continue
        if modes[parent] == "legacy":
            own = _managed(_under(templates, f"{CS}{parent}.{MANAGED_TEMPLATE}"), queue.unfunded)
        else:
            own = _flexible(values, templates, path, queue.leaf)
        properties |= {f"{CS}{path}.{key}": text for key, text in own.items()}
        children.setdefault(parent, values.names(f"{CS}{parent}.queues")).append(name)
        kind = MANAGED_TEMPLATE if modes[parent] == "legacy" else LEAF_TEMPLATE if queue.leaf else PARENT_TEMPLATE
        sources[path] = f"{parent}.{kind[:-1]}"
        if not queue.leaf:
            modes[path] = "flexible"
    properties |= {f"{CS}{parent}.queues": ",".join(names) for parent, names in children.items()}
    return replace(read_config(properties, check=False), templates=sources)


def _under(properties: Mapping[str, str], prefix: str) -> dict[str, str]:
    return {name.removeprefix(prefix): text for name, text in properties.items() if name.startswith(prefix)}


def _managed(template: dict[str, str], unfunded: Collection[str]) -> dict[str, str]:
    for partition in unfunded:
        key = f"accessible-node-labels.{partition}.capacity" if partition else "capacity"
        template[key] = "[memory=0,vcores=0]" if template.get(key, "").startswith("[") else "0"
    return template


def _flexible(values: Properties, templates: Mapping[str, str], path: str, leaf: bool) -> dict[str, str]:
    """The template for its kind wins over the common one, and one that names the parent over one with wildcards."""
    parts = path.split(".")[:-1]
    wildcards = min(len(parts) - 1, max_depth(values, f"{CS}{'.'.join(parts)}."))
    found = {"capacity": "1w"}
    for kind in "template.", "leaf-template." if leaf else "parent-template.":
        for count in range(wildcards, -1, -1):
            found |= _under(templates, f"{CS}{'.'.join(parts[: len(parts) - count] + ['*'] * count)}.{FLEXIBLE}{kind}")
    found = {key: text for key, text in found.items() if f"{CS}{path}.{key}" not in values.values}
    return TEMPLATE_ONLY | found if leaf else found | {FLEXIBLE + "enabled": "true"}


def missing_queues(config: CapacityConfig, name: str) -> list[str]:
    """The paths that Hadoop would create for this name, the leaf last. Raises ClewError if it would not."""
    parts = name.split(".", MAX_DEPTH)
    known = next((count for count in range(len(parts) - 1, 0, -1) if config.find(".".join(parts[:count]))), 0)
    parent = config.find(".".join(parts[:known]))
    if parent is None or parent.creation is None or not all(parts):
        raise ClewError("no queue above it creates queues")
    if any(part != part.strip() or "," in part or "${" in part for part in parts):
        raise ClewError("clew takes no queue's name with a comma or a variable in it, or with space around it")
    if len(parent.children) >= parent.creation.max_queues:
        raise ClewError(f"{parent.path} already has the {parent.creation.max_queues} queues that its max-queues allows")
    paths = [".".join([parent.path, *parts[known:end]]) for end in range(known + 1, len(parts) + 1)]
    if parent.creates_children == "flexible":
        _check_flexible(config, parent, paths[-1])
    elif len(paths) > 1:
        raise ClewError(f"{parent.path} creates only leaves")
    return paths


def _check_flexible(config: CapacityConfig, parent: QueueConfig, path: str) -> None:
    listed = parent
    while listed.parent and listed.path in config.templates:
        listed = config.queues[listed.parent]
    depth, most = path.count(".") - listed.path.count("."), listed.creation.max_depth if listed.creation else 0
    if depth > most:
        raise ClewError(f"it is {depth} levels below {listed.path}, and {FLEXIBLE}maximum-queue-depth is {most}")
    for child in parent.children if config.legacy_mode else ():
        if config.queues[child].capacities[""].weight is None:
            raise ClewError(f"{property_name(child, '', 'capacity')} is not a weight")
