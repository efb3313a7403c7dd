"""An increase whose token expires, as the built-in ResourceManager decides it."""

from importlib.resources import files
from pathlib import Path

import click

import clew
from clew.cli.run import Transcript
from clew.cli.terminal import output
from clew.cli.terminal.output import Column, size
from clew.simulate.run import Listener, run_file

WORKER = "container_1772420400000_0001_01_000002"
MOMENTS = {
    "03:00:15": "asked for",
    "03:00:16": "granted",
    "03:00:17": "token handed to the AM",
    "03:01:20": "token expired",
    "03:01:35": "rolled back",
}


def show(folder: Path) -> None:
    """Leaves the scenario and its store in `folder`."""
    scenario, store = folder / "resize.yaml", clew.open(folder / "resize.db")
    scenario.write_bytes(files("clew.cli").joinpath("demo_resize.yaml").read_bytes())
    output.heading(f"$ {output.command_line(store, 'run', str(scenario))}")
    run_file(store.path, scenario, (), Listener(Transcript().add, output.note))

    click.echo()
    output.heading("The store knows each of those moments")
    columns = [
        Column("AT", lambda row: row["at"]),
        Column("THE INCREASE", lambda row: MOMENTS[row["at"]]),
        Column("WORKER", lambda row: size(row["worker_mb"]), right=True),
        Column("NODE USED", lambda row: size(row["node_mb"]), right=True),
    ]
    sql = "SELECT (SELECT memory_mb FROM containers WHERE id = :id) AS worker_mb, used_mb AS node_mb FROM nodes"
    output.print_table(columns, [{"at": at, **store.sql(sql, at=at, parameters={"id": WORKER})[0]} for at in MOMENTS])

    click.echo("\nTry:")
    for arguments in (["why", WORKER], ["history", WORKER], ["state", "--at", "03:01:00"]):
        click.echo(f"  {output.command_line(store, *arguments)}")
