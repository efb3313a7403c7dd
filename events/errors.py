"""The one error that users see."""


class ClewError(Exception):
    """Bad input or an unusable store. The message is one line that names the cause."""
