"""Events that hold what clew no longer stores: credentials, and settings that it does not read.

The log cannot change, so the derived table `redactions` has the data that is shown and replayed in their place.
"""

from collections.abc import Iterator
from contextlib import suppress

import msgspec

from clew.core.config.names_read import names_read
from clew.events.credentials import masked_fields
from clew.events.shapes import Data
from clew.store.bulk import insert_many
from clew.store.reader import Reader, decode_data

_FIELD_WITH_SETTINGS = {"settings.changed": "changes", "start": "conf", "queues.refresh": "conf"}
_HAS_SETTINGS = f"type IN {tuple(_FIELD_WITH_SETTINGS)}"


def write(reader: Reader) -> None:
    insert_many(reader.connection, "redactions", list(needed(reader)))


def needed(reader: Reader) -> Iterator[tuple[int, str]]:
    with_settings = [
        (seq, data, data[_FIELD_WITH_SETTINGS[kind]])
        for seq, kind, data in _events(reader, _HAS_SETTINGS)
        if isinstance(data.get(_FIELD_WITH_SETTINGS[kind]), dict)
    ]
    names = names_read(*(settings for _, _, settings in with_settings))
    for seq, data, settings in with_settings:
        if unread := settings.keys() - names:
            for name in unread:
                del settings[name]
            yield seq, msgspec.json.encode(data).decode()
    if reader.source == "import":
        # Stored JSON has these characters only within text, and most events have no text.
        for seq, _, data in _events(reader, f"NOT {_HAS_SETTINGS} AND data GLOB '*[ =/]*'"):
            if (shown := masked_fields(data)) != data:
                yield seq, msgspec.json.encode(shown).decode()


def _events(reader: Reader, condition: str) -> Iterator[tuple[int, str, Data]]:
    for seq, kind, data in reader.connection.execute(f"SELECT seq, type, data FROM main.log WHERE {condition}"):
        with suppress(ValueError, TypeError):  # The replay names an event that is damaged.
            yield seq, kind, decode_data(data)
