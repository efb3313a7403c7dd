"""Records a running ResourceManager."""

import re
import signal
import threading
from collections.abc import Sequence
from contextlib import closing
from typing import TYPE_CHECKING

import click

import clew
from clew.cli.options import json_option, store_argument
from clew.cli.terminal import output
from clew.cli.terminal.output import Row, counted, safe

if TYPE_CHECKING:
    from clew.web.server import Server

_UNITS_S = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}


def _seconds(context: click.Context, option: click.Parameter, text: str | None) -> float | None:
    found = re.fullmatch(r"(\d{1,9}(?:\.\d{1,9})?) ?([a-z]*)", (text or "").strip().lower())
    unit = found[2] or ("s" if option.name == "every" else "") if found else ""
    if text is not None and not (found and unit in _UNITS_S and float(found[1])):
        example = "10, 30s or 1m" if option.name == "every" else "12h, 30d or 8w"
        raise click.BadParameter(f"{text!r:.40} is not a length of time, such as {example}")
    return float(found[1]) * _UNITS_S[unit] if found else None


@click.command("record")
@store_argument
@click.argument("urls", metavar="[URL]...", nargs=-1)
@click.option("--log", "logs", metavar="PATH", multiple=True, help="Follow these logs. Default: fetch the RM's own.")
@click.option("--every", metavar="SECONDS", default="10", callback=_seconds, help="How often to poll. Default: 10.")
@click.option("--once", is_flag=True, help="Take the present state and the logs, print the report, and stop.")
@click.option("--keep", metavar="LENGTH", callback=_seconds, help="Prune older history, as in 30d. Default: keep all.")
@click.option("--tz", metavar="ZONE", help="The zone of the logs' timestamps, as for import.")
@click.option("--conf", metavar="FILE", multiple=True, help="Scheduler settings that hold from the start.")
@click.option("--user", metavar="NAME", help="Ask as this user: by user.name, or with a password by Basic.")
@click.option("--password-file", metavar="FILE", help="Holds the password. Default: $CLEW_PASSWORD, if set.")
@click.option("--ca-file", metavar="FILE", help="Trust these PEM certificates for https.")
@click.option("--serve", is_flag=True, help="Also serve the page, /healthz and /metrics.")
@click.option("--port", type=click.IntRange(0, 65535), default=8188, metavar="N", help="For --serve. Default: 8188.")
@click.option("--host", default="127.0.0.1", metavar="ADDRESS", help="For --serve: listen here. There is no login.")
@click.option("--allow-host", "names", multiple=True, metavar="NAME", help="For --serve: also answer to this name.")
@json_option
def command(
    store: "clew.Store",
    urls: Sequence[str],
    logs: Sequence[str],
    every: float,
    once: bool,
    keep: float | None,
    tz: str | None,
    conf: Sequence[str],
    user: str | None,
    password_file: str | None,
    ca_file: str | None,
    serve: bool,
    port: int,
    host: str,
    names: Sequence[str],
    as_json: bool,
) -> None:
    """Poll a running ResourceManager and follow its log, until Ctrl-C. It sends only GETs, one at a time.

    A URL is the RM's web address, such as http://rm:8088. Give both of an HA pair. With HADOOP_CONF_DIR set they can
    be left out. Kerberos needs yarn-clew[kerberos] and a ticket.
    """
    if once and (serve or keep):
        raise click.UsageError("--once cannot go with --serve or --keep")
    server = None
    if serve:
        from clew.web.server import Server

        server = Server(store.path, host, port, names)
    rounds = store.record(
        *urls,
        logs=logs,
        every_s=every,
        once=once,
        keep_s=keep,
        tz=tz,
        conf=conf,
        user=user,
        password_file=password_file,
        ca_file=ca_file,
    )
    summary = None
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with closing(rounds):
            for latest in rounds:
                earlier, summary = summary, latest
                _tell_changes(earlier, latest)
                if earlier is None and not once:
                    _announce(store, latest, every, server, as_json)
    except KeyboardInterrupt:  # Being stopped is how recording ends, so it is no failure.
        if once:
            raise
    finally:
        signal.signal(signal.SIGTERM, before)
    if summary:
        _conclude(store, summary, once, as_json)


def _announce(store: "clew.Store", summary: Row, every_s: float, server: "Server | None", as_json: bool) -> None:
    click.echo(safe(f"Recording {summary['rm']} into {store.path} every {every_s:g} s. Ctrl-C stops."), err=True)
    if server:
        threading.Thread(target=server.run, daemon=True).start()
        if server.beyond_loopback:
            output.warn(f"there is no login, so anyone who can reach {server.url} can read all of {store.path}")
        click.echo(server.url, err=as_json)


def _tell_changes(earlier: Row | None, latest: Row) -> None:
    """Only those, since the output goes to a journal for months."""
    before = earlier or {"warnings": [], "problem": None, "rm": latest["rm"]}
    output.warn(*[warning for warning in latest["warnings"] if warning not in before["warnings"]])
    if latest["problem"] and latest["problem"] != before["problem"]:
        output.warn(latest["problem"])
    elif not latest["problem"] and (before["problem"] or latest["rm"] != before["rm"]):
        click.echo(safe(f"{latest['rm']} is active, and answers."), err=True)


def _conclude(store: "clew.Store", summary: Row, once: bool, as_json: bool) -> None:
    from clew.cli.report import print_report

    if as_json:
        output.print_json(summary)
        return
    added = f"{counted(summary['new_events'], 'event')} from {counted(summary['polls'], 'poll')}"
    logs = sum("/logs/" in file["source"] or "://" not in file["source"] for file in summary["files"])
    output.heading(f"Added {added}" + f" and {counted(logs, 'log file')}" * bool(logs))
    if once:
        click.echo()
        print_report(store, store.report())
