"""Columns for custom resources such as `yarn.io/gpu`. A table has one only if some row has that resource."""

from collections.abc import Sequence
from functools import partial

from clew.cli.terminal.output import UNKNOWN, Column, Row


def resource_columns(rows: Sequence[Row], *fields: str) -> list[Column]:
    """With two fields, a cell reads as used/total."""
    names = sorted({name for row in rows for field in fields for name in row[field] or ()})
    return [Column(name.removeprefix("yarn.io/").upper(), partial(_cell, name, fields), right=True) for name in names]


def _cell(name: str, fields: Sequence[str], row: Row) -> str:
    return "/".join(UNKNOWN if row[field] is None else f"{row[field].get(name, 0):,}" for field in fields)
