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
from clew.web.views.caches import ClusterPool, ResultCache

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
    def __init__(self, reader: Reader, parameters: Parameters, clusters: ClusterPool, results: ResultCache) -> None:
        self.reader, self.parameters, self.digest = reader, parameters, reader.digest()
        self._clusters, self._results = clusters, results

    @cached_property
    def position(self) -> Position:
        return resolve(self.reader, self.parameters.at or None)

    @cached_property
    def cluster(self) -> Cluster:
        """It is lent, and must not be changed."""
        return self._clusters.take(self.reader, self.digest, self.position)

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
        return self._results.get(self.digest, key, compute)

    def close(self) -> None:
        if "cluster" in self.__dict__:
            self._clusters.give_back(self.digest, self.cluster)
