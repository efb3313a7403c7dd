"""What no recording of Hadoop can show: our own facts, figures and timers, and where we keep better books."""

import pytest
from deciding import Driver
from rm_invariants import INVARIANTS

from clew.core.fold.apply import to_snapshot
from clew.core.scheduler.capacity import current_limits
from clew.core.state.invariants import violations
from clew.events.errors import ClewError

CS = "yarn.scheduler.capacity."
APP = "application_1772442000000_0001"
NODE = "h1:8041"
TWO_QUEUES = {CS + "root.queues": "default,other", CS + "root.default.capacity": 50, CS + "root.other.capacity": 50}


def container(number):
    return f"container_1772442000000_0001_01_{number:06}"


def running(conf=None, workers=1):
    """A node of 8 GB with the AM of `a`, and its workers of 1 GB."""
    rm = Driver()
    rm.send("start", conf=conf or {})
    rm.send("node.register", node=NODE, memory_mb=8192, vcores=8)
    rm.send("app.submit", app="a", user="ana")
    rm.send("node.heartbeat", node=NODE)
    rm.send("am.register", app="a")
    rm.send("am.allocate", app="a", ask=[{"count": workers}])
    for _ in range(workers):
        rm.send("node.heartbeat", node=NODE)
    rm.send("am.allocate", app="a")
    rm.send("node.heartbeat", node=NODE, started=[f"a/{number + 1}" for number in range(workers + 1)])
    return rm


def resize(rm, memory_mb, **more):
    return rm.send("am.allocate", app="a", resize=[{"container": "a/2", "memory_mb": memory_mb, **more}])


def outcomes(rm):
    return [(resize.new_mb, resize.outcome) for resize in rm.cluster.resizes[container(2)]]


def test_an_idle_heartbeat_and_an_idle_call_are_one_event_each():
    rm = running()
    rm.send("am.allocate", app="a")
    seen = len(rm.events)
    rm.send("node.heartbeat", node=NODE)
    rm.send("am.allocate", app="a")
    assert [event[1] for event in rm.events[seen:]] == ["node.heartbeat", "am.allocate"]


def test_each_request_for_another_size_gets_its_outcome():
    rm = running({"yarn.resourcemanager.rm.container-allocation.expiry-interval-ms": 30_000})
    resize(rm, 2048, version=5)
    resize(rm, 4096)
    resize(rm, 2048)
    assert outcomes(rm) == [(2048, "refused"), (4096, "cancelled"), (2048, "pending")]
    rm.send("node.heartbeat", node=NODE)
    assert outcomes(rm)[-1] == (2048, "granted")
    rm.send("am.allocate", app="a")
    assert rm.cluster.resizes[container(2)][-1].token_deadline == rm.cluster.ms + 30_000
    rm.send("node.heartbeat", node=NODE, increased=[{"container": "a/2", "memory_mb": 2048}])
    resize(rm, 3072)
    rm.send("node.heartbeat", node=NODE)
    rm.send("am.allocate", app="a")
    rm.send("wait", at=100)
    assert outcomes(rm)[-2:] == [(2048, "confirmed"), (3072, "expired")]
    assert rm.send("am.allocate", app="a")["resized"][0]["memory_mb"] == 2048
    resize(rm, 1024)
    assert outcomes(rm)[-2:] == [(3072, "rolled-back"), (1024, "applied")]


@pytest.mark.parametrize(
    ("op", "fields", "cause"),
    [
        ("container.kill", {"container": "a/2"}, "killed"),
        ("am.allocate", {"app": "a", "release": ["a/2"]}, "released"),
        ("app.kill", {"app": "a"}, "app-finished"),
        ("node.heartbeat", {"node": NODE, "unhealthy": "disk"}, "node-unhealthy"),
        ("node.heartbeat", {"node": NODE, "completed": [{"container": "a/2", "exit_status": 1}]}, "failed"),
        ("node.heartbeat", {"node": NODE, "completed": [{"container": "a/2"}]}, None),
        ("node.decommission", {"node": NODE}, "node-decommissioned"),
        ("wait", {"at": 801}, "node-lost"),
    ],
)
def test_an_ending_names_its_cause(op, fields, cause):
    rm = running()
    rm.send(op, **fields)
    assert rm.cluster.containers[container(2)].ended is not None
    assert rm.cluster.containers[container(2)].cause == cause


def test_timers_fall_silent_once_they_have_nothing_to_watch():
    rm = running({"yarn.resourcemanager.scheduler.monitor.enable": True})
    rm.send("wait", at=365 * 86_400)
    fired = [ms - rm.start_ms for ms, kind, _, _ in rm.events if kind.startswith("timer.")]
    assert max(fired) == 800_000
    assert rm.cluster.nodes[NODE].state == "LOST"


def test_asking_for_the_next_timer_changes_nothing():
    rm = running()
    before = to_snapshot(rm.cluster)
    assert rm.rm.due(rm.start_ms + 199_999) is None
    assert rm.rm.due(rm.start_ms + 10**9) == (rm.start_ms + 200_000, "timer.nodes", None, {})
    assert to_snapshot(rm.cluster) == before


