"""The replay loop. Every stored event that reaches a state goes through `replay` or `replay_all`."""

from collections.abc import Callable, Iterable, Iterator
from itertools import count

from clew.core.fold.apply import apply
from clew.core.state.cluster import Cluster
from clew.events.memo import Memo
from clew.events.shapes import LogRow
from clew.store.reader import EncodedEvent, decode_data
from clew.store.rows import Rows

Progress = Callable[[int], None]
"""Is told now and then which step has been reached."""

_decoded = Memo(decode_data, 4096)  # The fold never changes data, and most events repeat another's.


def replay(cluster: Cluster, events: Iterable[EncodedEvent]) -> Iterator[EncodedEvent]:
    """Applies each event, and then yields it. To act before an event, give a generator that does so."""
    for event in events:
        seq, ms, kind, subject, data, _ = event
        apply(cluster, seq, ms, kind, subject, _decoded[data])
        yield event


def replay_all(cluster: Cluster, events: Iterable[EncodedEvent]) -> None:
    for seq, ms, kind, subject, data, _ in events:
        apply(cluster, seq, ms, kind, subject, _decoded[data])


def numbered(rows: Iterable[LogRow], first_seq: int) -> Iterator[EncodedEvent]:
    """Rows on their way into a store, as they will come out of it."""
    ms, _, kinds, subjects, data, causes, _ = Rows.of(rows).columns
    return zip(count(first_seq), ms, kinds, subjects, data, causes)
