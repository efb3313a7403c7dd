"""What is known follows from the events, and the tables follow what is known."""

from deciding import Driver
from folding import Fold
from stores import APP, START_MS

from clew.core.fold.effects import Steps
from clew.core.inference.checkpoints import restate
from clew.core.state.cluster import Cluster
from clew.core.state.known import Known
from clew.core.state.ledger import add_pending

OTHER_APP = "application_1772442000000_0002"
RM_STARTED = ("rm.started", None, {})
PLACED = [("app.placed", app, {"queue": "root.etl", "user": "ana"}) for app in (APP, OTHER_APP)]


def folded(*events):
    return Fold([(START_MS, *event) for event in events]).to()


def test_a_rotated_log_knows_no_whole_list():
    assert folded(*PLACED).cluster.known == Known()


def test_from_a_start_in_the_log_the_lists_are_whole_and_a_checkpoint_says_so():
    cluster = folded(RM_STARTED, *PLACED).cluster
    assert cluster.known == Known(all_nodes=True, all_apps=True)
    assert folded(*restate(cluster)).cluster.known == cluster.known


def test_a_run_knows_everything_from_its_first_command():
    driver = Driver()
    assert not driver.cluster.known.asks(APP)
    driver.send("start")
    assert driver.cluster.known.asks(APP)
    assert Fold(driver.events).to().cluster.known == Known.everything()


def test_asks_can_be_known_for_one_application_until_a_restart():
    fold = folded(RM_STARTED, *PLACED)
    fold.cluster.known.apps_with_asks[APP] = None
    add_pending(fold.cluster, APP, "", (4096, 2), 1)
    assert [row["pending_mb"] for row in fold.rows("apps")] == [4096, None]
    assert [row["pending_mb"] for row in fold.rows("queues")] == [None, None]
    fold.events.append((START_MS, *RM_STARTED))
    assert [row["pending_mb"] for row in fold.to().rows("apps")] == [None, None]


def test_a_limit_that_the_rm_stated_is_shown_until_a_restart():
    fold = folded(RM_STARTED, *PLACED, ("app.enqueued", APP, {}))
    queue = fold.cluster.queues["root.etl"]
    queue.stated_am_limit = {"": (2048, 1), "gpu": (1024, 1)}
    queue.users["ana"].stated_limit = {"": (8192, 4)}
    assert fold.by_id("queues")["root.etl"]["am_limit_mb"] == 3072
    assert [row["limit_mb"] for row in fold.rows("queue_users")] == [8192]
    fold.events.append((START_MS, *RM_STARTED))
    assert fold.to().by_id("queues")["root.etl"]["am_limit_mb"] is None


def test_steps_run_around_the_shared_effect_or_in_its_place():
    base, own, ran = Steps(), Steps(), []
    for name, register in {
        "after": own.on("a"),
        "shared": base.on("a"),
        "before": own.before("a"),
        "replaced": base.on("b"),
        "instead": own.instead("b"),
    }.items():
        register(lambda *_, name=name: ran.append(name))
    for kind in "ab":
        own.around(base)[kind](Cluster(), None, {})
    assert ran == ["before", "shared", "after", "instead"]
