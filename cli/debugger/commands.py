"""The debugger's commands, and what each prints."""

import json
import re
from collections.abc import Callable
from contextlib import closing
from difflib import get_close_matches
from typing import NamedTuple

import click

import clew
from clew import ClewError
from clew.cli.debugger.arguments import expect_nothing, needed, read_count, read_number, split_words
from clew.cli.debugger.stops import print_events, print_stop, print_value
from clew.cli.main import load
from clew.cli.terminal import output
from clew.cli.terminal.output import Row
from clew.cli.terminal.progress import Progress
from clew.core.projections.tables import TABLES
from clew.replay.debugger.session import Session
from clew.store.derived import VIEWS

_SUBCOMMANDS = ("state", "queues", "nodes", "apps", "containers", "attributes", "why", "audit")
"""Commands of `clew` that take --at, and that the debugger runs at its position."""


class Debugger:
    """Each command is a method that takes the rest of its line. Its docstring is its help."""

    def __init__(self, store: "clew.Store", at: str, as_json: bool) -> None:
        self.store, self.session, self.zone = store, Session(store.path, at), store.zone
        self.focused: str | None = None
        self.finished = False
        self._as_json = as_json
        self._earlier_seqs: list[int] = []

    def execute(self, line: str) -> None:
        word, rest = [*line.split(None, 1), ""][:2]
        if word.lower() in ("select", "with"):
            self.sql(line)
        elif word.startswith("@"):
            self.goto(line)
        elif (name := name_of(word)) in _SUBCOMMANDS:
            self._run_subcommand(name, "--at", self.session.when, *split_words(rest))
        else:
            COMMANDS[name].run(self, rest.strip())

    def step(self, text: str) -> None:
        """Go on by one event, or N. With an ID or a `focus`, count only the events in that thing's history."""
        count, name = read_count(text)
        self._move(lambda: self.session.step(count, name or self.focused))

    def back(self, text: str) -> None:
        """Like `step`, backwards."""
        count, name = read_count(text)
        self._move(lambda: self.session.step(-count, name or self.focused))

    def next(self, text: str) -> None:
        """Go on to the next event that changes a table, or the Nth."""
        self._move(lambda: self.session.next_change(read_number(text or "1")))

    def previous(self, text: str) -> None:
        """Like `next`, backwards."""
        self._move(lambda: self.session.next_change(-read_number(text or "1")))

    def resume(self, text: str) -> None:
        """Run on to a breakpoint, or to a change of a watched value."""
        expect_nothing(text)
        self._move(self.session.resume)

    def reverse(self, text: str) -> None:
        """Like `continue`, backwards. It stops at the same events."""
        expect_nothing(text)
        self._move(lambda: self.session.resume(backwards=True))

    def goto(self, text: str) -> None:
        """Go to a time, to event @SEQ, to `start` or `end`, or by an offset such as +30s or -5m."""
        self._move(lambda: self.session.goto(f"@{text}" if text.isdecimal() else needed(text, "a time or an event")))

    def last(self, text: str) -> None:
        """Go to the event that last changed a value. Repeat it for the change before.

        last root.etl.used_mb
        """
        self._move(lambda: self.session.last_change(needed(text, "a value, such as root.used_mb")))

    def cause(self, text: str) -> None:
        """Go from a fact to the command that caused it. Only a run has commands."""
        expect_nothing(text)
        self._move(self.session.cause)

    def undo(self, text: str) -> None:
        """Return to where you were before the last move."""
        expect_nothing(text)
        if not self._earlier_seqs:
            raise ClewError("there is no move to undo")
        self._show_stop(self.session.goto(self._earlier_seqs[-1]))
        self._earlier_seqs.pop()

    def focus(self, text: str) -> None:
        """Make `step` and `back` keep to one thing's history. Without an ID, they take every event again."""
        self.focused = None if text in ("", "off") else self.session.identify(text)
        self._show({"focus": self.focused}, f"Stepping through {self.focused or 'every event'}.")

    def set_breakpoint(self, text: str) -> None:
        """Stop at events of a type, of an id, or with a transition, or where a query begins to return a row.

        break token.expired                    a type; container.* matches many
        break application_1772442000000_0007   any event in its history
        break RUNNING->LOST                    a transition; ->KILLED and RUNNING-> leave one side open
        break dn03 container.state ->KILLED    all three at once
        break root.etl.used_mb > 100GB         where a comparison begins to hold
        break SELECT 1 FROM queues WHERE pending_apps > 3
        """
        self._show_added(self.session.add_breakpoint(re.sub(r"^(?:if|sql|when|on)\s+", "", text)))

    def watch(self, text: str) -> None:
        """Stop wherever a value changes, and show it at every stop.

        watch root.etl.used_mb                 a column of a queue, node, application, attempt or container
        watch dn03                             its whole row
        watch yarn.scheduler.capacity.root.etl.capacity
        watch SELECT count(*) FROM apps WHERE state = 'ACCEPTED'
        """
        self._show_added(self.session.watch(needed(text, "a value, such as root.used_mb")))

    def delete(self, text: str) -> None:
        """Remove these breakpoints and watches, or all."""
        for number in [read_number(word) for word in text.split()]:
            self.session.delete(number)
        if not text:
            self.session.delete()
        self.info("")

    def info(self, text: str) -> None:
        """List the breakpoints and watches."""
        rows = self.session.breakpoints()
        if not self._show(rows, None if rows else "No breakpoints or watches.") and rows:
            output.print_found(rows)

    def where(self, text: str) -> None:
        """Show the current event again, with all that it changed."""
        expect_nothing(text)
        self._show_stop(self.session.goto(self.session.when), whole=True)

    def around(self, text: str) -> None:
        """List the events around this one: 11, or N."""
        rows = self.session.around(min(read_number(text or "11"), 10_000))
        if not self._show(rows):
            print_events(rows, self.session.seq, self.zone)

    def show(self, text: str) -> None:
        """Show a value, a thing's row, or a table.

        print root.etl.used_mb
        print container_1772442000000_0007_01_000002
        print queue_users
        """
        if text.partition(" ")[0] in _SUBCOMMANDS:
            self.execute(text)
        elif text in TABLES or text in VIEWS:
            self.sql(f"SELECT * FROM {text}")
        elif text.lower().startswith(("select ", "with ")):
            self.sql(text)
        elif not self._show({"value": (value := self.session.value(needed(text, "a value, an id or a table")))}):
            print_value(value, self.zone)

    def sql(self, text: str) -> None:
        """Run a query on the tables as they are here. A line that begins with SELECT needs no `sql`."""
        if self._as_json:
            self._show(self.session.sql(needed(text, "a query")))
        else:
            self._run_subcommand("sql", "--at", self.session.when, "--", needed(text, "a query"))

    def diff(self, text: str) -> None:
        """Show what changed from that moment to this one, or to a second one."""
        moments = split_words(re.sub(r"(?<=\d{4}-\d\d-\d\d) (?=\d)", "T", needed(text, "a time or an event")))
        self._run_subcommand("diff", *moments, *[self.session.when] * (sum(word[:1] != "-" for word in moments) == 1))

    def history(self, text: str) -> None:
        """Show one thing's whole timeline; by default that of the focus, or of the current event's subject."""
        name = self.focused or self.session.stop["subject"] or ""
        self._run_subcommand("history", *(split_words(text) or [needed(name, "an id")]))

    def help(self, text: str) -> None:
        """List the commands, or explain one."""
        if not text:
            click.echo(overview())
        elif (name := name_of(text)) in _SUBCOMMANDS:
            self._run_subcommand(name, "--help")
        else:
            entry = COMMANDS[name]
            aliases = f"  (also {', '.join(entry.aliases)})" if entry.aliases else ""
            about = re.sub(r"(?m)^ {6}", "", entry.run.__doc__ or "").rstrip()
            click.echo(f"{click.style(f'{name} {entry.arguments}'.strip(), bold=True)}{aliases}\n  {about}")

    def quit(self, text: str) -> None:
        """Leave. Ctrl-D does so too."""
        self.finished = True

    def _move(self, move: Callable[[], Row]) -> None:
        origin = self.session.seq
        with closing(Progress("Searching")) as progress:
            self.session.progress = progress.show
            stop = move()
        if stop["seq"] != origin:
            self._earlier_seqs.append(origin or 0)
        self._show_stop(stop, moved=stop["seq"] != origin)

    def _show_stop(self, stop: Row, whole: bool = False, moved: bool = True) -> None:
        if not self._show(stop):
            if moved or not stop["note"]:
                print_stop(stop, self.zone, whole)
            if note := stop["note"]:
                click.secho(output.safe(f"{note[0].upper()}{note[1:]}."), fg="yellow")

    def _show_added(self, number: int) -> None:
        (added,) = [row for row in self.session.breakpoints() if row["number"] == number]
        self._show(added, f"{added['kind'].title()} {number}: {added['on']}")

    def _show(self, result: object, words: str | None = None) -> bool:
        """Tells whether the result went out as JSON."""
        if self._as_json:
            click.echo(json.dumps(result))
        elif words:
            click.echo(output.safe(words))
        return self._as_json

    def _run_subcommand(self, name: str, *arguments: str) -> None:
        command = load(name)
        path = re.sub("^-", "./-", str(self.store.path))
        words = [path, *["--json"] * self._as_json, *arguments]
        try:
            with command.make_context(name, words) as context:
                command.invoke(context)
        except click.ClickException as error:
            raise ClewError(error.format_message()) from None
        except click.exceptions.Exit:
            return