def test_a_run_has_one_start_and_it_comes_first():
    rm = Driver()
    with pytest.raises(ClewError, match="before start"):
        rm.send("wait")
    with pytest.raises(ClewError, match="capacity"):
        rm.send("start", conf={CS + "root.default.capacity": 90})
    rm.send("start")
    with pytest.raises(ClewError, match="already started"):
        rm.send("start")
    assert [event[1] for event in rm.events].count("start") == 1


def test_a_reservation_moves_with_its_application():
    rm = running(TWO_QUEUES | {CS + "root.default.user-limit-factor": 2}, workers=1)
    rm.send("node.register", node="h2:8041", memory_mb=8192, vcores=8)
    rm.send("am.allocate", app="a", ask=[{"count": 1, "memory_mb": 8192}])
    rm.send("node.heartbeat", node=NODE)
    assert rm.send("app.move", app="a", queue="other") == {}
    reserved = {path: queue.usage[""].reserved_mb for path, queue in rm.cluster.queues.items()}
    assert reserved == {"root": 8192, "root.default": 0, "root.other": 8192}
    assert violations(rm.cluster, INVARIANTS) == []


def test_a_decrease_that_meets_a_granted_increase_wins():
    rm = running()
    resize(rm, 4096)
    rm.send("node.heartbeat", node=NODE)
    assert [change["memory_mb"] for change in resize(rm, 1024)["resized"]] == [4096, 1024]
    assert rm.cluster.nodes[NODE].usage.allocated_mb == 2048
    assert violations(rm.cluster, INVARIANTS) == []


def test_a_container_released_before_it_is_collected_ends_and_is_asked_for_again():
    rm = running()
    rm.send("am.allocate", app="a", ask=[{"count": 1}])
    rm.send("node.heartbeat", node=NODE)
    assert "allocated" not in rm.send("am.allocate", app="a", release=["a/3"])
    assert rm.cluster.containers[container(3)].state == "KILLED"
    assert rm.cluster.apps[APP].usage[""].pending_mb == 1024


def test_a_queue_with_an_application_cannot_be_removed():
    rm = running(TWO_QUEUES)
    gone = {CS + "root.queues": "other", CS + "root.other.capacity": 100, CS + "root.default.state": "STOPPED"}
    assert f"root.default still has {APP}" in rm.send("queues.refresh", conf=gone)["message"]


def test_the_figures_are_those_that_stop_the_scheduler():
    rm = running(TWO_QUEUES | {CS + "maximum-am-resource-percent": 0.25})
    queue = rm.cluster.queues["root.default"]
    rm.send("am.allocate", app="a", ask=[{"count": 5}])
    assert current_limits.am_limit(rm.cluster, queue.id, "") == ((2048, 1), (8192, 1), 0.25)
    assert current_limits.user_am_limit(rm.cluster, queue.id, "ana", "").limit[0] == 1024
    assert current_limits.user_limits_mb(rm.cluster, queue, ["ana"]) == {"ana": 4096}
    assert current_limits.grantable_mb(rm.cluster, queue) == {"ana": 2048}
    for _ in range(5):
        rm.send("node.heartbeat", node=NODE)
    assert queue.usage[""].allocated_mb == 4096 + 1024  # A user at the limit may take one more.
    assert current_limits.grantable_mb(rm.cluster, queue) == {"ana": 0}
    rm.send("app.submit", app="b", user="ana")
    rm.send("app.submit", app="c", user="bo")
    assert [app.activation for app in rm.cluster.apps.values()] == ["active", "pending", "active"]
    assert [level.limit[0] for level in current_limits.levels(rm.cluster, "root.other", "")] == [8192, 3072]


@pytest.mark.parametrize("calculator", ["Default", "Dominant"])
def test_limits_beyond_a_32_bit_float_are_no_limits(calculator):
    names = "maximum-am-resource-percent", "root.default.user-limit-factor"
    conf = {CS + "resource-calculator": f"org.apache.hadoop.yarn.util.resource.{calculator}ResourceCalculator"}
    rm = running(conf | {CS + name: "1e38" for name in names})
    rm.send("app.submit", app="b", user="ana")
    assert rm.cluster.queues["root.default"].active_apps == 2


def scheduled(cluster):
    return cluster.rm.scheduler.attempts[APP]


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("pending_is_the_asks", lambda cluster: setattr(cluster.apps[APP].usage[""], "pending_mb", 1)),
        ("served_keys_are_the_open_asks", lambda cluster: scheduled(cluster).keys.append("7")),
        ("attempts_hold_the_live_containers", lambda cluster: scheduled(cluster).containers.popitem()),
        ("a_node_has_one_reservation", lambda cluster: setattr(cluster.containers[container(2)], "state", "RESERVED")),
        ("only_scheduled_nodes_hold_containers", lambda cluster: setattr(cluster.nodes[NODE], "scheduled", False)),
        ("queued_apps_are_on_their_queues_lists", lambda cluster: setattr(cluster.apps[APP], "activation", "pending")),
        ("live_apps_are_the_unfinished_ones", lambda cluster: cluster.rm.apps.clear()),
        (
            "unstarted_containers_are_tracked",
            lambda cluster: setattr(cluster.containers[container(2)], "state", "ACQUIRED"),
        ),
    ],
)
def test_each_invariant_can_fail(name, damage):
    cluster = running().cluster
    assert violations(cluster, INVARIANTS) == []
    damage(cluster)
    assert any(found.startswith(name) for found in violations(cluster, INVARIANTS))
