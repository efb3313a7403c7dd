"""The debugger's prompt, with history and completion."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import click
from prompt_toolkit import PromptSession
from prompt_toolkit.auto_suggest import AutoSuggestFromHistory
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory, History, InMemoryHistory

from clew import ClewError
from clew.cli.debugger.arguments import lines_of
from clew.cli.debugger.commands import COMMANDS, MOVES, NAMES, Debugger, name_of
from clew.cli.terminal import output

_WORDS_BY_ARGUMENT = {
    "ID": ("id",),
    "VALUE": ("value", "id"),
    "CONDITION": ("type", "state", "id"),
    "QUERY": ("sql",),
}


class DebuggerCompleter(Completer):
    def __init__(self, debugger: Debugger) -> None:
        self._session = debugger.session

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        *earlier, word = document.text_before_cursor.rpartition(";")[2].lstrip().split(" ")
        with suppress(ClewError, UnicodeError):
            for candidate in self._candidates([one.lower() for one in earlier], word):
                if candidate.startswith(word) and output.safe(candidate) == candidate:
                    yield Completion(candidate, -len(word))

    def _candidates(self, earlier: list[str], word: str) -> list[str]:
        name = "sql" if "select" in earlier else name_of(earlier[0]) if earlier else "help"
        arguments = COMMANDS[name].arguments if name in COMMANDS else "ID"
        if "COMMAND" in arguments or "WHEN" in arguments:
            return list(NAMES) if name == "help" else ["start", "end"]
        kinds = [kind for argument, some in _WORDS_BY_ARGUMENT.items() if argument in arguments for kind in some]
        return self._session.completions(word, kinds)


def typed_lines(debugger: Debugger) -> Iterator[str]:
    """Ends at Ctrl-D. As in gdb, Ctrl-C drops the line, and an empty line repeats a move."""
    session: PromptSession[str] = PromptSession(
        history=_history(),
        completer=DebuggerCompleter(debugger),
        complete_while_typing=False,
        auto_suggest=AutoSuggestFromHistory(),
    )
    click.echo(f"{output.safe(debugger.store.path)}: times are in {debugger.zone}. `help` lists the commands.")
    debugger.execute("where")
    move = ""
    while True:
        try:
            line = session.prompt([("bold", _prompt(debugger))]).strip() or move
        except KeyboardInterrupt:
            continue
        except EOFError:
            return
        move = line if _is_move(line) else ""
        yield from filter(None, lines_of(line))


def _prompt(debugger: Debugger) -> str:
    session = debugger.session
    place = f"@{session.seq} {output.local(session.time, debugger.zone)[11:]}" if session.seq else "start"
    return output.safe(f"(clew {' '.join(filter(None, [place, debugger.focused]))}) ")


def _is_move(line: str) -> bool:
    try:
        return bool(line) and name_of(line.split()[0]) in MOVES
    except ClewError:
        return False


def _history() -> History:
    try:
        path = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "clew" / "debug_history"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)
    except (OSError, RuntimeError):
        return InMemoryHistory()
    return FileHistory(path)
