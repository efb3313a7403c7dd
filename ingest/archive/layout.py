"""What an archive looks like. Spark and pyarrow pass over names that start with `_`, so OUT reads as the events.

OUT/cluster=NAME/_archive.json
OUT/cluster=NAME/day=2026-03-02/*.parquet               the events of that day in UTC
OUT/cluster=NAME/day=2026-03-02/_blocks/*.parquet       the same events, packed with the text behind them
OUT/cluster=NAME/day=2026-03-02/_checkpoint/*.parquet   events that restate the cluster as the day begins
"""

import os
import re
from pathlib import Path

import msgspec

from clew.events.errors import ClewError
from clew.events.text.times import utc_text

FORMAT = 1
DAY_MS = 86_400_000

MANIFEST = "_archive.json"
BLOCKS = "_blocks"
CHECKPOINT = "_checkpoint"
STAGING = "_staging"
"""Where a run writes. Nothing in it counts until it is renamed to READY, and then all of it does."""
READY = "_ready"

_URL = re.compile(r"[a-z][a-z0-9+.-]+:/")


class Manifest(msgspec.Struct):
    format: int
    zone: str
    first_ms: int
    last_ms: int
    is_proven: bool = False
    """Whether the logs proved the zone. Later ones may then prove another, as they do in summer."""


def read_manifest(content: bytes, name: str) -> Manifest:
    try:
        manifest = msgspec.json.decode(content, type=Manifest)
    except msgspec.DecodeError as error:
        raise ClewError(f"{name} is damaged: {error}") from None
    if manifest.format > FORMAT:
        raise ClewError(f"{name} was written by a later release of clew; upgrade yarn-clew")
    return manifest


def day_of(ms: int) -> str:
    return (utc_text(ms) or "")[:10]


def days_among(names: list[str]) -> list[str]:
    return sorted(name[4:] for name in names if re.fullmatch(r"day=\d{4}-\d\d-\d\d", name))


def is_url(path: str) -> bool:
    return bool(_URL.match(path))


def is_archive(path: str | os.PathLike[str]) -> bool:
    """A URL can only mean an archive, since logs are imported from the local disk."""
    folder = Path(path)
    if not folder.is_dir():
        return is_url(os.fspath(path)) and not folder.exists()
    return any(next(folder.glob(f"{above}{name}"), None) for above in ("", "cluster=*/") for name in (MANIFEST, READY))
