"""How the user starts clew, so that a suggested command can be typed as it is printed."""

import os
import shutil
import sys
from pathlib import Path


def program() -> list[str]:
    """`uv run` puts clew on the PATH of this process only, so there the PATH proves nothing."""
    started = Path(sys.argv[0])
    if started.name == "__main__.py" and started.parent.name in ("clew", "api"):
        return [_nearby(Path(sys.executable)), "-m", "clew"]
    if started.stem != "clew" or not started.is_file():
        return ["clew"]
    found = None if "UV_RUN_RECURSION_DEPTH" in os.environ else shutil.which("clew")
    return ["clew"] if found and started.samefile(found) else [_nearby(started)]


def _nearby(path: Path) -> str:
    whole = path.absolute()
    return str(whole.relative_to(Path.cwd()) if Path.cwd() in whole.parent.parents else whole)
