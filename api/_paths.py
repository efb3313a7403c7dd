"""Paths as a caller may give them."""

import os
from collections.abc import Sequence
from pathlib import Path

AnyPath = str | os.PathLike[str]
Paths = AnyPath | Sequence[AnyPath]


def expanded(path: AnyPath) -> Path:
    """As in a shell, a `~name` that is no user's stays as it is, where `Path.expanduser` would raise."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def listed(paths: Paths) -> Sequence[AnyPath]:
    return [paths] if isinstance(paths, str | os.PathLike) else paths
