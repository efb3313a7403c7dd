"""Events and tables as files."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from clew.cli.options import at_option, json_option, store_argument
from clew.cli.terminal import output

if TYPE_CHECKING:
    from clew import Store


@click.command("export")
@store_argument
@click.argument("folder", default="-")
@click.option("--table", "tables", multiple=True, metavar="NAME", help="Only this table. Repeat it for several.")
@click.option(
    "--format", "file_format", type=click.Choice(["jsonl", "parquet"]), default="jsonl", help="Default: jsonl."
)
@at_option
@click.option("--overwrite", is_flag=True, help="Replace files that are already in the folder.")
@json_option
def command(
    store: "Store", folder: str, tables: Sequence[str], file_format: str, at: str | None, overwrite: bool, as_json: bool
) -> None:
    """Write each table to a file in FOLDER. Without one, print the events, or one --table, as JSON Lines."""
    output.note(store._note(at))
    if folder == "-":
        if len(tables) > 1 or file_format != "jsonl":
            raise click.UsageError("Parquet, or more than one table, needs a FOLDER")
        store._export_lines(sys.stdout.buffer, tables[0] if tables else "events", at)
        return
    counts = store.export(folder, tables, file_format, at, overwrite)
    if as_json:
        output.print_json(counts)
    else:
        columns = [output.Column("FILE", lambda row: row["file"]), output.Column("ROWS", lambda row: row["rows"], True)]
        output.print_table(columns, [{"file": file, "rows": rows} for file, rows in counts.items()])
