"""Arguments and options that commands share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

import clew

Decorated = TypeVar("Decorated", bound=Callable[..., Any])

store_argument = click.argument("store", metavar="DB", type=click.Path(), callback=lambda _, __, path: clew.open(path))
at_option = click.option(
    "--at", metavar="WHEN", help="An ISO time, a timestamp from the log, a time of day, or @SEQ. Default: the end."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, with times in UTC.")


def format_options(command: Decorated) -> Decorated:
    """`--json` and `--csv` for a list. Pass both to `output.print_rows`."""
    return json_option(click.option("--csv", "as_csv", is_flag=True, help="Print CSV, with times in UTC.")(command))
