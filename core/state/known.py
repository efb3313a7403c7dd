"""What the events so far have shown. Readers ask this, and never where the events came from."""

from clew.core.state.entities import Record


class Known(Record):
    """Whether an absence means anything. A single figure that is unknown is None in its entity instead."""

    all_nodes: bool = False  # The RM has no node that the state lacks.
    all_apps: bool = False  # The same for live applications.
    all_settings: bool = False  # A property that is missing has its default.
    all_asks: bool = False  # The asks and blacklists of every application, so also what each queue has pending.
    apps_with_asks: dict[str, None] = {}  # Short of all, those whose asks and blacklists are known at present.
    heartbeats: bool = False  # Each heartbeat of a node, and each call of an AM, is an event.
    requests: bool = False  # So is all that clients and admins send: whole submissions, kills, decommissions.
    causes: bool = False  # The end of each container and attempt states its cause.
    all_scheduled_nodes: bool = False  # Short of all nodes, their sizes add up to the cluster that the RM printed.
    all_containers: bool = False  # In mid-life, a node holds nothing but what the events have put on it.
    filtered: bool = False  # The log has only some kinds of line, as after grep, so an absent one proves nothing.
    gap: tuple[int, int | None] | None = None  # The times between which lines are missing, while the state is there.
    polls: bool = False  # The RM has been asked for its state, and `Cluster.polls` holds what it said.
    details: bool = False  # There are DEBUG lines, or logs of NodeManagers.
    scheduler: bool = False
    """The built-in RM decides the events. `Cluster.rm` then holds what a scheduler remembers, so its limits are exact,
    and nothing is inferred. Hadoop's own words are missing: its diagnostics, summaries and printed totals."""

    @classmethod
    def everything(cls) -> "Known":
        return cls(
            all_nodes=True,
            all_apps=True,
            all_settings=True,
            all_asks=True,
            heartbeats=True,
            requests=True,
            causes=True,
            scheduler=True,
        )

    def asks(self, app_id: str) -> bool:
        return self.all_asks or app_id in self.apps_with_asks
