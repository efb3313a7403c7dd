"""The ways to write a capacity: `40`, `3w`, `[memory=8Gi,vcores=4]` and `[memory=50%,vcores=2w]`."""

import re

from clew.core.config.arithmetic import f32
from clew.core.config.capacity.model import QueueCapacities, Unit, Vector
from clew.core.config.properties import CS, Properties, quoted, refusal, to_float
from clew.core.state.entities import NOTHING, Size
from clew.core.state.sizes import by_resource, size_from

MAX_WEIGHT = 10_000

_ABSOLUTE = re.compile(r"\[[\w.,\-= /]+\]", re.ASCII)
_VECTOR = re.compile(r"\[(?=.*=)[\w.,\-=% /]+\]", re.ASCII)
_AMOUNT = re.compile(r"([0-9.]{1,24})([A-Za-z%]*)")
_ALLOCATION = re.compile(r"([^=\s]+)=([0-9]{1,18})\s?([mMgG]?)")
_BYTES = {"k": 10**3, "M": 10**6, "G": 10**9, "T": 10**12, "P": 10**15} | {
    unit: 1024**power for power, unit in enumerate(["Ki", "Mi", "Gi", "Ti", "Pi"], 1)
}
_RELATIVE: dict[str, Unit] = {"%": "percent", "w": "weight"}


def property_name(path: str, partition: str, suffix: str) -> str:
    return f"{CS}{path}.accessible-node-labels.{partition}.{suffix}" if partition else f"{CS}{path}.{suffix}"


def read_capacities(
    properties: Properties, path: str, partition: str, am_percent: float, parent: QueueCapacities | None
) -> QueueCapacities:
    name, max_name = property_name(path, partition, "capacity"), property_name(path, partition, "maximum-capacity")
    text, max_text = properties.get(name), properties.get(max_name)
    min_size, max_size = _size(name, text), _size(max_name, max_text)
    if parent and max_size == NOTHING and min_size != NOTHING:
        max_size = parent.max_size
    root = path == "root"
    return QueueCapacities(
        capacity=1.0 if root else _capacity(name, None if partition and text == "-1" else text),
        max_capacity=1.0 if root and partition else _max_capacity(max_name, max_text, partition),
        weight=_weight(name, text),
        absolute=bool(text and _ABSOLUTE.fullmatch(text)),
        min_size=min_size,
        max_size=max_size,
        vector=_vector(name, "100" if root else text),
        max_vector=_vector(max_name, "100" if root else max_text),
        am_percent=properties.single(property_name(path, partition, "maximum-am-resource-percent"), am_percent),
    )


def read_maximum_allocation(properties: Properties, path: str, inherited: Size, cluster: Size) -> Size:
    name = f"{CS}{path}.maximum-allocation"
    if properties.get(name):
        size, names = _allocation(name, properties.names(name)), {}
    else:
        names = {"memory-mb": name + "-mb", "vcores": name + "-vcores"}
        mb, vcores = (properties.integer(key, -1) for key in names.values())
        size = inherited[0] if mb == -1 else mb, inherited[1] if vcores == -1 else vcores, *inherited[2:]
    for resource, (amount, limit) in by_resource(size, cluster).items():
        if amount > limit and limit:  # Without yarn.resource-types, a custom resource's limit is not known.
            raise refusal(names.get(resource, name), f"{amount} is more than the cluster's maximum allocation, {limit}")
    return size


def _is_bracketed(text: str) -> bool:
    return bool(_ABSOLUTE.fullmatch(text) or _VECTOR.fullmatch(text.replace(" ", "")))


def _capacity(name: str, text: str | None) -> float:
    if text is None or text.endswith("w") or _is_bracketed(text):
        return 0.0
    return _fraction(name, to_float(name, text))


def _max_capacity(name: str, text: str | None, partition: str) -> float:
    if text is None or _is_bracketed(text) or (partition and text.endswith("w")):
        return 1.0
    percent = to_float(name, text)
    if partition and percent != -1:
        return _fraction(name, percent)
    # Hadoop checks the range only in a named partition. Ambari wrote -1 there for a label that 2.6 never read.
    return 1.0 if percent == -1 else f32(percent / 100)


def _fraction(name: str, percent: float) -> float:
    if not 0 <= percent <= 100:
        raise refusal(name, f"{percent:g} is not between 0 and 100")
    return f32(percent / 100)


def _weight(name: str, text: str | None) -> float | None:
    if text is None or not text.endswith("w"):
        return None
    weight = to_float(name, text[:-1])
    if weight != -1 and not 0 <= weight <= MAX_WEIGHT:
        raise refusal(name, f"the weight {weight:g} is not between 0 and {MAX_WEIGHT}")
    return None if weight == -1 else weight


def _pairs(text: str) -> dict[str, str]:
    pairs = (pair.split("=") for pair in text[1:-1].strip().split(","))
    return {pair[0].strip(): pair[1] for pair in pairs if len(pair) > 1 and pair[1]}


def _in_megabytes(amount: int, unit: str) -> int:
    return amount * _BYTES[unit] // _BYTES["Mi"] if unit else amount


def _size(name: str, text: str | None) -> Size:
    """Without memory the whole size counts as not set. An amount in a unit that Hadoop does not know is skipped."""
    if text is None or not _ABSOLUTE.fullmatch(text):
        return NOTHING
    pairs, amounts = _pairs(text), {}
    for resource in dict.fromkeys(["memory", "vcores", *pairs]):
        match = _AMOUNT.fullmatch(written := pairs.get(resource, "0"))
        if match and match[2] and match[2] not in _BYTES:
            amounts[resource] = 0
        elif match and match[1].isdigit() and (amount := _in_megabytes(int(match[1]), match[2])) < 1 << 63:
            amounts[resource] = amount
        elif resource in ("memory", "vcores"):
            raise refusal(name, f"{resource}={quoted(written)} is not a whole number")
    amounts["memory-mb"] = amounts.pop("memory")
    return size_from(amounts) if amounts["memory-mb"] else NOTHING


def _vector(name: str, text: str | None) -> Vector | None:
    text = (text or "").replace(" ", "")
    if _VECTOR.fullmatch(text):
        pairs = _pairs(text)
        pairs["memory-mb"] = pairs.pop("memory", pairs.get("memory-mb", "0"))
        return {resource: _entry(name, amount) for resource, amount in pairs.items()}
    match = _AMOUNT.fullmatch(text)
    if not match or match[2] not in ("", "w"):
        return None
    return {"*": (to_float(name, match[1]), _RELATIVE[match[2] or "%"])}


def _entry(name: str, text: str) -> tuple[float, Unit]:
    if not (match := _AMOUNT.fullmatch(text)):
        return 0.0, "absolute"
    amount = to_float(name, match[1])
    if match[2] in _BYTES:
        return f32(_in_megabytes(int(amount), match[2])), "absolute"
    return amount, _RELATIVE.get(match[2], "absolute")


def _allocation(name: str, pairs: list[str]) -> Size:
    amounts = {}
    for pair in pairs:
        if not (match := _ALLOCATION.fullmatch(pair)):
            raise refusal(name, f"{quoted(pair)} is not like memory=8G or vcores=4")
        resource, amount, unit = match[1], int(match[2]), match[3].upper()
        if resource == "memory" and not unit:
            amount //= _BYTES["Mi"]  # Under this name, and this name only, a bare number counts bytes.
        elif resource.startswith("memory") and unit == "G":
            amount *= 1024
        amounts["memory-mb" if resource == "memory" else resource] = amount
    return size_from(amounts)
