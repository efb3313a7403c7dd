"""Changes the tables that are truth, which only a user's explicit wish can do."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from clew.events.errors import ClewError
from clew.store import chain, integrity, redactions
from clew.store.connection import damaged
from clew.store.entries import EntryWriter
from clew.store.log import LogWriter
from clew.store.log_view import LOG_TABLES, NO_SUBJECT
from clew.store.packing import pack_text
from clew.store.reader import Reader


@contextmanager
def without_triggers(reader: Reader) -> Iterator[None]:
    """An exception leaves it to the rollback to bring them back."""
    sql = "SELECT name, sql FROM main.sqlite_master WHERE name GLOB '*_no_*' AND type = 'trigger'"
    triggers = reader.connection.execute(sql).fetchall()
    for name, _ in triggers:
        reader.connection.execute(f'DROP TRIGGER "{name}"')
    yield
    for _, sql in triggers:
        reader.connection.execute(sql)


def empty_log(reader: Reader) -> None:
    """Empties the tables that are truth, but for `meta`."""
    for table in (*LOG_TABLES, "seals", "commits", *chain.LINKED_COLUMNS):
        reader.connection.execute(f"DELETE FROM main.{table}")
    reader.connection.execute("INSERT INTO log_subjects VALUES (?, NULL)", (NO_SUBJECT,))


def purge(reader: Reader, kept_text: Callable[[int, int], str]) -> None:
    """Writes the redactions into the log, replaces each text by what is kept of it, and seals it all again.

    `kept_text` is given a text's id and its first line.
    """
    # Sealing again must not bless an edit.
    for check in (
        integrity.event_problems,
        integrity.link_problems,
        integrity.text_problems,
        integrity.commit_problems,
    ):
        if problem := next(check(reader), None):
            raise damaged(reader.path, problem)
    connection = reader.connection
    before = connection.total_changes
    with without_triggers(reader):
        _replace_data(reader, dict(redactions.needed(reader)))
        for text in reader.texts():
            body, sha256 = pack_text(kept_text(text.id, text.first_line))
            sql = "UPDATE texts SET body = ?1, sha256 = ?2 WHERE id = ?3 AND sha256 != ?2"
            connection.execute(sql, (body, sha256, text.id))
        if connection.total_changes > before:
            _seal_again(reader)


def _replace_data(reader: Reader, data: dict[int, str]) -> None:
    ids = EntryWriter(reader.connection).data_ids(list(data.values()), [""] * len(data))
    reader.connection.executemany("UPDATE log_entries SET data = ? WHERE seq = ?", zip(ids, data, strict=True))
    reader.connection.execute("DELETE FROM log_data WHERE id NOT IN (SELECT data FROM log_entries)")


def drop_old_pages(reader: Reader) -> None:
    """What was overwritten lingers in free pages and in the -wal file. Call it outside a transaction."""
    reader.connection.execute("VACUUM")
    if reader.value("PRAGMA wal_checkpoint(TRUNCATE)"):
        raise ClewError(f"{reader.path} is being read, so its old pages remain; repeat the command when it is not")


def _seal_again(reader: Reader) -> None:
    execute, link = reader.connection.execute, b""
    for key, *content in execute(f"SELECT id, {chain.LINKED_COLUMNS['texts']} FROM texts ORDER BY id").fetchall():
        link = chain.link_of(link, [chain.canonical(content)])
        execute("UPDATE texts SET link = ? WHERE id = ?", (link, key))
    execute("DELETE FROM commits")
    execute("DELETE FROM seals")
    chain.seal_all(reader.connection)
    LogWriter(reader).finish()
