"""Short logs, each about one thing that only context shows."""

import pytest
from folding import Fold, events_of, fold, read_gzip
from stores import APP, RECORDINGS, container

from clew.core.scheduler.capacity.current_shares import config_of

ATTEMPT = "appattempt_1772442000000_0001_000001"
CS = "yarn.scheduler.capacity."


def size(memory_mb, vcores=1):
    return f"<memory:{memory_mb}, vCores:{vcores}>"


def log(*lines):
    """One record a second. A line may be a list of lines."""
    flat = [line for group in lines for line in ([group] if isinstance(group, str) else group)]
    return fold("".join(f"2026-03-02 09:{n // 60:02}:{n % 60:02},000 INFO {line}\n" for n, line in enumerate(flat)))


def recorded(name):
    return fold(read_gzip(next(RECORDINGS.rglob(f"{name}.log.gz"))))


def banner(version="3.4.1"):
    return f"ResourceManager: STARTUP_MSG: \nSTARTUP_MSG:   host = rm/10.0.0.1\nSTARTUP_MSG:   version = {version}"


def moved(number, old, new):
    return f"RMContainerImpl: {container(number)} Container Transitioned from {old} to {new}"


def granted(number, memory_mb, used_mb, used_vcores, node="h1:8041"):
    free = size(8192 - used_mb, 8 - used_vcores)
    return [
        moved(number, "NEW", "ALLOCATED"),
        f"SchedulerNode: Assigned container {container(number)} of capacity {size(memory_mb)} on host {node}, "
        f"which has 1 containers, {size(used_mb, used_vcores)} used and {free} available after allocation",
    ]


def root_total(used_mb, used_vcores, of_mb=16384):
    return (
        f"ParentQueue: assignedContainer queue=root usedCapacity=0.5 absoluteUsedCapacity={used_mb / of_mb} "
        f"used={size(used_mb, used_vcores)} cluster={size(16384, 16)}"
    )


def released(number, memory_mb):
    return (
        "RMAuditLogger: USER=ana\tOPERATION=AM Released Container\tTARGET=SchedulerApp\tRESULT=SUCCESS\t"
        f"APPID={APP}\tCONTAINERID={container(number)}\tRESOURCE={size(memory_mb)}\tQUEUENAME=etl"
    )


def unreserved(node, left_mb):
    return (
        f"FiCaSchedulerApp: Application {APP} unreserved  on node host: {node} #containers=1, "
        f"currently has 1 at priority 1; currentReservation {size(left_mb)} on node-label="
    )


def cell(folded, table, key, column):
    return folded.by_id(table)[key][column]


ACTIVE, STANDBY = "ResourceManager: Transitioning to active state", "ResourceManager: Transitioning to standby state"
NODE = [
    "ResourceTrackerService: NodeManager from node h1(cmPort: 8041 httpPort: 8042) registered with capability: "
    f"{size(8192, 8)}, assigned nodeId h1:8041",
    "RMNodeImpl: h1:8041 Node Transitioned from NEW to RUNNING",
    f"CapacityScheduler: Added node h1:8041 clusterResource: {size(8192, 8)}",
]
SUBMITTED = f"RMAppImpl: {APP} State change from NEW to NEW_SAVING"
WORKING = [ACTIVE, *NODE, SUBMITTED, *granted(1, 1024, 1024, 1)]


@pytest.mark.parametrize(
    ("lines", "state"),
    [
        ([banner(), STANDBY, *WORKING, banner(), STANDBY], "ALLOCATED"),
        ([banner(), STANDBY, *WORKING, banner(), STANDBY, ACTIVE], "FORGOTTEN"),
        ([*WORKING, banner()], "ALLOCATED"),
        ([banner(), *WORKING, banner()], "FORGOTTEN"),
        ([*WORKING[1:], banner("2.2.0")], "FORGOTTEN"),
    ],
    ids=["standby starts", "failover", "may be a standby", "lone RM starts again", "before high availability"],
)
def test_what_counts_as_a_restart(lines, state):
    assert cell(log(lines), "containers", container(1), "state") == state


def test_an_rm_that_outlives_a_second_start_is_believed():
    folded = log(banner(), WORKING, banner(), moved(1, "ALLOCATED", "ACQUIRED"), granted(2, 1024, 2048, 2))
    assert (cell(folded, "nodes", "h1:8041", "state"), cell(folded, "nodes", "h1:8041", "used_mb")) == ("RUNNING", 2048)
    assert folded.rows("findings") == []


