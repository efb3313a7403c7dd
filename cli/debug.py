"""The debugger: a prompt, or a script."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import click

import clew
from clew import ClewError
from clew.cli.debugger.arguments import lines_of
from clew.cli.options import store_argument
from clew.cli.terminal import output

if TYPE_CHECKING:
    from clew.cli.debugger.commands import Debugger

_COMMAND = re.compile(r"""(?:'[^']*'|"[^"]*"|[^;])+""")


@click.command("debug")
@store_argument
@click.option("--at", metavar="WHEN", default="start", help="Where to begin. Default: before the first event.")
@click.option("-c", "--command", "script", multiple=True, help="Run this and exit. Repeat it, or separate with `;`.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON value for each command, with times in UTC.")
def command(store: "clew.Store", at: str, script: Sequence[str], as_json: bool) -> None:
    """Step through the log, forwards and backwards, with breakpoints and watches. `help` lists the commands.

    With -c, or with commands on stdin, it runs them all and exits; with 1 if any was refused.

    \b
    clew debug night.db --at 03:12:07 -c "last root.etl.used_mb"
    """
    from clew.cli.debugger.commands import Debugger

    debugger = Debugger(store, at, as_json)
    output.note(debugger.session.stop["note"])
    interactive = not script and sys.stdin.isatty()
    lines: Iterable[str]
    if interactive:
        from clew.cli.debugger.prompt import typed_lines

        lines = typed_lines(debugger)
    else:
        lines = [line for text in script for line in lines_of(text)] or _piped_lines()
    refused = False
    for text in _commands(lines):
        refused |= not _run(debugger, text, interactive, as_json)
        if debugger.finished:
            break
    if refused and not interactive:
        sys.exit(1)


def _run(debugger: "Debugger", text: str, interactive: bool, as_json: bool) -> bool:
    try:
        debugger.execute(text)
        return True
    except KeyboardInterrupt:
        if not interactive:
            raise
        problem = "interrupted; the position is unchanged"
    except ClewError as error:
        problem = str(error)
    except UnicodeEncodeError:
        problem = "that is not valid Unicode"
    if as_json:
        click.echo(json.dumps({"error": problem}))
    click.echo(f"Error: {output.safe(problem)}", err=True)
    return False


def _piped_lines() -> Iterator[str]:
    return (line.decode("utf-8-sig", "replace") for line in sys.stdin.buffer)


def _commands(lines: Iterable[str]) -> Iterator[str]:
    for line in lines:
        if not line.lstrip().startswith("#"):
            yield from filter(None, map(str.strip, _COMMAND.findall(line)))
