"""The `clew` command. A subcommand's module is loaded only when it runs, so `--help` is instant."""

import atexit
import gc
import io
import re
import sys
from contextlib import suppress
from importlib import import_module

import click

from clew import ClewError

SECTIONS = {
    "Record": {
        "import": ("import_logs:command", "Append ResourceManager logs to a store."),
        "record": ("record:command", "Poll a running ResourceManager, and follow its log."),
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
        "tune": ("tune:command", "Find the smallest change that shortens a wait."),
    },
    "Travel": {
        "history": ("history:command", "Show everything that happened to one thing."),
        "diff": ("diff:command", "Show what changed between two moments."),
        "bisect": ("bisect:command", "Find the first event after which a query returns a row."),
        "debug": ("debug:command", "Step forwards and backwards, with breakpoints."),
    },
    "Audit": {
        "sql": ("sql:command", "Run read-only SQL, as of any moment."),
        "usage": ("usage:command", "Sum what users, queues or applications used."),
        "capacity": ("capacity:command", "Show which queues have too much or too little."),
        "audit": ("audit:command", "Run a ready-made audit query."),
        "verify": ("verify:command", "Check the log and all that is derived from it."),
        "rebuild": ("rebuild:command", "Derive everything again from the log."),
        "export": ("export:command", "Write events and tables as JSON Lines or Parquet."),
        "extract": ("extract:command", "Cut a window into a store of its own, for sharing."),
        "archive": ("archive:command", "Parse months of logs into Parquet, on Spark."),
    },
}
COMMANDS = {name: entry for section in SECTIONS.values() for name, entry in section.items()}

_DAY = r"(--\w+=)?(today|yesterday|\d{4}-\d\d-\d\d|\d\d(\d\d)?/\d\d/\d\d)"
_CLOCK = r"\d\d?:\d\d[\d:.,Z+-]*"


def load(name: str) -> click.Command:
    module, attribute = COMMANDS[name][0].split(":")
    command: click.Command = getattr(import_module(f"clew.cli.{module}"), attribute)
    return command


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return load(cmd_name) if cmd_name in COMMANDS else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not args[0].startswith("-") and not ctx.resilient_parsing:
            ctx.fail(f"No such command {args[0]!r}.{_advice(args)}")
        return super().resolve_command(ctx, _with_whole_timestamps(args))

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, section in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(10), summary) for name, (_, summary) in section.items()])

    def invoke(self, ctx: click.Context) -> object:
        try:
            try:
                return super().invoke(ctx)
            finally:
                sys.stdout.flush()  # Here a closed pipe or a full disk can still be handled.
        except ClewError as error:
            message = str(error)
        except BrokenPipeError:
            raise
        except OSError as error:
            message = ": ".join(str(part) for part in (error.filename, error.strerror or error) if part)
        except UnicodeEncodeError as error:
            message = f"{error.object!r:.200} is not valid Unicode"
        from clew.cli.terminal.output import safe

        raise click.ClickException(safe(message))


def _advice(args: list[str]) -> str:
    from difflib import get_close_matches

    if args[0] == "help":
        return " Use --help, alone or after a command."
    if args[1:] and args[1] in COMMANDS:
        return f" The command comes first, as in `clew {args[1]} DB`."
    return "".join(f" Did you mean {name!r}?" for name in get_close_matches(args[0], COMMANDS, n=1))


def _with_whole_timestamps(args: list[str]) -> list[str]:
    """The shell splits a timestamp that was pasted without quotes, and `diff` would take it for two moments."""
    words = args[:1]
    for word in args[1:]:
        if re.fullmatch(_DAY, words[-1]) and re.fullmatch(_CLOCK, word):
            words[-1] += f" {word}"
        elif words[0] == "diff" and re.fullmatch(r"-\d\w+", word):
            words.append(f" {word}")  # Else -1h would be read as options.
        else:
            words.append(word)
    return words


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
    # A state is many objects and no cycles. Searching it, on the way and at exit, takes a tenth of a quick command.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        clew(prog_name="clew")
    finally:
        _drop_unwritable_output()


def _drop_unwritable_output() -> None:
    """The failure has been reported, and Python would report it again as it exits."""
    try:
        sys.stdout.flush()
    except OSError:
        with suppress(OSError):
            sys.stdout.close()
