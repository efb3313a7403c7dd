"""Events that hold what clew no longer stores: credentials, and settings that it does not read.

The log cannot change, so the derived table `redactions` has the data that is shown and replayed in their place.
"""

from collections.abc import Iterator
from contextlib import suppress

import msgspec

from clew.core.config.names_read import names_read
from clew.events.shapes import Data
from clew.events.text.credentials import masked_fields
from clew.store.bulk import insert_many
from clew.store.log_view import LOG_WITH_IDS, VALUES
from clew.store.reader import Reader, decode_data

_FIELD_WITH_SETTINGS = {"settings.changed": "changes", "start": "conf", "queues.refresh": "conf"}
_HAS_SETTINGS = f"type_id IN (SELECT id FROM log_types WHERE name IN {tuple(_FIELD_WITH_SETTINGS)})"
# Stored JSON has these characters only within text, and most events have no text.
_HAS_TEXT = f"""data_id IN (SELECT id FROM log_data
    WHERE {" OR ".join(f"{one} >= '' AND {one} GLOB '*[ =/]*'" for one in VALUES)})"""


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
        for seq, _, data in _events(reader, f"{_HAS_TEXT} AND NOT {_HAS_SETTINGS}"):
            if (shown := masked_fields(data)) != data:
                yield seq, msgspec.json.encode(shown).decode()


def _events(reader: Reader, condition: str) -> Iterator[tuple[int, str, Data]]:
    for seq, kind, data in reader.connection.execute(f"SELECT seq, type, data FROM {LOG_WITH_IDS} WHERE {condition}"):
        with suppress(ValueError, TypeError):  # The replay names an event that is damaged.
            yield seq, kind, decode_data(data)
