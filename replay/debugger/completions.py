"""What a word at the debugger's prompt could become."""

from collections.abc import Iterator, Sequence

from clew.core.projections.tables import TABLES
from clew.replay.debugger.breakpoints import STATES, event_types
from clew.store.reader import Reader

MOST_IDS = 50

_THINGS = ("queues", "nodes", "apps", "attempts", "containers")


def completions(reader: Reader, prefix: str, kinds: Sequence[str]) -> list[str]:
    return [word for kind in kinds for word in _words(reader, prefix, kind) if word.startswith(prefix)]


def _words(reader: Reader, prefix: str, kind: str) -> Iterator[str]:
    match kind:
        case "id":
            for table in _THINGS:
                sql = f"SELECT id FROM main.{table} WHERE id >= ? ORDER BY id LIMIT {MOST_IDS}"
                yield from (key for (key,) in reader.connection.execute(sql, (prefix,)))
        case "value":
            owner = prefix.rpartition(".")[0]
            for table in _THINGS:
                if reader.value(f"SELECT 1 FROM main.{table} WHERE id = ?", owner):
                    yield from (f"{owner}.{column}" for column in TABLES[table].columns[1:])
            if prefix:
                yield from (name for (name,) in reader.connection.execute("SELECT name FROM main.settings ORDER BY 1"))
        case "type":
            yield from event_types()
        case "state":
            yield from ("".join(prefix.rpartition("->")[:2]) + state for state in sorted(STATES))
        case "sql":
            columns = {column for table in TABLES.values() for column in table.columns}
            yield from sorted({"events", "transitions", *TABLES, *columns})
