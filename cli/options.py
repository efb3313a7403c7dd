"""Arguments and options that commands share."""

import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

import clew

Decorated = TypeVar("Decorated", bound=Callable[..., Any])

store_argument = click.argument("store", metavar="DB", callback=lambda _, __, path: clew.open(path))
at_option = click.option(
    "--at",
    metavar="WHEN",
    help="An ISO time, a timestamp from the log, 03:00, yesterday, -1h, or @SEQ. Default: the end.",
)
sort_option = click.option(
    "--sort", metavar="COLUMN", help="Order by this column, or by several with commas. -COLUMN puts the largest first."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, with times in UTC.")


def window_options(command: Decorated) -> Decorated:
    """`--from` and `--to`, as `start` and `end`. Pass both to `replay.windows.read_window`."""
    start = click.option("--from", "start", metavar="WHEN", help="Leave out what came before. Default: the start.")
    end = click.option("--to", "end", metavar="WHEN", help="Leave out what came after. Default: the end.")
    return start(end(command))


def format_options(command: Decorated) -> Decorated:
    """`--json` and `--csv` for a list. Pass both to `output.print_rows`."""
    return json_option(click.option("--csv", "as_csv", is_flag=True, help="Print CSV, with times in UTC.")(command))


def note_on(store: "clew.Store", at: str | None) -> str | None:
    """The warning for a moment outside the log, without replaying to it."""
    from clew.replay.opening import reading
    from clew.replay.when import resolve

    with reading(store.path) as reader:
        return resolve(reader, at).note


def _parameter_values(_: click.Context, __: click.Parameter, pairs: Sequence[tuple[str, str]]) -> dict[str, object]:
    whole_number = re.compile(r"0|-?[1-9][0-9]{0,17}")
    return {name.lstrip(":"): int(value) if whole_number.fullmatch(value) else value for name, value in pairs}


parameters_option = click.option(
    "-p",
    "--param",
    "parameters",
    nargs=2,
    multiple=True,
    callback=_parameter_values,
    metavar="NAME VALUE",
    help="Give :NAME in the query this value. Repeat it for several.",
)
