"""Writes the pages that would drift if they were kept by hand. Run it with `make docs`; a test holds them current."""

import ast
import inspect
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import click

import clew
import clew.events
from clew.cli.debugger.commands import overview
from clew.cli.main import SECTIONS
from clew.cli.main import clew as group
from clew.core.lifecycles import APP, ATTEMPT, CONTAINER, NODE
from clew.core.projections.tables import TABLES
from clew.events.catalogue import CATALOGUE

REFERENCE = Path(__file__).parent / "reference"
NOTICE = "<!-- The rest of this page is written by `make docs`. -->"


def commands():
    for title, section in SECTIONS.items():
        yield f"## {title}\n"
        for name in section:
            command = group.get_command(click.Context(group), name)
            context = click.Context(command, info_name=f"clew {name}", terminal_width=100, help_option_names=[])
            yield f"### clew {name}\n\n```text\n{command.get_help(context)}\n```\n"
    yield f"## The debugger's commands\n\n```text\n{click.unstyle(overview())}\n```\n"


def python():
    for name in clew.__all__:
        thing = getattr(clew, name)
        if not inspect.isclass(thing):
            yield f"## `clew.{name}{parameters(thing)}`\n\n{inspect.getdoc(thing)}\n"
            continue
        yield f"## `clew.{name}`\n\n{inspect.getdoc(thing)}\n"
        members = {key: member for base in thing.__mro__ for key, member in vars(base).items()}
        for key, member in members.items():
            if not key.startswith("_") and (inspect.isfunction(member) or isinstance(member, property)):
                call = key + (parameters(member) if inspect.isfunction(member) else "")
                yield f"- `{call}` {one_line(member.__doc__)}".rstrip()
        yield ""


def parameters(function):
    bare = [p.replace(annotation=p.empty) for p in inspect.signature(function).parameters.values() if p.name != "self"]
    return str(inspect.Signature(bare))


def tables():
    yield "| Table | Holds | Columns |\n| --- | --- | --- |"
    for table in TABLES.values():
        yield f"| `{table.name}` | {table.about} | {names(table.columns)} |"


def event_meanings():
    """Python keeps no docstring of a constant, so they are read from the source."""
    for path in Path(clew.events.__file__).parent.glob("*.py"):
        for above, below in pairwise(ast.parse(path.read_text("utf-8")).body):
            match above, below:
                case ast.Assign(value=ast.Call(ast.Name("command" | "fact"), [name, *_])), ast.Expr(docstring):
                    yield name.value, one_line(docstring.value)


def events():
    meanings = dict(event_meanings())
    for title, wanted in (("Commands", True), ("Facts", False)):
        yield f"## {title}\n\n| Type | Version | Meaning | Fields |\n| --- | --- | --- | --- |"
        for name, event in CATALOGUE.items():
            if event.is_command == wanted:
                yield f"| `{name}` | {event.version} | {meanings[name]} | {names(event.data.__annotations__)} |"
        yield ""


def lifecycles():
    for lifecycle in (CONTAINER, ATTEMPT, APP, NODE):
        arrows = defaultdict(list)
        for (state, trigger), destinations in lifecycle.table.items():
            for destination in set(destinations) - {state}:
                if "FORGOTTEN" not in (state, destination):
                    arrows[lifecycle.states.index(state), state, destination].append(trigger)
        yield f"## {lifecycle.kind.capitalize()}\n\n```mermaid\nstateDiagram-v2\n    [*] --> NEW"
        for (_, state, destination), triggers in sorted(arrows.items()):
            yield f"    {state} --> {destination}: {', '.join(sorted(triggers))}"
        yield "```\n"


def names(columns):
    return ", ".join(f"`{column}`" for column in columns)


def one_line(text):
    return " ".join((text or "").split()).replace("|", "\\|")


def pages():
    """Each page keeps what stands above the notice."""
    for write in (commands, python, tables, events, lifecycles):
        path = REFERENCE / f"{write.__name__}.md"
        introduction = path.read_text("utf-8").partition(NOTICE)[0]
        yield path, f"{introduction}{NOTICE}\n\n" + "\n".join(write()).rstrip() + "\n"


if __name__ == "__main__":
    for path, text in pages():
        path.write_text(text, "utf-8")