class Command(NamedTuple):
    run: Callable[[Debugger, str], None]
    arguments: str = ""
    aliases: tuple[str, ...] = ()


MOVES = {
    "step": Command(Debugger.step, "[N] [ID]", ("s",)),
    "back": Command(Debugger.back, "[N] [ID]", ("rs", "reverse-step")),
    "next": Command(Debugger.next, "[N]", ("n",)),
    "previous": Command(Debugger.previous, "[N]", ("rn", "reverse-next")),
    "continue": Command(Debugger.resume, "", ("c",)),
    "reverse-continue": Command(Debugger.reverse, "", ("rc", "reverse")),
    "goto": Command(Debugger.goto, "WHEN", ("g", "jump")),
    "last": Command(Debugger.last, "VALUE", ("blame",)),
    "cause": Command(Debugger.cause, "", ("up",)),
    "undo": Command(Debugger.undo),
}
SECTIONS = {
    "Move": MOVES,
    "Stop": {
        "break": Command(Debugger.set_breakpoint, "CONDITION", ("b",)),
        "watch": Command(Debugger.watch, "VALUE", ("w",)),
        "focus": Command(Debugger.focus, "[ID]"),
        "info": Command(Debugger.info, "", ("i", "breakpoints")),
        "delete": Command(Debugger.delete, "[N]...", ("d",)),
    },
    "Look": {
        "where": Command(Debugger.where),
        "list": Command(Debugger.around, "[N]", ("l",)),
        "print": Command(Debugger.show, "VALUE", ("p", "show")),
        "sql": Command(Debugger.sql, "QUERY"),
        "diff": Command(Debugger.diff, "WHEN [WHEN]"),
        "history": Command(Debugger.history, "[ID]"),
        "help": Command(Debugger.help, "[COMMAND]", ("h", "?")),
        "quit": Command(Debugger.quit, "", ("q", "exit")),
    },
}
COMMANDS = {name: entry for section in SECTIONS.values() for name, entry in section.items()}
NAMES = (*COMMANDS, *_SUBCOMMANDS)