def test_a_printed_total_seeds_a_node_until_something_unseen_ends():
    lines = [*granted(9, 1024, 5120, 3), *granted(10, 1024, 1024, 1, "h2:8041")]
    assert cell(log(lines), "nodes", "h1:8041", "used_mb") == 5120
    assert cell(log(lines), "nodes", "h1:8041", "memory_mb") == 8192
    later = log(lines, moved(2, "RUNNING", "COMPLETED"))
    assert [row["used_mb"] for row in later.rows("nodes")] == [None, 1024]


def test_root_follows_the_ends_of_containers_older_than_the_log():
    lines = [*granted(9, 1024, 5120, 3), root_total(5120, 3), moved(2, "RUNNING", "COMPLETED")]
    assert cell(log(lines), "queues", "root", "used_mb") is None
    assert cell(log(lines, released(2, 2048), released(2, 2048)), "queues", "root", "used_mb") == 3072


def test_the_total_of_one_partition_does_not_seed_root():
    assert cell(log(granted(9, 1024, 5120, 3), root_total(5120, 3, of_mb=8192)), "queues", "root", "used_mb") is None


def test_a_node_total_that_differs_is_one_finding_and_is_adopted():
    folded = log(WORKING, granted(2, 1024, 4096, 3), granted(3, 1024, 5120, 4))
    assert [(row["kind"], row["summary"]) for row in folded.rows("findings")] == [
        (
            "accounting-mismatch",
            "The RM says that h1:8041 uses 4096 MB and 3 vcores, but its containers add up to 2048 MB and 2 vcores",
        )
    ]
    assert cell(folded, "nodes", "h1:8041", "used_mb") == 5120


def test_a_queue_total_is_a_finding_only_if_it_goes_on_differing():
    assert log(WORKING, root_total(2048, 2), root_total(1024, 1)).rows("findings") == []
    assert [row["subject"] for row in log(WORKING, [root_total(2048, 2)] * 3).rows("findings")] == ["root"]


def test_a_negative_total_is_a_finding_even_in_mid_life():
    line = f"LeafQueue: completedContainer container=Container: [] queue=low: capacity=0.1, usedResources={size(-1024)}"
    assert [(row["kind"], row["subject"]) for row in log(line, line).rows("findings")] == [
        ("accounting-mismatch", "low")
    ]


def test_an_illegal_transition_is_a_finding_and_its_state_is_adopted():
    folded = log(WORKING, moved(1, "ALLOCATED", "COMPLETED"))
    assert [row["kind"] for row in folded.rows("findings")] == ["illegal-transition"]
    assert cell(folded, "nodes", "h1:8041", "used_mb") == 0


def test_which_reservation_was_dropped_is_unknown_until_the_other_is_fulfilled():
    lines = [*WORKING, moved(2, "NEW", "RESERVED"), root_total(5120, 2), moved(3, "NEW", "RESERVED")]
    lines += [root_total(9216, 3), unreserved("h2:8041", 4096)]
    assert [row["state"] for row in log(lines).rows("containers")] == ["ALLOCATED", None, None]
    assert cell(log(lines), "apps", APP, "reserved_mb") == 4096
    chosen = f"AbstractContainerAllocator: assignedContainer application attempt={ATTEMPT} container={container(2)} q"
    folded = log(lines, chosen, unreserved("h1:8041", 0), granted(2, 4096, 5120, 2))
    assert [row["state"] for row in folded.rows("containers")] == ["ALLOCATED", "ALLOCATED", "UNRESERVED"]


def test_a_short_queue_name_waits_for_its_path():
    other = "application_1772442000000_0002"
    accepted = [
        f"ParentQueue: Application added - appId: {other} user: bo leaf-queue of parent: {parent} #applications: 2"
        for parent in ("prod", "root")
    ] + [f"CapacityScheduler: Accepted application {other} from user: bo, in queue: etl"]
    assert cell(log(released(2, 1024)), "apps", APP, "queue") is None
    assert cell(log(released(2, 1024), accepted), "apps", APP, "queue") == "root.prod.etl"


def test_an_old_fair_scheduler_shows_the_queue_only_in_the_summary():
    accepted = f"FairScheduler: Accepted application {APP} from user: ana, in queue: default, currently num: 1"
    summary = f"RMAppManager$ApplicationSummary: appId={APP},name=a\\, b,queue=root.ana,state=FAILED,diagnostics=x\\ny"
    assert cell(log(WORKING, accepted), "apps", APP, "queue") is None
    app = log(WORKING, accepted, summary).by_id("apps")[APP]
    assert (app["queue"], app["name"], app["state"], app["diagnostics"]) == ("root.ana", "a, b", "FAILED", "x\ny")


