"""Other views of the same history: the RM's own replies, and the same workload under other settings."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from clew._base import AnyPath, Paths, StoreBase, When, expanded, listed
from clew.events.shapes import Data


class Simulating(StoreBase):
    def whatif(
        self,
        settings: Mapping[str, object] | None = None,
        *,
        conf: Paths = (),
        add_nodes: int | str | Sequence[str] = (),
        drop_nodes: str | Sequence[str] = (),
        out: AnyPath | None = None,
        progress: Callable[[float], None] | None = None,
    ) -> dict[str, Any]:
        """Runs the store's workload on the built-in RM, as it was and with changes. Returns `clew whatif --json`.

        `settings` are Hadoop properties, which win over the files in `conf`. `add_nodes` is a count, or text such as
        "10:65536:32". `out` is a new store for the changed run.
        """
        from clew.ingest.conf.files import read_settings
        from clew.simulate.whatif.changes import Changes
        from clew.simulate.whatif.comparison import compare

        changes = Changes(
            {name.strip(): _as_text(value) for name, value in (settings or {}).items()},
            read_settings(listed(conf)),
            [str(add_nodes)] if isinstance(add_nodes, int | str) else add_nodes,
            [drop_nodes] if isinstance(drop_nodes, str) else drop_nodes,
        )
        with self._reading() as reader:
            return compare(reader, changes, expanded(out) if out else None, progress or (lambda _: None))

    def _rest(self, path: str, query: Mapping[str, list[str]], at: When = None) -> tuple[int, Data]:
        """The status and body with which the RM would have answered a path under /ws/v1/cluster."""
        from clew.web.rest import answer

        with self._reading() as reader:
            return answer(reader, path, query, at)


def _as_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value).strip()
