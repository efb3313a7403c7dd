"""A first look at clew, on a bad night that was staged on Hadoop's own ResourceManager."""

import tempfile
from itertools import count
from pathlib import Path

import click

import clew
from clew.cli.report import print_report
from clew.cli.terminal import output

FOLDER = "clew-demo"
SUGGESTIONS = {
    "Why was a job still waiting at 03:12?": ["why", "daily-revenue", "--at", "03:12"],
    "The queues at that moment": ["queues", "--at", "03:12"],
    "What changed when the disk filled": ["diff", "03:12", "03:13"],
    "Who held memory then, in SQL": ["sql", "select id, user, allocated_mb from apps", "--at", "03:12"],
    "The night in a browser, with a time slider": ["serve"],
}


@click.command("demo")
@click.argument("name", type=click.Choice(["incident", "resize"]), default="incident")
def command(name: str) -> None:
    """Try clew on a bundled log of a bad night, or with `resize`, on an increase whose token expires.

    The files go into a new folder, clew-demo, which is yours to keep or delete. Nothing is overwritten.
    """
    folder = _new_folder()
    if name == "resize":
        from clew.cli.demo_resize import show

        show(folder)
    else:
        _show_incident(folder)


def _new_folder() -> Path:
    """In the working directory, or among the temporary files if that cannot be written."""
    for number in count(1):
        folder = Path(FOLDER if number == 1 else f"{FOLDER}-{number}")
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        except OSError:
            break
        return folder
    return Path(tempfile.mkdtemp(prefix=f"{FOLDER}-"))


def _show_incident(folder: Path) -> None:
    store = clew.demo(folder)
    output.heading(f"$ {output.command_line(store, 'import', str(folder / 'resourcemanager.log'))}")
    output.heading(f"$ {output.command_line(store, 'report')}")
    print_report(store, store.report())
    click.echo()
    output.heading("Type any of the commands above, or one of these")
    page = {"The report as a page for a ticket": ["report", "--html", str(folder / "night.html")]}
    for purpose, words in (SUGGESTIONS | page).items():
        click.secho(f"  # {purpose}", dim=True)
        click.secho(f"  {output.command_line(store, *words)}", fg="cyan")
