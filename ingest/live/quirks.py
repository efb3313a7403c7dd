"""What Hadoop puts into a JSON reply that JSON does not allow. One application's name must not blind the recorder."""

import re

_HALF_OR_WHOLE = re.compile(r"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)", re.IGNORECASE)
_NO_NUMBER = re.compile(r'(?<!\\)(":\s*)(?:NaN|-?INF|-?Infinity)(?=\s*[,}])')


def mended(body: bytes | bytearray) -> bytes:
    """Diagnostics can be cut in the middle of a character, and a share of an empty cluster is not a number."""
    text = _HALF_OR_WHOLE.sub(lambda found: "\ufffd" if found[1] else found[0], body.decode(errors="replace"))
    return _NO_NUMBER.sub(r"\1null", text).encode()
