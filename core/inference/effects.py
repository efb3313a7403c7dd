from clew.core.inference.state import Inference
from clew.core.state import Effect

STATE = Inference
EFFECTS: dict[str, Effect] = {}
