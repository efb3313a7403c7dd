"""Runs clew beside lnav and Hadoop, and prints each figure with its target. Needs lnav, Chromium, Java 17 and Maven."""

import argparse
import os
import platform
import shutil
import subprocess
import sys
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property
from pathlib import Path

import large_cluster
import peers
from measuring import clew, remove_store, typical

import clew as api

CONTAINERS = 100_000


def row(work, measured, target, met):
    print(f"| {work} | {measured} | {target} | {'met' if met else '**missed**'} |", flush=True)


@contextmanager
def written_whole(log):
    """A log gets its name last, so that a later run never measures one that was cut short."""
    draft = log.with_suffix(".draft")
    yield draft
    draft.replace(log)


class Benchmark:
    def __init__(self, folder):
        self.folder = folder
        self.log, self.store = self.flood(CONTAINERS), folder / "flood.db"

    def flood(self, containers):
        """Hadoop writes it once, and later runs use it again."""
        log = self.folder / f"flood-{containers}.log"
        if not log.exists():
            with written_whole(log) as draft:
                command = [sys.executable, peers.REFERENCE / "flood.py", str(containers), draft]
                subprocess.run(command, check=True, stdout=sys.stderr)
                Path(f"{draft}.jsonl").replace(f"{log}.jsonl")
        return log

    @cached_property
    def imports(self):
        """The two take turns, so that a change in the machine's load hits both."""
        turns = [(peers.lnav(self.log), clew("import", remove_store(self.store), self.log)) for _ in range(3)]
        return tuple(map(typical, zip(*turns, strict=True)))

    @property
    def imported(self):
        return self.imports and self.store

    def importing(self):
        lnav, ours = self.imports
        ratio = ours.seconds / lnav.seconds
        row("`import`", f"{ours.seconds:.1f} s; lnav {lnav.seconds:.1f} s; ratio {ratio:.2f}", "1 or less", ratio <= 1)
        row(
            "`import`, memory", f"{ours.peak_mb:.0f} MB; lnav {lnav.peak_mb:.0f} MB", "under 300 MB", ours.peak_mb < 300
        )
        share = self.store.stat().st_size / self.log.stat().st_size
        megabytes = self.store.stat().st_size / 1e6
        row("The store", f"{megabytes:.0f} MB; {share:.2f} of the log", "0.5 or less", share <= 0.5)
        self.importing_less()
        rebuild = clew("rebuild", self.store, repeat=3).seconds
        share = rebuild / ours.seconds
        row("`rebuild`", f"{rebuild:.1f} s; {share:.2f} of the import", "under 0.67", share < 2 / 3)

    def importing_less(self):
        lnav, whole = self.imports
        first, last = span_of(self.store)
        window = [(first + (last - first) * share).isoformat() for share in (0.45, 0.55)]
        part = self.folder / "part.db"
        seconds = typical(
            clew("import", remove_store(part), self.log, "--from", window[0], "--to", window[1]) for _ in range(3)
        ).seconds
        ratio = seconds / lnav.seconds
        row(
            "A tenth of the time, by `--from --to`",
            f"{seconds:.1f} s; {ratio:.2f} of lnav's",
            "under 0.25",
            ratio < 0.25,
        )

        growing, before = self.folder / "growing.log", remove_store(self.folder / "before.db")
        os.truncate(shutil.copyfile(self.log, growing), self.log.stat().st_size * 100 // 101)
        clew("import", before, growing)
        shutil.copyfile(self.log, growing)
        seconds = typical(clew("import", flushed_copy(before, part), growing) for _ in range(3)).seconds
        share = seconds / whole.seconds
        row("The same file, grown by 1%", f"{seconds:.1f} s; {share:.2f} of the import", "under 0.1", share < 0.1)
        if len({api.open(store).sql("SELECT count(*) AS n FROM events")[0]["n"] for store in (part, self.store)}) > 1:
            raise SystemExit("the file that grew did not give the events of the whole one")
        growing.unlink()

    def asking(self):
        lnav, _ = self.imports
        one = api.open(self.store).sql("SELECT id FROM containers LIMIT 1 OFFSET 50000")[0]["id"]
        indexed = clew("sql", self.store, "SELECT * FROM events WHERE subject = :id", "-p", "id", one, repeat=5)
        for work, seconds, least in [
            ("`queues --at`, the slowest of 12 moments", slowest_moment(self.store), 50),
            ("An indexed `sql` query", indexed.seconds, 25),
        ]:
            ratio = lnav.seconds / seconds
            row(work, f"{seconds * 1000:.0f} ms; {ratio:.0f} times faster than lnav", f"{least} times", ratio >= least)
        self.within("`clew --help`", clew("--help", repeat=9).seconds, 0.1)

    def running(self):
        scenario = Path(f"{self.log}.jsonl")
        turns = [
            (peers.hadoop(scenario), clew("run", remove_store(self.folder / "run.db"), scenario)) for _ in range(3)
        ]
        hadoop, ours = map(typical, zip(*turns, strict=True))
        speed, memory = hadoop.seconds / ours.seconds, ours.peak_mb / hadoop.peak_mb
        row(
            "`run`",
            f"{ours.seconds:.1f} s; Hadoop {hadoop.seconds:.1f} s; {speed:.2f} times its speed",
            "2 times",
            speed >= 2,
        )
        measured = f"{ours.peak_mb:.0f} MB; Hadoop {hadoop.peak_mb:.0f} MB; ratio {memory:.2f}"
        row("`run`, memory", measured, "0.5 or less", memory <= 0.5)

    def explaining(self):
        store = api.open(self.imported)
        app = store.sql("SELECT id FROM apps LIMIT 1 OFFSET 500")[0]["id"]
        self.within("`why`", clew("why", self.store, app, "--at", "09:08:30", repeat=3).seconds, 1)
        self.within("`why`, a whole life", clew("why", self.store, app, repeat=3).seconds, 3)
        self.within("`why root`, the whole log", clew("why", self.store, "root", repeat=3).seconds, 3)
        span = "--from", "09:05", "--to", "09:10"
        self.within("`why QUEUE --from --to`", clew("why", self.store, "team1", *span, repeat=3).seconds, 3)
        self.within("`report --queue`", clew("report", self.store, "--queue", "team1", repeat=3).seconds, 3)
        self.within("`report`", clew("report", self.store, repeat=3).seconds, 3)
        self.within("`usage`, by queue and user", clew("usage", self.store, "--by", "queue,user", repeat=3).seconds, 3)
        self.within("`capacity`", clew("capacity", self.store, repeat=3).seconds, 3)
        first, last = span_of(self.store)
        window = [(first + (last - first) * share).isoformat() for share in (0.45, 0.55)]
        for flags in ([], ["--redact"]):
            part = self.folder / "extract.db"
            arguments = "--from", window[0], "--to", window[1], *flags
            runs = (clew("extract", self.store, remove_store(part), *arguments) for _ in range(3))
            self.within(f"`{' '.join(['extract', *flags])}` of a tenth of the time", typical(runs).seconds, 3)
        audits = {audit["name"]: clew("audit", self.store, audit["name"], repeat=3).seconds for audit in store.audits()}
        slowest = max(audits, key=audits.get)
        self.within(f"The slowest audit, `{slowest}`", audits[slowest], 1)

    def tuning(self):
        import tuning

        for work, seconds, most in tuning.measure(self.imported):
            self.within(work, seconds, most)

    def travelling(self):
        import travel

        for work, seconds in travel.measure(self.imported).items():
            self.within(
                f"Debugger: {work.replace('_', ' ')}",
                seconds,
                5 if "bisect" in work else 0.3 if "jump" in work else 0.05,
            )

    def serving(self):
        import web

        for work, figure in web.measure(self.imported).items():
            if "error" in work:
                row(f"Web: {work}", f"{figure:.0f}", "0", figure == 0)
            else:
                self.within(f"Web: {work}", figure, 2 if "usable" in work else 0.3)

    def tenfold(self):
        _, once = self.imports
        log, store = self.flood(10 * CONTAINERS), remove_store(self.folder / "tenfold.db")
        ours = clew("import", store, log)
        for work, figure, ratio, most in [
            ("time", f"{ours.seconds:.0f} s", ours.seconds / once.seconds, 11),
            ("store", f"{store.stat().st_size / 1e6:.0f} MB", store.stat().st_size / self.store.stat().st_size, 11),
            ("memory", f"{ours.peak_mb:.0f} MB", ours.peak_mb / once.peak_mb, 1.5),
            ("`--at`", f"{(at := slowest_moment(store)) * 1000:.0f} ms", at / slowest_moment(self.store), 1.5),
        ]:
            row(f"Ten times the log: {work}", f"{figure}; {ratio:.2f} times", f"{most} or less", ratio <= most)

    def large(self):
        scenario, log = large_cluster.write_scenario(self.folder / "large.jsonl"), self.folder / "large.log"
        if not log.exists():
            with written_whole(log) as draft:
                peers.hadoop(scenario, draft)
        for command, source in (("run", scenario), ("import", log)):
            store = remove_store(self.folder / f"large-{command}.db")
            times = {command: clew(command, store, source).seconds}
            for name, *rest in self.every_command():
                times["why root" if rest == ["root"] else name] = clew(name, store, *rest).seconds
            measured = ", ".join(f"`{name}` {seconds:.1f}" for name, seconds in times.items())
            live = len(api.open(store).apps(live=True))
            row(
                f"10,000 nodes and 578 queues, after `{command}`",
                f"{live:,} live applications; {measured} s",
                "all work",
                live == large_cluster.APPS,
            )
        few, many = large_cluster.heartbeat_us(1000), large_cluster.heartbeat_us(10_000)
        for kind, small, big in zip(("An idle heartbeat", "A heartbeat that grants"), few, many, strict=True):
            measured = f"{small:.0f} µs at 1,000 nodes, {big:.0f} µs at 10,000; ratio {big / small:.2f}"
            row(kind, measured, "flat (under 1.3)", big / small < 1.3)
        print(f"| A node joins the large cluster | {large_cluster.node_join_ms():.0f} ms | none | |")

    def recording(self):
        import recording

        remove_store(self.folder / "recorded.db")
        figures = recording.measure(self.folder, polls=1000)
        first, usual, slowest, earlier_mb, later_mb, _, day_mb = figures.values()
        measured = f"{usual:.1f} s of CPU; the slowest {slowest:.1f} s"
        row("A poll of 10,000 nodes, 578 queues and 10,000 applications", measured, "under 3 s", slowest < 3)
        row("The first poll, with start-up and a new store", f"{first:.1f} s of CPU", "under 3 s", first < 3)
        measured = f"{earlier_mb:.0f} MB around poll 500, {later_mb:.0f} MB around poll 900"
        row("`record`, memory over 1,000 polls", measured, "flat (under 1.1)", later_mb / earlier_mb < 1.1)
        print(f"| A day of those polls, every 10 s | {day_mb:,.0f} MB | none | |")

    def every_command(self):
        middle = ("--at", "09:00:45")
        return [
            *((name, *middle) for name in ("state", "queues", "nodes", "apps", "containers", "attributes")),
            ("history", "application_1772442000000_5000"),
            ("why", "application_1772442000000_5000", *middle),
            ("diff", "09:00:30", "09:00:45"),
            ("bisect", "SELECT 1 FROM queues WHERE id = 'root' AND used_mb > 9000000"),
            ("debug", "-c", "step", "-c", "step"),
            ("sql", "SELECT count(*) FROM queue_users", *middle),
            ("audit", "usage"),
            ("usage",),
            ("capacity",),
            ("why", "root"),
            ("report",),
            ("whatif", "--set", "yarn.scheduler.capacity.maximum-am-resource-percent=0.4", "--repeats", "1"),
            ("export", self.folder / "export", "--overwrite"),
            ("rebuild",),
            ("verify",),
        ]

    def within(self, work, seconds, most):
        row(work, f"{seconds * 1000:,.0f} ms", f"under {most * 1000:,.0f} ms", seconds < most)


def flushed_copy(store, copy):
    """Otherwise a commit would wait for the whole copy to reach the disk."""
    shutil.copyfile(store, remove_store(copy))
    os.sync()
    return copy


def span_of(store):
    span = api.open(store).sql("SELECT min(time) AS first, max(time) AS last FROM queue_usage")[0]
    return tuple(map(datetime.fromisoformat, span.values()))


def slowest_moment(store):
    first, last = span_of(store)
    moments = [first + (last - first) * (index + 0.5) / 12 for index in range(12)]
    return max(clew("queues", store, "--at", moment.isoformat(), repeat=3).seconds for moment in moments)


PARTS = [
    "importing",
    "asking",
    "running",
    "explaining",
    "tuning",
    "travelling",
    "serving",
    "tenfold",
    "large",
    "recording",
]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    usual = [part for part in PARTS if part != "recording"]  # Its thousand polls take half an hour.
    parser.add_argument("--only", nargs="+", choices=PARTS, default=usual, help="recording runs only if named")
    parser.add_argument("--folder", type=Path, default=Path.home() / ".cache" / "clew-benchmark", help="needs 8 GB")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    benchmark = Benchmark(options.folder)
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    print("| Work | Measured | Target | |\n| --- | --- | --- | --- |")
    for part in options.only:
        getattr(benchmark, part)()
