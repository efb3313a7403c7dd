"""The replay loop. Every stored event that reaches a state goes through `replay` or `replay_all`."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import count

from clew.core.fold.apply import apply
from clew.core.state.cluster import Cluster
from clew.events.shapes import LogRow
from clew.store.bulk import columns_of
from clew.store.reader import EncodedEvent, decode_data

Progress = Callable[[int], None]
"""Is told now and then which step has been reached."""

_shared_data = lru_cache(maxsize=2048)(decode_data)  # The fold never changes data, and most events repeat another's.


def replay(cluster: Cluster, events: Iterable[EncodedEvent]) -> Iterator[EncodedEvent]:
    """Applies each event, and then yields it. To act before an event, give a generator that does so."""
    for event in events:
        seq, ms, kind, subject, data, _ = event
        apply(cluster, seq, ms, kind, subject, _shared_data(data))
        yield event


def replay_all(cluster: Cluster, events: Iterable[EncodedEvent]) -> None:
    for seq, ms, kind, subject, data, _ in events:
        apply(cluster, seq, ms, kind, subject, _shared_data(data))


def numbered(rows: Iterable[LogRow], first_seq: int) -> Iterator[EncodedEvent]:
    """Rows on their way into a store, as they will come out of it."""
    ms, _, kinds, subjects, data, causes, _ = columns_of(rows, 7)
    return zip(count(first_seq), ms, kinds, subjects, data, causes)
