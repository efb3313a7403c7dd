"""How far slow work has come."""

import sys
import time

import click

from clew.cli.terminal import output

PATIENCE_S = 1.0
BAR_WIDTH = 30


class Progress:
    """One changing line on a terminal, or if `logged`, a line for each tenth elsewhere. Quick work shows neither."""

    def __init__(self, doing: str, logged: bool = False) -> None:
        self._doing, self._logged = doing, logged
        self._first: tuple[float, float] | None = None
        self._tenths = 0
        self._shown = ""

    def show(self, share: float) -> None:
        self._first = self._first or (time.monotonic(), share)
        elapsed_s, since = time.monotonic() - self._first[0], share - self._first[1]
        if elapsed_s < PATIENCE_S or since <= 0 or share >= 1:
            return
        left = f"{share:4.0%}, about {output.duration(1000 * max(1, round(elapsed_s * (1 - share) / since)))} left"
        if sys.stderr.isatty():
            self.status(f"{self._doing} [{'#' * round(BAR_WIDTH * share):{BAR_WIDTH}}] {left}")
        elif self._logged and int(share * 10) > self._tenths:
            self._tenths = int(share * 10)
            click.echo(f"{self._doing}: {left}", err=True)

    def status(self, text: str) -> None:
        if sys.stderr.isatty() and text != self._shown:
            click.echo(f"\r{text:{len(self._shown)}}" + ("" if text else "\r"), err=True, nl=False)
            self._shown = text

    def close(self) -> None:
        self.status("")
