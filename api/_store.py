"""The public face of a store. A call loads its layer when it is made, so that reading stays quick to start."""

import warnings
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from clew._paths import AnyPath, Paths, expanded, listed
from clew._state import State
from clew.events.shapes import Data
from clew.replay.as_of import rows_as_of, tables_as_of
from clew.replay.opening import reading
from clew.replay.sql.filters import Filters
from clew.replay.sql.queries import DEFAULT_TIMEOUT_S
from clew.replay.when import When, resolve
from clew.store.connection import refuse_other_files
from clew.store.reader import Reader

if TYPE_CHECKING:
    from clew._cursor import Cursor
    from clew.explain.capacity.figures import QueueCapacity
    from clew.explain.extract import Extract
    from clew.explain.report.results import Report
    from clew.explain.why import Explanation
    from clew.simulate.scenario.reading import Scenario


class Store:
    """One cluster's log and all that is derived from it, in the file at `path`. `clew.open` makes one.

    Each call reads in a transaction of its own, so threads can share a store, and it needs no closing.
    """

    def __init__(self, path: AnyPath) -> None:
        self.path = expanded(path)

    def __repr__(self) -> str:
        return f"clew.open({str(self.path)!r})"

    @property
    def zone(self) -> str:
        """The zone in which a time without one is read."""
        with self._reading() as reader:
            return reader.zone

    def import_logs(
        self,
        *paths: AnyPath,
        tz: str | None = None,
        conf: Paths = (),
        encoding: str = "utf-8",
        since: When = None,
        until: When = None,
        progress: Callable[[float], None] | None = None,
    ) -> Data:
        """Appends what is new in files, folders, globs and archives, and returns what `clew import --json` prints.

        `tz` is the zone of the timestamps. `progress` is called now and then with the share that is done, from 0 to 1.
        `since` and `until` cut a window, from logs or an archive. On any error the store stays as it was.
        """
        from clew.ingest.importer import early_worker

        refuse_other_files(self.path)
        with early_worker.for_files(paths) as workers:
            from clew.ingest.archive.layout import is_archive
            from clew.ingest.importer.importing import Options, import_logs

            options = Options(tz, listed(conf), encoding, progress, workers=workers)
            if any(map(is_archive, paths)):
                from clew.ingest.archive import window

                return window.import_window(self.path, paths, options, since, until)
            if since or until:
                from clew.ingest.windows import log_files

                return log_files.import_window(self.path, paths, options, since, until)
            return import_logs(self.path, paths, options)

    def follow(
        self,
        *paths: AnyPath,
        tz: str | None = None,
        conf: Paths = (),
        encoding: str = "utf-8",
        progress: Callable[[float], None] | None = None,
        interval_s: float = 0.5,
    ) -> Generator[Data]:
        """Imports the logs, then looks for more every `interval_s`, and yields the summary so far after each look.

        The store can be read meanwhile. No other import can write to it until the generator is closed.
        """
        from clew.ingest.following.follower import follow
        from clew.ingest.importer.importing import Options

        refuse_other_files(self.path)
        return follow(self.path, paths, Options(tz, listed(conf), encoding, progress), interval_s)

    def record(
        self,
        *urls: str,
        logs: Paths = (),
        every_s: float = 10,
        once: bool = False,
        keep_s: float | None = None,
        tz: str | None = None,
        conf: Paths = (),
        user: str | None = None,
        password_file: AnyPath | None = None,
        ca_file: AnyPath | None = None,
    ) -> Generator[Data]:
        """Polls the active RM among `urls` and reads its log, and yields the summary so far after each round.

        It is that of `import_logs`, with `rm`, `polls`, `last_poll` and `problem`, which says why the last poll failed.
        With `once` there is one round. Between rounds, other imports can write to the store.
        """
        from clew.ingest.importer.importing import Options
        from clew.ingest.live.client import Access
        from clew.ingest.live.recording import Plan, record

        refuse_other_files(self.path)
        access = Access(user, *(expanded(path) if path else None for path in (password_file, ca_file)))
        plan = Plan(urls, listed(logs), every_s, once, round(1000 * keep_s) if keep_s else None, access)
        return record(self.path, plan, Options(tz, listed(conf)))

    def run(self, scenario: AnyPath | Iterable[Mapping[str, object]], *, conf: Paths = ()) -> list[Data]:
        """Runs a scenario's file, or a list of commands, and returns one reply for each command.

        `conf` names files of settings for `start`. A setting that is not modelled gives a UserWarning.
        """
        from clew.simulate.scenario.reading import scenario_of

        return self._replies(
            scenario if isinstance(scenario, str | PathLike) else scenario_of(scenario, "commands"), conf
        )

    def send(self, op: str, **fields: object) -> Data:
        """Runs one command, stores it with all that follows from it, and returns its reply.

        A command that Hadoop would refuse gets a reply with `error`; a malformed one raises ClewError.
        """
        from clew.simulate.scenario.reading import scenario_of

        return self._replies(scenario_of([{"op": op, **fields}]), ())[0]

    def state(self, at: When = None) -> State:
        """The cluster at a moment, as a `State`; by default at the end of the log."""
        return State(self.path, at)

    def queues(self, at: When = None, **filters: Unpack[Filters]) -> list[Data]:
        """Short for `state(at).queues(...)`."""
        return self.state(at).queues(**filters)

    def nodes(self, at: When = None, **filters: Unpack[Filters]) -> list[Data]:
        """Short for `state(at).nodes(...)`."""
        return self.state(at).nodes(**filters)

    def apps(self, at: When = None, **filters: Unpack[Filters]) -> list[Data]:
        """Short for `state(at).apps(...)`."""
        return self.state(at).apps(**filters)

    def containers(self, at: When = None, **filters: Unpack[Filters]) -> list[Data]:
        """Short for `state(at).containers(...)`."""
        return self.state(at).containers(**filters)

    def attributes(self, at: When = None, **filters: Unpack[Filters]) -> list[Data]:
        """Short for `state(at).attributes(...)`."""
        return self.state(at).attributes(**filters)

    def serve(self, port: int = 8188, at: str | None = None, *, conf: Paths = ()) -> None:
        """Serves the page and the REST API on loopback until Ctrl-C. `at` fixes the moment of `/ws/v1/cluster`.

        The page's "Try it" passes `conf` to `tune`.
        """
        from clew.web.server import Server

        self.state(at)  # Refuses a bad store or time before anything listens.
        Server(self.path, "127.0.0.1", port, at=at, conf=[*map(Path, listed(conf))]).run()

    def rebuild(self, purge: bool = False) -> int:
        """Drops everything that is derived, and replays the log. Returns the number of events.

        `purge` first takes out the credentials and unread settings that clew 0.1.0 stored, which changes the digest.
        """
        from clew.ingest.importer import purging
        from clew.replay.writing.recorder import rebuild

        if purge:
            return purging.purge(self.path)
        return rebuild(self.path)

    def history(self, id: str, *, containers: bool = False) -> Data:
        """The timeline of an application, attempt, container, node, host or queue: `id`, `kind` and `events`.

        An application's has its attempts and their AM containers; `containers` adds every other container.
        """
        from clew.replay.histories.history import history
        from clew.replay.names import identify

        with self._reading() as reader:
            return history(reader, identify(reader, id), containers)

    def diff(self, start: When = None, end: When = None, *, against: "AnyPath | Store | None" = None) -> Data:
        """The `changes` to the tables from one moment to another, largest first. A moment left out is the log's end.

        `against` is another store. The changes then lead from this one at `start` to that one at `end`, which defaults
        to `start`. With `against` and no moment, it returns `same`, `shared_events`, and the first `event` here that
        differs from the `other`.
        """
        from clew.replay.diff import diff_files

        other = against.path if isinstance(against, Store) else None if against is None else expanded(against)
        return diff_files(self.path, start, end, other)

    def bisect(
        self,
        sql: str,
        *,
        start: When = None,
        end: When = None,
        parameters: Mapping[str, object] | None = None,
        progress: Callable[[float], None] | None = None,
    ) -> Data | None:
        """The first event after which the query returns a row, with the first `rows`; None if there is none.

        `already` is true if it had a row at `start`. `progress` is called now and then with the share searched.
        """
        from clew.replay.sql.bisect import bisect

        with self._reading() as reader:
            span = resolve(reader, start or "start"), resolve(reader, end)
            return bisect(reader, sql, *span, parameters or {}, progress)

    def debug(self, at: When = "start") -> "Cursor":
        """A cursor that steps through the log, forwards and backwards. It begins before the first event."""
        from clew._cursor import Cursor

        return Cursor(self.path, at)

    def sql(
        self,
        sql: str,
        at: When = None,
        parameters: Mapping[str, object] | None = None,
        timeout_s: float | None = DEFAULT_TIMEOUT_S,
    ) -> list[Data]:
        """Runs a read-only query, with every table as it was at that moment. `parameters` fill its `:names`.

        Returns a dict for each row. A `timeout_s` of None is no limit.
        """
        return rows_as_of(self.path, sql, at, parameters, timeout_s)

    def audits(self) -> list[Data]:
        """The ready-made queries: `name`, `about` and `sql`."""
        from clew.explain.audits import audits

        return [audit._asdict() for audit in audits().values()]

    def audit(self, name: str, at: When = None, *, start: When = None, end: When = None) -> list[Data]:
        """The rows of one of those. `start` leaves out what came before, and `end` is another name for `at`."""
        from clew.explain.audits import audit_named, in_window

        with self._reading() as reader:
            audit, moment = in_window(reader, audit_named(name), at, start, end)
        return self.sql(audit.sql, moment)

    def usage(self, by: str | Sequence[str] = "user", start: When = None, end: When = None) -> list[Data]:
        """What was held between two moments, by any of `user`, `queue`, `app` and `day`. Equals `clew usage --json`."""
        from clew.explain.usage import bill

        with self._reading() as reader:
            return bill(reader, by, start, end).rows

    def capacity(self, start: When = None, end: When = None) -> "list[QueueCapacity]":
        """How full each queue was between two moments, with a verdict for each leaf. Equals `clew capacity --json`."""
        from clew.explain.capacity import capacity

        with self._reading() as reader:
            return capacity(reader, start, end).rows

    def verify(self, digest: str | None = None, grown: bool = False) -> Data:
        """Returns `ok`, `digest`, `events`, `decided_again`, `problems` and `notes`.

        With `digest`, the store must have that digest, or with `grown`, must have had it after an earlier commit.
        """
        from clew.replay.verification import verify

        return verify(self.path, digest, grown)

    def export(
        self,
        folder: AnyPath,
        tables: Sequence[str] = (),
        format: str = "jsonl",
        at: When = None,
        overwrite: bool = False,
    ) -> dict[str, int]:
        """Writes the tables, or all of them, as `jsonl` or `parquet`. Returns the number of rows in each file."""
        from clew.replay.exporting import export

        with tables_as_of(self.path, at) as (reader, _):
            return export(reader, expanded(folder), [tables] if isinstance(tables, str) else tables, format, overwrite)

    def extract(self, out: AnyPath, *, start: When = None, end: When = None, redact: bool = False) -> "Extract":
        """Cuts a window into a new store, and never overwrites. Equals `clew extract --json`.

        With `redact`, names become stand-ins, and text that is not Hadoop's own is dropped.
        """
        from clew.explain.extract import extract

        return extract(self.path, expanded(out), start, end, redact)

    def why(self, id: str, at: When = None, *, start: When = None, end: When = None) -> "Explanation":
        """Why an application waits, or why it, an attempt, a container or a node ended. Equals `clew why --json`.

        An application also has `phases` and `life`. For a queue it gives the `causes` of waiting from `start` to `end`.
        """
        from clew.explain.why import why

        with self._reading() as reader:
            return why(reader, id, at, start, end)

    def report(
        self, start: When = None, end: When = None, *, queue: str | None = None, user: str | None = None
    ) -> "Report":
        """What went wrong between two moments, worst first. Equals `clew report --json`.

        `queue` and `user` keep only what touched their applications, or the RM as a whole.
        """
        from clew.explain.report import report

        with self._reading() as reader:
            return report(reader, start, end, queue, user)

    def report_html(
        self, start: When = None, end: When = None, *, queue: str | None = None, user: str | None = None
    ) -> str:
        """The report as one self-contained page with charts."""
        from clew.explain.report.page import page

        with self._reading() as reader:
            return page(reader, start, end, queue, user)

    def whatif(
        self,
        settings: Mapping[str, object] | None = None,
        *,
        conf: Paths = (),
        add_nodes: int | str | Sequence[str] = (),
        drop_nodes: str | Sequence[str] = (),
        scale: Mapping[str, object] | None = None,
        start: When = None,
        end: When = None,
        baseline_conf: Paths = (),
        repeats: int | None = None,
        out: AnyPath | None = None,
        progress: Callable[[float], None] | None = None,
    ) -> Data:
        """Runs the store's workload on the built-in RM, as it was and with changes. Returns `clew whatif --json`.

        `settings` are Hadoop properties, which win over the files in `conf`. `add_nodes` is a count, or text such as
        "10:65536:32". `scale` has a factor for a queue's work. It begins with the state at `start`. `baseline_conf` has
        the settings that held then, if the store does not. `out` is a new store for the changed run.
        """
        from clew.simulate.whatif.changes import read_changes
        from clew.simulate.whatif.comparison import compare
        from clew.simulate.workload.period import period_of

        changes = read_changes(settings or {}, listed(conf), add_nodes, drop_nodes, scale or {}, listed(baseline_conf))
        with self._reading() as reader:
            period = period_of(reader, start, end)
            return compare(
                reader, period, changes, repeats, expanded(out) if out else None, progress or (lambda _: None)
            )

    def tune(
        self,
        wait: float,
        *,
        queue: str | None = None,
        app: str | None = None,
        start: When = None,
        end: When = None,
        conf: Paths = (),
        budget: float = 120,
        repeats: int | None = None,
        progress: Callable[[float, str], None] | None = None,
    ) -> Data:
        """Finds the smallest change under which each AM is granted within `wait` seconds. Returns `clew tune --json`.

        The aim is for a `queue`, an `app` or the whole cluster. The result's `settings` are as `whatif` takes them, and
        its `diff` is of the files in `conf`. `progress` is told the share of the `budget`, in seconds, that is spent.
        """
        from clew.explain.tune import Request, tune

        request = Request(wait, app, queue, start, end, listed(conf), budget, repeats)
        with self._reading() as reader:
            return tune(reader, request, progress or (lambda share, text: None))

    def _replies(self, scenario: "AnyPath | Scenario", conf: Paths) -> list[Data]:
        from clew.simulate.run import Listener, run_file

        refuse_other_files(self.path)
        replies: list[Data] = []
        found: list[str] = []
        listener = Listener(lambda done: replies.extend(one.reply for one in done if one.line), found.append)
        run_file(self.path, scenario, listed(conf), listener)
        for warning in found:
            warnings.warn(warning, stacklevel=3)
        return replies

    def _reading(self) -> AbstractContextManager[Reader]:
        return reading(self.path)
