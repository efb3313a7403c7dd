"""Appending RM logs to a store."""

from collections.abc import Callable, Generator
from typing import Any

from clew._base import AnyPath, Paths, StoreBase, When, listed


class Importing(StoreBase):
    def import_logs(
        self,
        *paths: AnyPath,
        tz: str | None = None,
        conf: Paths = (),
        encoding: str = "utf-8",
        since: When = None,
        until: When = None,
        progress: Callable[[float], None] | None = None,
    ) -> dict[str, Any]:
        """Appends what is new in files, folders, globs and archives, and returns what `clew import --json` prints.

        `tz` is the zone of the timestamps. `progress` is called now and then with the share that is done, from 0 to 1.
        `since` and `until` cut a window from what `clew.archive` wrote. On any error the store stays as it was.
        """
        from clew.ingest.archive.layout import is_archive
        from clew.ingest.importer.importing import Options, import_logs

        self._refuse_other_files()
        options = Options(tz, listed(conf), encoding, progress)
        if since or until or any(map(is_archive, paths)):
            from clew.ingest.archive.window import import_window

            return import_window(self.path, paths, options, since, until)
        return import_logs(self.path, paths, options)

    def follow(
        self,
        *paths: AnyPath,
        tz: str | None = None,
        conf: Paths = (),
        encoding: str = "utf-8",
        progress: Callable[[float], None] | None = None,
        interval_s: float = 0.5,
    ) -> Generator[dict[str, Any]]:
        """Imports the logs, then looks for more every `interval_s`, and yields the summary so far after each look.

        The store can be read meanwhile. No other import can write to it until the generator is closed.
        """
        from clew.ingest.importer.following import follow
        from clew.ingest.importer.importing import Options

        self._refuse_other_files()
        return follow(self.path, paths, Options(tz, listed(conf), encoding, progress), interval_s)
