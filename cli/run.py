"""Runs a scenario through the built-in ResourceManager."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

import clew
from clew.cli.options import store_argument
from clew.cli.terminal import output
from clew.cli.terminal.run_transcript import Names, describe_command, describe_effects

if TYPE_CHECKING:
    from clew.simulate.deciding import Outcome

MOST_SHOWN = 200
MOST_LATER_REFUSALS = 20


@click.command("run")
@store_argument
@click.argument("scenario")
@click.option(
    "--conf",
    metavar="FILE",
    multiple=True,
    help="Settings for `start`, such as capacity-scheduler.xml or yarn-site.xml. A later file wins.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one reply for each command, as JSON Lines.")
def command(store: "clew.Store", scenario: str, conf: tuple[str, ...], as_json: bool) -> None:
    """Run a scenario through the built-in ResourceManager, and append all that it decides.

    SCENARIO is JSON Lines or YAML, plain or gzip; - is standard input. One without `start` continues the store.
    If a run is interrupted, the same command finishes it.
    """
    from clew.simulate.run import Listener, run_file
    from clew.store.connection import refuse_other_files

    refuse_other_files(store.path)
    transcript = Transcript()
    listener = Listener(_print_replies if as_json else transcript.add, output.warn, output.note, from_the_top=as_json)
    run_file(store.path, scenario, conf, listener)
    if transcript.commands:
        click.echo(f"\n{transcript.summary()}")
        click.echo(f"Next: {output.command_line(store, 'state')}")


def _print_replies(outcomes: "list[Outcome]") -> None:
    click.echo("".join(json.dumps(outcome.reply) + "\n" for outcome in outcomes if outcome.line), nl=False)


class Transcript:
    """Tells a run command by command. Of a long one it tells the beginning, and then the refusals."""

    def __init__(self) -> None:
        self.commands = self.events = self.refused = self.shown = self.at_ms = 0
        self.names: dict[str, str] = {}

    def add(self, outcomes: "list[Outcome]") -> None:
        for outcome in outcomes:
            refused = "error" in outcome.reply
            self.commands += outcome.line is not None
            self.events += len(outcome.events)
            self.refused += refused
            self.at_ms = outcome.at_ms
            _, _, subject, data = outcome.events[0]
            if subject and "app" in data:
                self.names[subject] = data["app"]
            if self.shown < MOST_SHOWN + refused * MOST_LATER_REFUSALS and (lines := list(_lines(outcome, self.names))):
                self.shown += 1
                click.echo("\n".join(lines))
                if self.shown == MOST_SHOWN:
                    click.echo(f"{'...':>10}  from here on only the first refusals; --json prints every reply")

    def summary(self) -> str:
        commands, events = output.counted(self.commands, "command"), output.counted(self.events, "event")
        return f"Ran {commands} ({self.refused:,} refused) to {output.duration(self.at_ms)} after the start: {events}."


def _lines(outcome: "Outcome", names: Names) -> Iterator[str]:
    """Nothing for a timer that changed nothing."""
    effects, note = describe_effects(outcome, names), outcome.events[0][3].get("note")
    if note:
        yield click.style(f"{'':12}# {output.safe(note)}", dim=True)
    if outcome.line or effects:
        told = click.style(output.safe(effects), fg="red") if "error" in outcome.reply else output.safe(effects)
        yield f"{outcome.at_ms / 1000:10.3f}  {output.safe(describe_command(outcome)):32}  {told}".rstrip()
