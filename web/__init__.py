"""Private. The read-only web page and REST server."""
