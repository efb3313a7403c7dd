"""What the fold remembers of NodeManagers' logs."""

from msgspec import Struct

from clew.core.state.entities import Record, Size


class OnNode(Record):
    """What a NodeManager has said of one container."""

    since: int
    node: str | None = None
    size: Size | None = None
    stop_requested: bool = False
    outcome: str | None = None
    exit_status: int | None = None
    diagnostics: str | None = None


class NodeManagers(Struct):
    containers: dict[str, OnNode] = {}  # The latest, oldest first. They wait for the RM's line, which may come later.
    nodes: dict[str, str] = {}  # By log, the node that wrote it; "" if several did.
    events: int = 0
    other_events: int = 0  # As of the last of those.
    others_heard: int | None = None  # About when the last one came that is not a NodeManager's.
