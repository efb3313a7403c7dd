"""What the fold remembers between an RM's DEBUG lines."""

from msgspec import Struct

from clew.core.state.entities import Record
from clew.events.observations import AskPolled


class Listing(Record):
    """One application's asks, while their lines are still coming."""

    occasion: str
    asks: list[AskPolled] = []
    spoilt: bool = False  # Another thread's lines came between, and no line says which ask is whose.


class Debug(Struct):
    heard: int | None = None  # The time of the CapacityScheduler's last DEBUG line, while those go on.
    lists_asks: bool = False  # The loggers that print asks are on too, so a listing of none means none.
    apps: dict[str, None] = {}  # Those whose asks are known from these lines.
    listings: dict[str, Listing] = {}
    introduced: list[str] = []  # The applications whose ask at `*` is still to come.
    speaker: str | None = None  # The last one that was introduced.
    blacklisted: tuple[list[str], list[str]] | None = None  # Added and removed, by the call that is answered next.
