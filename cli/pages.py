"""Writes a page that a command's `--html` asked for."""

import os
from pathlib import Path

import click

import clew
from clew import ClewError
from clew.cli.terminal import output
from clew.store.outputs import replacing


def write_page(store: "clew.Store", file: str, html: str) -> None:
    """It replaces only an earlier page."""
    path, content = Path(os.path.expanduser(file)), html.encode(errors="replace")  # noqa: PTH111
    opening = content.partition(b"<title>")[0]  # It is the same in every page, and has a policy that few others have.
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as existing:
            if existing.read(len(opening)) != opening:
                raise ClewError(f"{path} exists and is not a page that clew wrote, so it was left as it is")
    with replacing(path, [store.path]) as target:
        target.write(content)
    click.echo(f"Wrote {output.safe(path)}", err=True)
