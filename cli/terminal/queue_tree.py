"""Queues as a tree, each with a bar of its usage against its guarantee and maximum."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import click

from clew.cli.terminal.custom_resources import resource_columns
from clew.cli.terminal.output import UNKNOWN, Column, Row, Styled, print_table, size

BAR_WIDTH = 20
LEGEND = "The bar runs to the queue's maximum: █ used within its guarantee, ▓ used beyond it, ░ guaranteed and free."


def print_queue_tree(queues: Sequence[Row]) -> None:
    """Siblings stay in the order given."""
    columns = [
        Column("QUEUE", lambda row: row["label"]),
        Column("USED", lambda row: size(row["used_mb"]), right=True),
        Column("GUARANTEED", lambda row: size(row["guaranteed_mb"]), right=True),
        Column("MAX", lambda row: size(row["max_mb"]), right=True),
        Column("", _bar),
        *resource_columns(queues, "used_resources"),
        Column("RESERVED", lambda row: size(row["reserved_mb"]), right=True),
        Column("PENDING", lambda row: size(row["pending_mb"]), right=True),
        Column("AMS/LIMIT", lambda row: _for_leaf(row, f"{size(row['am_mb'])}/{size(row['am_limit_mb'])}"), right=True),
        Column("ACTIVE", lambda row: _for_leaf(row, row["active_apps"]), right=True),
        Column("WAITING", lambda row: _for_leaf(row, row["pending_apps"]), right=True),
    ]
    if any(row["fair_share_mb"] is not None for row in queues):
        columns.insert(3, Column("FAIR SHARE", lambda row: size(row["fair_share_mb"]), right=True))
    shown = {row["id"] for row in queues}
    children: defaultdict[str | None, list[Row]] = defaultdict(list)
    for row in queues:
        children[row["parent"] if row["parent"] in shown else None].append(row)
    print_table(columns, [line for top in children[None] for line in _branch(top, children, top["id"], "")])


def _branch(row: Row, children: defaultdict[str | None, list[Row]], label: str, stem: str) -> Iterator[Row]:
    below = children[row["id"]]
    yield {**row, "label": label, "leaf": not below}
    for child in below:
        joint, onward = ("└─ ", "   ") if child is below[-1] else ("├─ ", "│  ")
        yield from _branch(child, children, stem + joint + child["id"].rpartition(".")[2], stem + onward)


def _for_leaf(row: Row, value: object) -> object:
    return value if row["leaf"] else ""


def _bar(row: Row) -> Styled:
    used, guaranteed, maximum = row["used_mb"], row["guaranteed_mb"], row["max_mb"]
    if used is None or guaranteed is None or maximum is None:
        return Styled(UNKNOWN)
    filled, promised = (min(BAR_WIDTH, round(BAR_WIDTH * part / max(maximum, 1))) for part in (used, guaranteed))
    filled = max(filled, used > 0)
    within = min(filled, promised) if used > guaranteed else filled
    rest = ("░" * (promised - filled)).ljust(BAR_WIDTH - filled, "·")
    return Styled(click.style("█" * within, fg="green") + click.style("▓" * (filled - within), fg="yellow") + rest)
