"""What readers learn of a scheduler through `Limits`."""

from deciding import Driver

from clew.core.scheduler.registry import limits_of
from clew.core.state.cluster import Cluster

CS = "yarn.scheduler.capacity.root."
QUEUES = {CS + "queues": "default,etl", CS + "default.capacity": 75, CS + "etl.capacity": 25}


def test_shares_and_room_follow_the_settings_and_what_a_user_holds():
    rm = Driver()
    rm.send("start", conf=QUEUES | {CS + "etl.maximum-capacity": 50})
    rm.send("node.register", node="n1:8041", memory_mb=8192, vcores=8)
    cluster, limits = rm.cluster, limits_of(rm.cluster)
    assert list(limits.queue_paths(cluster)) == ["root", "root.default", "root.etl"]
    assert limits.find_queue(cluster, "etl").path == "root.etl"
    assert limits.share(cluster, "root.etl", "") == ((2048, 2), (4096, 4))

    rm.send("app.submit", app="a", user="ana", queue="etl", memory_mb=3072)
    rm.send("node.heartbeat", node="n1:8041")
    assert limits.room(cluster, "root.etl", "ana", "") == (0, 0)  # She is over her limit of 2048 MB.
    assert limits.room(cluster, "root.etl", "bo", "")[0] == 1024
    assert limits.room(cluster, "root", "bo", "") is None


def test_without_the_settings_no_limit_is_known():
    cluster = Cluster()
    limits, queue = limits_of(cluster), cluster.queue("root.etl")
    assert not limits.queue_paths(cluster)
    assert limits.find_queue(cluster, "root.etl") is None
    assert limits.share(cluster, "root.etl", "") is None
    assert limits.room(cluster, "root.etl", "ana", "") is None
    assert limits.am_limit_mb(cluster, queue) is None
    assert limits.grantable_mb(cluster, queue) is None
