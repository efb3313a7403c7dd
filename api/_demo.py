"""A bad night that was staged on Hadoop's own ResourceManager."""

import gzip
from importlib.resources import files

from clew._paths import AnyPath, expanded
from clew._store import Store
from clew.events.errors import ClewError


def demo(folder: AnyPath) -> Store:
    """Writes the bundled incident to `resourcemanager.log` in the folder, and returns its store, `night.db`.

    The folder is made if need be, and must not have either file yet.
    """
    log, store = expanded(folder) / "resourcemanager.log", Store(expanded(folder) / "night.db")
    if taken := [path for path in (log, store.path) if path.exists()]:
        raise ClewError(f"{taken[0]} exists already; choose another folder")
    log.parent.mkdir(parents=True, exist_ok=True)
    log.write_bytes(gzip.decompress(files("clew").joinpath("demo.log.gz").read_bytes()))
    store.import_logs(log)
    return store
