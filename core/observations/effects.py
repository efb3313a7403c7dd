"""Importing this registers every step that polls add."""

from clew.core.observations import checkpoints, containers, log_lines, polls  # noqa: F401
