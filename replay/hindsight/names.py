"""An application's name and type never change, but an RM logs them only in its summary, at the end."""

from collections.abc import Iterable

from clew.core.state.cluster import Cluster
from clew.store.reader import Reader
from clew.store.search import AMONG, as_json


def name_apps(reader: Reader, cluster: Cluster, among: Iterable[str]) -> None:
    """Gives those that lack them the ones in the table. Looking past the method leaves trackers of change alone."""
    unnamed = [key for key in among if (app := dict.get(cluster.apps, key)) and app.name is None]
    if unnamed and not cluster.known.scheduler:
        sql = f"SELECT id, name, type FROM main.apps WHERE id {AMONG} AND name IS NOT NULL"
        for key, name, kind in reader.connection.execute(sql, (as_json(unnamed),)).fetchall():
            app = cluster.apps[key]
            app.name, app.type = name, app.type or kind
