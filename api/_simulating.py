"""Other views of the same history: the RM's own replies, and the same workload under other settings."""

from collections.abc import Mapping

from clew._base import StoreBase, When
from clew.events.shapes import Data


class Simulating(StoreBase):
    def _rest(self, path: str, query: Mapping[str, list[str]], at: When = None) -> tuple[int, Data]:
        """The status and body with which the RM would have answered a path under /ws/v1/cluster."""
        from clew.explain.rest import answer

        with self._reading() as reader:
            return answer(reader, path, query, at)
