"""A flight recorder and time-travel debugger for the YARN ResourceManager.

    >>> import clew
    >>> store = clew.open("incident.db")
    >>> store.state(at="03:12:07").queues()

The names in `__all__` are the public API. Every subpackage, and every name with an underscore, is private.
"""

from importlib import import_module
from os import PathLike
from typing import TYPE_CHECKING

from clew.events.errors import ClewError

if TYPE_CHECKING:
    from clew._archiving import archive
    from clew._cursor import Cursor
    from clew._demo import demo
    from clew._state import State
    from clew._store import Store

__all__ = ["ClewError", "Cursor", "State", "Store", "archive", "demo", "open"]

_LAZY = {
    "Cursor": "clew._cursor",
    "State": "clew._state",
    "Store": "clew._store",
    "archive": "clew._archiving",
    "demo": "clew._demo",
}


def open(path: str | PathLike[str]) -> "Store":
    """The store at this path. Nothing is read until a call needs it, and an import or a run creates the file."""
    from clew._store import Store

    return Store(path)


def __getattr__(name: str) -> object:
    if name not in _LAZY:
        raise AttributeError(f"module 'clew' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
