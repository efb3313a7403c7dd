"""Events and tables as files."""

import sys
from collections.abc import Sequence

import click

import clew
from clew.cli.options import at_option, json_option, note_on, store_argument
from clew.cli.terminal import output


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
    store: "clew.Store",
    folder: str,
    tables: Sequence[str],
    file_format: str,
    at: str | None,
    overwrite: bool,
    as_json: bool,
) -> None:
    """Write each table to a file in FOLDER. Without one, print the events, or one --table, as JSON Lines."""
    from clew.replay.as_of import tables_as_of
    from clew.replay.exporting import chosen_tables, write_json_lines

    output.note(note_on(store, at))
    if folder == "-":
        if len(tables) > 1 or file_format != "jsonl":
            raise click.UsageError("Parquet, or more than one table, needs a FOLDER")
        with tables_as_of(store.path, at) as (reader, _):
            write_json_lines(reader, chosen_tables(tables or ["events"])[0], sys.stdout.buffer)
        return
    counts = store.export(folder, tables, file_format, at, overwrite)
    if as_json:
        output.print_json(counts)
    else:
        columns = [output.Column("FILE", lambda row: row["file"]), output.Column("ROWS", lambda row: row["rows"], True)]
        output.print_table(columns, [{"file": file, "rows": rows} for file, rows in counts.items()])
