"""The order that `--sort` asks for."""

import re
from collections.abc import Mapping, Sequence
from typing import TypeVar

from clew.events.errors import ClewError

Row = TypeVar("Row", bound=Mapping[str, object])

_HEADINGS = {
    **dict.fromkeys(["application", "app", "container", "node", "queue"], "id"),
    **{"status": "final_status", "exit": "exit_status", "guarantee": "guaranteed_mb", "gb_hours": "mb_seconds"},
    **{"vcore_hours": "vcore_seconds", "gpu_hours": "gpu_seconds", "longest": "longest_wait_s"},
}
_NUMBERS = re.compile(r"([0-9]{1,18})")


def sorted_rows(rows: list[Row], columns: Sequence[str], order: str | None) -> list[Row]:
    """By columns such as `user,-used_mb`, where a minus puts the largest first. What is unknown comes last."""
    for word in reversed(order.lower().split(",") if order else []):
        name = _column(word.strip().lstrip("+-"), columns)
        known = [row for row in rows if row[name] is not None]
        known.sort(key=lambda row: _key(row[name]), reverse=word.strip().startswith("-"))
        rows = known + [row for row in rows if row[name] is None]
    return rows


def _column(word: str, columns: Sequence[str]) -> str:
    """Its name, with or without its unit, or its heading in the terminal."""
    name = word.replace("-", "_")
    for spelling in (name, f"{name}_mb", f"{name}_s", _HEADINGS.get(name)):
        if spelling and spelling in columns:
            return spelling
    raise ClewError(f"there is no column {word!r} to sort by; there are {', '.join(columns)}")


def _key(value: object) -> list[str | float]:
    """So that dn9 comes before dn10."""
    if isinstance(value, int | float):
        return ["", value]
    return [int(part) if index % 2 else part for index, part in enumerate(_NUMBERS.split(str(value)))]
