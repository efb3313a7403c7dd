"""What the fold remembers between an RM's DEBUG lines."""

from msgspec import Struct

from clew.core.state.entities import Record
from clew.events.observations import AskPolled


class Listing(Record):
    """One application's asks, while their lines are still coming."""

    occasion: str
    asks: list[AskPolled] = []
    spoilt: bool = False  # Another thread's lines came between, and no line says which ask is whose.
    follows_asks: bool = False  # The listing before the same call had some.


class Debug(Struct):
    heard: int | None = None  # The time of the CapacityScheduler's last DEBUG line, while those go on.
    listed: int = 0  # When an ask was last listed.
    unconfirmed: dict[str, None] = {}  # Those that have listed none since, as they would with two of the loggers off.
    apps: dict[str, None] = {}  # Those whose asks are known from these lines.
    listings: dict[str, Listing] = {}
    introduced: list[str] = []  # The applications whose ask at `*` is still to come.
    speaker: str | None = None  # The last one that was introduced.
    blacklisted: tuple[list[str], list[str]] | None = None  # Added and removed, by the call that is answered next.
