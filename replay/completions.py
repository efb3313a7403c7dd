"""What a word at the debugger's prompt could become."""

from clew.core.tables import TABLES
from clew.replay.traps import STATES, event_types
from clew.store.reader import Reader

MOST_IDS = 50

_THINGS = ("queues", "nodes", "apps", "attempts", "containers")


def completions(reader: Reader, prefix: str) -> dict[str, list[str]]:
    """By kind: `id`, `value`, `type`, `state` and `sql`."""
    owner = prefix.rpartition(".")[0]
    ids, values = [], []
    for table in _THINGS:
        sql = f"SELECT id FROM main.{table} WHERE id >= ?1 AND id < ?1 || char(0x10FFFF) ORDER BY id LIMIT {MOST_IDS}"
        ids += [key for (key,) in reader.connection.execute(sql, (prefix,))]
        if reader.value(f"SELECT 1 FROM main.{table} WHERE id = ?", owner):
            values += [f"{owner}.{column}" for column in TABLES[table].columns[1:]]
    if prefix.startswith("yarn"):
        values += [name for (name,) in reader.connection.execute("SELECT name FROM main.settings ORDER BY name")]
    arrow = "".join(prefix.rpartition("->")[:2])
    names = {"events", "transitions", *TABLES, *(column for table in TABLES.values() for column in table.columns)}
    found = {"id": ids, "value": values, "type": event_types(), "sql": sorted(names)}
    found["state"] = [arrow + state for state in sorted(STATES)]
    return {kind: [word for word in words if word.startswith(prefix)] for kind, words in found.items()}
