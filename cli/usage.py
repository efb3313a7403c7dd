"""The bill."""

from collections.abc import Callable

import click

import clew
from clew.cli.options import format_options, sort_option, store_argument, window_options
from clew.cli.terminal import output
from clew.cli.terminal.output import Column, Row


@click.command("usage")
@store_argument
@click.option(
    "--by", multiple=True, metavar="user|queue|app|day", help="What a row stands for. Repeat it. Default: user."
)
@window_options
@sort_option
@format_options
def command(
    store: "clew.Store",
    by: tuple[str, ...],
    start: str | None,
    end: str | None,
    sort: str | None,
    as_json: bool,
    as_csv: bool,
) -> None:
    """Sum the memory, vcores and GPUs that applications held, over time.

    Where the events are incomplete, the RM's own figure is used. A row that may still lack something is marked.

    \b
    clew usage march.db --by queue --by user --from 2026-03-01 --to 2026-04-01 --csv
    """
    from clew.explain.usage import FIGURES, GB_HOUR, bill
    from clew.replay.opening import reading
    from clew.replay.sql.sorting import sorted_rows
    from clew.replay.windows import range_text

    output.check_one_format(as_json, as_csv)
    with reading(store.path) as reader:
        found, zone = bill(reader, by, start, end), reader.zone
    rows = sorted_rows(found.rows, found.columns, sort)
    if not output.print_rows(rows, found.columns, as_json, as_csv):
        keys = [name for name in found.columns if name not in FIGURES]
        total = dict.fromkeys(keys, "") | found.total | {keys[0]: output.Styled(click.style("Total", bold=True))}
        columns = [
            *(Column(key.upper(), _text(key)) for key in keys),
            *[Column("APPS", lambda row: f"{row['apps']:,}", right=True)] * ("app" not in keys),
            _hours("GB-HOURS", "mb_seconds", GB_HOUR),
            Column("SHARE", lambda row: f"{row['mb_seconds'] / (total['mb_seconds'] or 1):.0%}", right=True),
            _hours("VCORE-HOURS", "vcore_seconds", 3600),
            *[_hours("GPU-HOURS", "gpu_seconds", 3600)] * bool(total["gpu_seconds"]),
            Column("", lambda row: "" if row["complete"] else "incomplete"),
        ]
        output.heading(f"Usage from {range_text(found.span.from_ms, found.span.to_ms, zone)}")
        output.print_table(columns, [*rows, total])
    for note in found.notes:
        output.note(note)


def _text(key: str) -> Callable[[Row], object]:
    return lambda row: output.shorten(row[key], 40) if key == "name" else row[key]


def _hours(title: str, name: str, per_hour: int) -> Column:
    from clew.explain.usage import hours_text

    return Column(title, lambda row: hours_text(row[name] / per_hour), right=True)
