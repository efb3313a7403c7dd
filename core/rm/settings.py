"""The RM's own settings at the cluster's position."""

from clew.core.config.properties import Properties
from clew.core.config.resource_manager import RmConfig, read_rm_config
from clew.core.state.cluster import Cluster


def rm_config(cluster: Cluster) -> RmConfig:
    config: RmConfig | None = cluster.derived.get("rm")
    if config is None:
        config = cluster.derived["rm"] = read_rm_config(Properties(cluster.settings))
    return config
