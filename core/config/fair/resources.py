"""Amounts of resources, in each of the ways in which an allocation file may spell them."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from clew.core.config.properties import quoted, refusal
from clew.core.state.entities import Size

UNBOUNDED = (2**63 - 1, 2**31 - 1)

_NUMBER = r"(?<![\d.-])(\d{1,19})(\.\d*)?"
_FORMS = "'8192 mb, 4 vcores', 'memory-mb=8192, vcores=4', '50%' or '50% memory, 25% cpu'"


class Fractions(NamedTuple):
    """Of the cluster's memory and vcores."""

    memory: float
    vcores: float


Amount = Size | Fractions


class CustomAmounts(NamedTuple):
    """Of custom resources. A float is a fraction of the cluster's, and `others` holds for those that are not named."""

    named: Mapping[str, int | float] = {}
    others: int | float = UNBOUNDED[0]


def custom_in(amounts: CustomAmounts, totals: Mapping[str, int]) -> dict[str, int]:
    found = {name: amounts.named.get(name, amounts.others) for name in totals}
    return {name: int(totals[name] * one) if isinstance(one, float) else one for name, one in found.items()}


def read_custom(text: str) -> CustomAmounts:
    """Of a text that `read_amount` accepts. '50%' is of every resource, and the forms with units allow no other."""
    if "=" in text:
        pairs = (
            (name.strip(), amount.strip()) for name, _, amount in (part.partition("=") for part in text.split(","))
        )
        named = {name: amount for name, amount in pairs if name not in ("", "memory-mb", "vcores")}
        if "%" in text:
            return CustomAmounts({name: float(amount.rstrip("% ")) / 100 for name, amount in named.items()}, 1.0)
        return CustomAmounts({name: int(amount) for name, amount in named.items()})
    if "%" in text:
        return CustomAmounts({}, _fraction(both) if (both := re.fullmatch(rf"{_NUMBER}\s*%", text)) else 0)
    return CustomAmounts({}, 0) if text else CustomAmounts()


def size_in(amount: Amount, whole: Size) -> Size:
    if isinstance(amount, Fractions):
        return int(whole[0] * amount.memory), int(whole[1] * amount.vcores)
    return amount


def read_amount(name: str, text: str, missing: Size) -> Amount:
    """`missing` stands for a resource that the form with `=` leaves out."""
    amount = _named(text, missing) if "=" in text else _with_units(text.lower())
    if amount is None:
        raise refusal(name, f"{quoted(text)} is not like {_FORMS}")
    return amount


def _named(text: str, missing: Size) -> Amount | None:
    pattern = rf"\s*([^\s=]+)\s*=\s*{_NUMBER}\s*%\s*" if "%" in text else r"\s*([^\s=]+)\s*=\s*\+?(\d{1,19})()\s*"
    amounts = {}
    for part in text.rstrip(",").split(","):
        if not (match := re.fullmatch(pattern, part)) or match[1] in ("memory", "mb", "cpu", "vcore"):
            return None
        amounts[match[1]] = match[2] + (match[3] or "")
    if "%" in text:
        return Fractions(float(amounts.get("memory-mb", 100)) / 100, float(amounts.get("vcores", 100)) / 100)
    return int(amounts.get("memory-mb", missing[0])), int(amounts.get("vcores", missing[1]))


def _with_units(text: str) -> Amount | None:
    """Hadoop 2 looks for each unit anywhere in the text, so it takes files that name other resources too."""
    if "%" not in text:
        memory, vcores = (re.search(rf"{_NUMBER}\s*{unit}", text) for unit in ("mb", "vcores"))
        return (int(memory[1]), int(vcores[1])) if memory and vcores else None
    both = re.fullmatch(rf"{_NUMBER}\s*%", text)
    memory, vcores = (both or re.search(rf"{_NUMBER}\s*%\s*{unit}", text) for unit in ("memory", "cpu"))
    return Fractions(_fraction(memory), _fraction(vcores)) if memory and vcores else None


def _fraction(percent: re.Match[str]) -> float:
    return float(percent[1] + (percent[2] or "")) / 100
