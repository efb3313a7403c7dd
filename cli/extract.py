"""A window as a store of its own."""

import click

import clew
from clew.cli.options import json_option, store_argument, window_options
from clew.cli.terminal import output
from clew.cli.terminal.output import counted, local


@click.command("extract")
@store_argument
@click.argument("out")
@window_options
@click.option("--redact", is_flag=True, help="Replace names with stand-ins, and drop text that is not Hadoop's own.")
@json_option
def command(store: "clew.Store", out: str, start: str | None, end: str | None, redact: bool, as_json: bool) -> None:
    """Cut a window into a new store, OUT, which begins with what was alive then.

    With --redact it has no users, hosts, addresses, queues, job names or paths, and gives the same causes and figures.
    --json lists the name behind each stand-in, which is kept nowhere else.
    """
    result = store.extract(out, start=start, end=end, redact=redact)
    output.note(result["note"])
    if as_json:
        output.print_json(result)
        return
    zone = result["zone"]
    output.heading(f"Wrote {counted(result['events'], 'event')} to {out}")
    click.echo(f"Window  {local(result['first'], zone)} to {local(result['last'], zone)} {zone}")
    if redact:
        click.echo(f"Names   {len(result['stand_ins']):,} replaced with stand-ins; ids, times and figures are kept")
    elif not result["redacted"]:
        click.echo("Names   kept, with the log's own text; --redact replaces them")
    click.echo(f"\nNext: {output.command_line(clew.open(out), 'report')}")