def old_dump(am_percent=0.1, parent_capacity=0.6):
    def leaf(name, capacity):
        settings = (
            f"capacity = {capacity} [= x]\nmaxAMResourcePerQueuePercent = {am_percent} [= x]\nstate = RUNNING [= x]"
        )
        return [
            f"LeafQueue: Initializing {name}\n{settings}",
            f"CapacityScheduler: Initialized queue: {name}: capacity",
        ]

    return [
        "ParentQueue: root, capacity=1.0, maxCapacity=1.0, state=RUNNING, acls=",
        f"ParentQueue: prod, capacity={parent_capacity}, maxCapacity=0.8, state=RUNNING, acls=",
        *leaf("etl", 1.0),
        "CapacityScheduler: Initialized queue: prod: numChildQueue= 1",
        *leaf("adhoc", 0.4),
        "CapacityScheduler: Initialized queue: root: numChildQueue= 2",
    ]


APPLIED = "CapacityScheduler: Initialized root queue root: numChildQueue= 2"


def test_a_dump_by_short_names_becomes_properties():
    assert log(old_dump(), APPLIED).cluster.settings == {
        CS + "root.queues": "prod,adhoc",
        CS + "root.prod.queues": "etl",
        CS + "root.prod.capacity": "60",
        CS + "root.prod.maximum-capacity": "80",
        CS + "root.prod.etl.capacity": "100",
        CS + "root.adhoc.capacity": "40",
        CS + "maximum-am-resource-percent": "0.1",
    }


def test_a_refresh_takes_effect_only_when_the_rm_accepts_it():
    name, lines = CS + "maximum-am-resource-percent", [*old_dump(), APPLIED, *old_dump(0.5)]
    assert log(lines).cluster.settings[name] == "0.1"
    last = log(lines, "ParentQueue: root: re-configured queue: adhoc: capacity").rows("setting_changes")[-1]
    assert (last["name"], last["old"], last["new"]) == (name, "0.1", "0.5")


def test_a_parent_in_absolute_resources_leaves_the_settings_unknown():
    assert config_of(log(old_dump(), APPLIED).cluster) is not None
    assert config_of(log(old_dump(parent_capacity=0.0), APPLIED).cluster) is None


@pytest.mark.parametrize(
    ("name", "exit_status"),
    [
        ("preempted", -102),
        ("node-lost", -100),
        ("node-unhealthy", -100),
        ("node-decommissioned", -100),
        ("token-expired", -100),
        ("released", -100),
        ("app-finished", -100),
    ],
)
def test_context_gives_a_containers_cause(name, exit_status):
    assert {row["exit_status"] for row in recorded(name).rows("containers") if row["cause"] == name} == {exit_status}


@pytest.mark.parametrize("name", ["am-failed", "launch-failed", "am-expired"])
def test_context_gives_an_attempts_cause(name):
    assert {row["cause"] for row in recorded(name).rows("attempts") if row["state"] == "FAILED"} == {name}


@pytest.mark.parametrize(
    ("name", "outcomes"),
    [
        ("increase-granted", ["applied"]),
        ("decrease-is-immediate", ["applied"]),
        ("increase-token-expires", ["rolled-back"]),
        ("reserved-increase-cancelled", ["cancelled", "cancelled"]),
    ],
)
def test_resizes_get_their_outcomes(name, outcomes):
    assert [row["outcome"] for row in recorded(name).rows("resizes")] == outcomes


def test_of_equal_increases_the_sum_is_known_but_not_whose_they_are():
    folded = recorded("increase-order")
    assert [row["memory_mb"] for row in folded.rows("containers")].count(None) == 6
    assert cell(folded, "apps", APP, "allocated_mb") == 10240


def test_an_audit_log_alone_gives_sizes_and_does_not_pile_up():
    events = events_of(read_gzip(next(RECORDINGS.rglob("basic-*.log.gz"))))
    folded = Fold([event for event in events if event[1] in ("container.charged", "container.discharged")]).to()
    rows = folded.rows("containers")
    assert all(row["memory_mb"] and row["state"] is None for row in rows)
    assert len(folded.cluster.containers) < len(rows) / 2


@pytest.mark.parametrize("queue", ["root..a", "root" + ".a" * 500])
def test_a_damaged_queue_path_is_left_unknown(queue):
    folded = log(f"CapacityScheduler: Accepted application {APP} from user: ana, in queue: {queue}")
    assert (cell(folded, "apps", APP, "queue"), list(folded.by_id("queues"))) == (None, ["root"])


def test_a_submission_that_is_refused_after_its_priority_leaves_no_row():
    line = f"CapacityScheduler: Priority '3' is acceptable in queue : etl for application: {APP}"
    assert log(line).rows("apps") == []
    assert cell(log(line, SUBMITTED), "apps", APP, "priority") == 3
