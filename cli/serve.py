"""The web page and the REST API."""

from pathlib import Path

import click

import clew
from clew.cli.options import store_argument
from clew.cli.terminal.output import note, safe


@click.command("serve")
@store_argument
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8188, metavar="N", help="Default: 8188. 0 picks a free one."
)
@click.option(
    "--host", default="127.0.0.1", metavar="ADDRESS", help="Listen here instead of on loopback. There is no login."
)
@click.option("--allow-host", "names", multiple=True, metavar="NAME", help="Also answer to this name in a browser.")
@click.option("--at", metavar="WHEN", help="Let /ws/v1/cluster answer for this moment, not for the end of the log.")
@click.option("--conf", metavar="FILE", multiple=True, help="For Try it: the settings that held, and the file to diff.")
def command(
    store: "clew.Store", port: int, host: str, names: tuple[str, ...], at: str | None, conf: tuple[str, ...]
) -> None:
    """Serve a page with a time slider, and the RM's REST API at any moment. It only reads, and follows a growing store.

    \b
    The page                 http://127.0.0.1:8188/
    REST, at the log's end   http://127.0.0.1:8188/ws/v1/cluster/apps
    REST, at any moment      http://127.0.0.1:8188/at/03:12:07/ws/v1/cluster/apps
    """
    from clew.web.server import Server

    # A file that is no store, or a time that cannot be read, is refused before anything listens.
    zone = store.zone
    if at is not None:
        note(store.state(at).note)
    server = Server(store.path, host, port, names, at, [*map(Path, conf)])
    if server.beyond_loopback:
        warning = f"there is no login, so anyone who can reach {server.url} can read all of {store.path}"
        click.echo(f"Warning: {safe(warning)}", err=True)
    click.echo(server.url)
    fixed = "" if at is None else f" /ws/v1/cluster answers for {at}."
    click.echo(safe(f"Serving {store.path}, with times in {zone}.{fixed} Ctrl-C stops."), err=True)
    server.run_until_interrupted()