def name_of(word: str) -> str:
    """Takes an alias, or any start of a name that fits only one."""
    word = word.lower()
    aliases = {alias: name for name, entry in COMMANDS.items() for alias in entry.aliases}
    if word in NAMES or word in aliases:
        return aliases.get(word, word)
    fitting = [name for name in NAMES if name.startswith(word)]
    if len(fitting) == 1:
        return fitting[0]
    near = fitting or get_close_matches(word[:50], NAMES, n=1)
    hint = f"did you mean {' or '.join(near)}?" if near else "`help` lists them"
    raise ClewError(f"there is no command {output.shorten(word)!r}; {hint}")


def overview() -> str:
    lines = []
    for title, section in SECTIONS.items():
        lines.append(click.style(title, bold=True))
        for name, entry in section.items():
            usage = " ".join([", ".join([name, *entry.aliases[:1]]), entry.arguments])
            lines.append(f"  {usage:22}{(entry.run.__doc__ or '').splitlines()[0].partition('. ')[0].rstrip('.')}.")
    lines.append(f"\nThese show the current position, and take their usual options: {', '.join(_SUBCOMMANDS)}.")
    lines.append("A VALUE is ID.COLUMN, an id, a property or a query. Enter repeats a move, and Tab completes.")
    return "\n".join(lines)
