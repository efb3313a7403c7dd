"""What a view is given: its parameters, a reader, and the cluster at the moment that they name."""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Annotated, Generic, NamedTuple, TypeVar

from msgspec import Meta, Struct

from clew.core.state.cluster import Cluster
from clew.events.errors import ClewError
from clew.replay.names import Thing, identify
from clew.replay.when import Position, resolve
from clew.store.reader import Reader
from clew.web.views.caches import Caches

Item = TypeVar("Item")
Millis = Annotated[int, Meta(ge=-62_000_000_000_000, le=253_402_300_799_999)]  # The years that a date can have.
Short = Annotated[str, Meta(max_length=2000)]


class NotFoundError(ClewError):
    """The id names nothing in the log, or several things."""


class Parameters(Struct, frozen=True, forbid_unknown_fields=True):
    at: Short | None = None
    since: Short | None = None
    id: Short = ""
    q: str = ""
    state: Short = ""
    sort: Short = ""
    per: Short = ""
    wait: Annotated[float, Meta(ge=0, le=10**7)] = 60
    all: bool = False
    start: Millis | None = None
    end: Millis | None = None
    by: Annotated[int, Meta(ge=-(2**31), le=2**31)] = 0
    page: Annotated[int, Meta(ge=0, le=2**31)] | None = None


class Page(NamedTuple, Generic[Item]):
    total: int
    page: int
    size: int
    rows: Sequence[Item]


class ViewRequest:
    def __init__(self, reader: Reader, parameters: Parameters, caches: Caches) -> None:
        self.reader, self.parameters, self.digest = reader, parameters, reader.digest()
        self._caches = caches

    @cached_property
    def position(self) -> Position:
        return resolve(self.reader, self.parameters.at or None)

    @cached_property
    def cluster(self) -> Cluster:
        """It is lent, and must not be changed."""
        return self._caches.clusters.take(self.reader, self.digest, self.position)

    @cached_property
    def entity(self) -> Thing:
        try:
            return self.cached(("entity", self.parameters.id), lambda: identify(self.reader, self.parameters.id))
        except ClewError as error:
            raise NotFoundError(str(error)) from None

    @cached_property
    def window(self) -> tuple[int, int]:
        """The span of time that was asked for; by default the whole log."""
        first, last = self.reader.span() or (0, 0)
        start = first if self.parameters.start is None else self.parameters.start
        end = last if self.parameters.end is None else self.parameters.end
        if end < start:
            raise ClewError("the span ends before it starts")
        return start, end

    def page(self, items: Sequence[Item], size: int, is_later: Callable[[Item], bool]) -> Page[Item]:
        """The page that was asked for, or else the one that holds the last item up to the moment."""
        wanted = self.parameters.page
        index = bisect_left(items, True, key=is_later) - 1 if wanted is None else wanted * size
        page = max(min(index, len(items) - 1), 0) // size
        return Page(len(items), page, size, items[page * size : (page + 1) * size])

    def cached(self, key: Hashable, compute: Callable[[], Item]) -> Item:
        """Works something out once for as long as the store stays the same."""
        return self._caches.results.get(self.digest, key, compute)

    def grown(self, table: str, key: Hashable, empty: Item, extended: Callable[[Item, int, int], Item]) -> Item:
        """Works something out from a table of samples, going on from the last time if the store has only grown."""
        return self.cached((table, key), lambda: self._caches.growing.get(self.reader, table, key, empty, extended))

    def close(self) -> None:
        if "cluster" in self.__dict__:
            self._caches.clusters.give_back(self.digest, self.cluster)
