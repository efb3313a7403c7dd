"""The public face of a store."""

from clew._auditing import Auditing
from clew._explaining import Explaining
from clew._importing import Importing
from clew._reading import Reading
from clew._running import Running
from clew._simulating import Simulating
from clew._travelling import Travelling


class Store(Importing, Running, Reading, Travelling, Auditing, Explaining, Simulating):
    """One cluster's log and all that is derived from it. `clew.open` makes one.

    Each call reads in a transaction of its own, so threads can share a store, and it needs no closing.
    """
