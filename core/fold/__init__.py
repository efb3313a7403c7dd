"""What each shared fact does to the state, whichever source it came from."""

from clew.core.fold import apps, containers, nodes, restarts, settings
from clew.core.state.cluster import Effect

EFFECTS: dict[str, Effect] = {
    **apps.EFFECTS,
    **containers.EFFECTS,
    **nodes.EFFECTS,
    **restarts.EFFECTS,
    **settings.EFFECTS,
}
