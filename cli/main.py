"""The `clew` command. A subcommand's module is loaded only when it runs, so `--help` is instant."""

import io
import sys
from importlib import import_module

import click

from clew import ClewError

SECTIONS = {
    "Record": {
        "import": ("import_logs:command", "Append ResourceManager logs to a store."),
        "run": ("run:command", "Run a scenario through the built-in ResourceManager."),
        "demo": ("demo:command", "Try clew on a bundled incident."),
    },
    "Look": {
        "state": ("state:command", "Show the cluster at a moment, on one screen."),
        "queues": ("lists:queues", "Draw the queue tree with its usage."),
        "nodes": ("lists:nodes", "List nodes."),
        "apps": ("lists:apps", "List applications."),
        "containers": ("lists:containers", "List containers."),
        "attributes": ("lists:attributes", "List node attributes."),
        "serve": ("serve:command", "Serve a web page and the RM's REST API for any moment."),
    },
    "Explain": {
        "report": ("report:command", "Find the incident, without being given an id."),
        "why": ("why:command", "Say why something waits, or why it ended."),
        "whatif": ("whatif:command", "Run the same workload under other settings."),
    },
    "Travel": {
        "history": ("history:command", "Show everything that happened to one thing."),
        "diff": ("diff:command", "Show what changed between two moments."),
        "bisect": ("bisect:command", "Find the first event after which a query returns a row."),
        "debug": ("debug:command", "Step forwards and backwards, with breakpoints."),
    },
    "Audit": {
        "sql": ("sql:command", "Run read-only SQL, as of any moment."),
        "audit": ("audit:command", "Run a ready-made audit query."),
        "verify": ("verify:command", "Check the log and all that is derived from it."),
        "rebuild": ("rebuild:command", "Derive everything again from the log."),
        "export": ("export:command", "Write events and tables as JSON Lines or Parquet."),
        "archive": ("archive:command", "Parse months of logs into Parquet, on Spark."),
    },
}
COMMANDS = {name: entry for section in SECTIONS.values() for name, entry in section.items()}


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, name = COMMANDS[cmd_name][0].split(":")
        command: click.Command = getattr(import_module(f"clew.cli.{module}"), name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, section in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(10), summary) for name, (_, summary) in section.items()])

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except ClewError as error:
            message = str(error)
        except BrokenPipeError:
            raise
        except OSError as error:
            message = ": ".join(str(part) for part in (error.filename, error.strerror or error) if part)
        except UnicodeEncodeError as error:
            message = f"{error.object!r:.200} is not valid Unicode"
        from clew.cli.output import safe

        raise click.ClickException(safe(message))


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="yarn-clew", prog_name="clew")
def clew() -> None:
    """A flight recorder and time-travel debugger for the YARN ResourceManager.

    \b
    clew import night.db resourcemanager.log
    clew report night.db
    clew queues night.db --at 03:12:07
    """


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    clew(prog_name="clew")
