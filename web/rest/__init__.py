"""The ResourceManager's REST replies at any moment, in Hadoop's shapes. A field that is not known is left out."""

from clew.web.rest.routes import answer

__all__ = ["answer"]
