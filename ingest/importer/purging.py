"""Takes out of a store what an earlier clew kept and this one would not: credentials, unread settings, unused text."""

from pathlib import Path

from clew.ingest.importer.rm_records import timed_records
from clew.ingest.importer.unused_records import VERBOSE_LEVELS, with_only
from clew.ingest.parser import daemon
from clew.ingest.parser.daemons import RESOURCE_MANAGER
from clew.replay.writing.recorder import derive_again, writing
from clew.store import rewriting
from clew.store.reader import END, Reader


def purge(path: Path) -> int:
    """Returns how many events were replayed. Each keeps its number, but the digest changes if anything is taken out."""
    with writing(path) as reader:
        rewriting.purge(reader, lambda text_id, first_line: _kept_text(reader, text_id, first_line))
        steps = derive_again(reader)
        reader.connection.execute("COMMIT")
        rewriting.drop_old_pages(reader)
    return steps


def _kept_text(reader: Reader, text_id: int, first_line: int) -> str:
    text = reader.body(text_id)
    used = {row[6] for row in reader.log_rows_of_text(text_id, -END, END).values()}
    kept = [
        record
        for record in timed_records(text)
        if first_line + record[0] in used
        or (record[2] not in VERBOSE_LEVELS and daemon(record[3], "") in (RESOURCE_MANAGER, None))
    ]
    return with_only(text, kept, 0)
