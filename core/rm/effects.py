from clew.core.rm.state import RmState
from clew.core.state import Effect

STATE = RmState
EFFECTS: dict[str, Effect] = {}
