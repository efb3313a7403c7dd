"""How full each queue was."""

from collections.abc import Sequence

import click

import clew
from clew.cli.options import format_options, sort_option, store_argument, window_options
from clew.cli.terminal import output, prose
from clew.cli.terminal.output import Column, Row

_COLOURS = {"too-little": "red", "crowded-out": "red", "other-limit": "yellow", "too-much": "cyan"}


@click.command("capacity")
@store_argument
@window_options
@click.option("--html", "page", metavar="FILE", help="Write one page with charts, and a heat map by hour and weekday.")
@sort_option
@format_options
def command(
    store: "clew.Store",
    start: str | None,
    end: str | None,
    page: str | None,
    sort: str | None,
    as_json: bool,
    as_csv: bool,
) -> None:
    """Show how full each queue was, and which have too much or too little.

    MEAN, P95 and PEAK are of memory over time. ABOVE is the share of the time above the guarantee, AT MAX that with no
    room for another container, and IDLE the mean unused guarantee. Waits are for an AM.
    """
    from clew.explain.capacity import capacity
    from clew.explain.capacity.figures import QueueCapacity
    from clew.replay.opening import reading
    from clew.replay.sql.sorting import sorted_rows
    from clew.replay.windows import range_text

    output.check_one_format(as_json, as_csv)
    with reading(store.path) as reader:
        found = capacity(reader, start, end)
        if page is not None:
            from clew.cli.pages import write_page
            from clew.explain.capacity.page import capacity_page

            write_page(store, page, capacity_page(reader, found))
        zone = reader.zone
    columns = list(QueueCapacity.__annotations__)
    rows = sorted_rows(found.rows, columns, sort)
    if not output.print_rows(rows, columns, as_json, as_csv):
        output.heading(f"Capacity from {range_text(found.span.from_ms, found.span.to_ms, zone)}")
        _print_table(rows, is_tree=not sort)
        _print_verdicts(store, found.rows, [*("--from", start) * bool(start), *("--to", end) * bool(end)])
    for note in found.notes if found.rows else ["the events show no queue in that time"]:
        output.note(note)


def _print_table(rows: Sequence[Row], is_tree: bool) -> None:
    from clew.explain.capacity.verdicts import percent

    def size(title: str, name: str) -> Column:
        return Column(title, lambda row: output.size(row[name] and round(row[name])), right=True)

    def share(title: str, name: str) -> Column:
        return Column(
            title, lambda row: None if row[name] is None else percent(row[name] / row["limits_known_s"]), True
        )

    def wait(title: str, name: str) -> Column:
        return Column(title, lambda row: output.duration(1000 * row[name]) if row["waits"] else "", right=True)

    columns = [
        Column(
            "QUEUE", lambda row: "  " * row["id"].count(".") + row["id"].rpartition(".")[2] if is_tree else row["id"]
        ),
        *(size("GUARANTEE", "guaranteed_mb"), size("MAX", "max_mb")),
        *(size("MEAN", "mean_mb"), size("P95", "p95_mb"), size("PEAK", "peak_mb")),
        *(share("ABOVE", "above_guarantee_s"), share("AT MAX", "at_max_s"), size("IDLE", "idle_guarantee_mb")),
        Column("WAITS", lambda row: f"{row['waits']:,}", right=True),
        *(wait("P95 WAIT", "wait_p95_s"), wait("LONGEST", "longest_wait_s")),
        *[Column("PREEMPTED", lambda row: row["preempted"], True)] * any(row["preempted"] for row in rows),
        *[Column("KNOWN", lambda row: percent(row["known"]), True)] * any(not row["complete"] for row in rows),
    ]
    output.print_table(columns, rows)


def _print_verdicts(store: "clew.Store", rows: Sequence[Row], window: Sequence[str | None]) -> None:
    from clew.explain.capacity.verdicts import TITLES
    from clew.explain.wording import listing

    click.echo()
    for verdict, title in TITLES.items():
        label = click.style(title.ljust(13), fg=_COLOURS.get(verdict), bold=True)
        own = [row for row in rows if row["verdict"] == verdict]
        if verdict == "enough" and own:
            prose.paragraph(f"{listing((row['id'] for row in own), most=10)}.", label)
            continue
        for row in own:
            prose.paragraph(f"{row['id']} {row['advice']}.", label)
    waited = [row for row in rows if row["verdict"] and row["waiting_s"]]
    if worst := max(waited, key=lambda row: row["waiting_s"], default=None):
        click.echo(f"\nNext: {output.command_line(store, 'why', worst['id'], *map(str, window))}")
