"""Why things waited or ended, and what went wrong."""

from clew._base import StoreBase, When
from clew.events.shapes import Data
from clew.replay.moments import cluster_at
from clew.replay.when import resolve


class Explaining(StoreBase):
    def why(self, id: str, at: When = None) -> Data:
        """Why an application waits, or why it, an attempt, a container or a node ended. Equals `clew why --json`."""
        from clew.explain.why import explain
        from clew.replay.names import identify

        with self._reading() as reader:
            position, thing = resolve(reader, at), identify(reader, id)
            return explain(reader, cluster_at(reader, position), thing, position.ms) | {"note": position.note}

    def report(self, start: When = None, end: When = None) -> Data:
        """What went wrong between two moments, worst first. Equals `clew report --json`."""
        from clew.explain.report import report

        with self._reading() as reader:
            return report(reader, start, end)

    def report_html(self, start: When = None, end: When = None) -> str:
        """The report as one self-contained page with charts."""
        from clew.explain.report.page import page

        with self._reading() as reader:
            return page(reader, start, end)

    def _waiting(self, at: When = None, limit: int = 50) -> Data:
        from clew.explain.why import waiting

        with self._reading() as reader:
            position = resolve(reader, at)
            return waiting(reader, cluster_at(reader, position), limit, position.ms)
