"""What only the FairScheduler and the FifoScheduler say."""

from clew.events import facts, fair_facts, log_facts
from clew.ingest.parser.rules import APP, CONTAINER, NAME, SIZE, Drafts, Rules, one

RULES = Rules()

_APP = "application_1772442000000_0001"
_CONTAINER = "container_1772442000000_0001_01_000002"


@RULES.on(
    "FairScheduler FifoScheduler",
    rf"Accepted application {APP} from user: {NAME}, (?:in queue: {NAME}, )?currently"
    r"(?: num of applications: (\d{1,9}))?",
    f"Accepted application {_APP} from user: ana, in queue: root.etl, currently num of applications: 1",
)
def _accepted(app: str, user: str, queue: str | None, apps: str | None) -> Drafts:
    """Only the FairScheduler names a queue. Before 2.9 that is the one asked for, which a rule may overrule."""
    if queue is None:
        return one(facts.APP_SUBMITTED, app, {"user": user})
    named = one(fair_facts.APP_QUEUE_NAMED, app, {"queue": queue, "apps": int(apps)} if apps else {"queue": queue})
    if queue.startswith("root."):
        return one(facts.APP_PLACED, app, {"queue": queue, "user": user}) + named
    return one(facts.APP_SUBMITTED, app, {"user": user}) + named


RULES.plain(
    fair_facts.ALLOCATIONS_LOADED,
    "AllocationFileLoaderService",
    "Loading allocation file ",
    "Loading allocation file file:/etc/hadoop/conf/fair-scheduler.xml",
)


@RULES.on(
    "FairScheduler",
    rf"Should preempt <[^>]{{1,999}}> res for queue {NAME}: resDueToMinShare = {SIZE}, resDueToFairShare = {SIZE}",
    "Should preempt <memory:2048, vCores:0> res for queue root.etl: resDueToMinShare = <memory:0, vCores:0>, "
    "resDueToFairShare = <memory:2048, vCores:0>",
)
def _starved(queue: str, min_share_mb: str, _vcores: str, fair_share_mb: str, _more_vcores: str) -> Drafts:
    lacks: fair_facts.Starvation = {
        "min_share_mb": max(0, int(min_share_mb)),
        "fair_share_mb": max(0, int(fair_share_mb)),
    }
    return one(fair_facts.QUEUE_STARVED, queue, lacks)


@RULES.on(
    "FairScheduler",
    rf"Preempting container \(prio=[^<]{{1,40}}res={SIZE}\) from queue {NAME}",
    "Preempting container (prio=20res=<memory:2048, vCores:1>) from queue root.adhoc",
)
def _chosen_unnamed(memory_mb: str, _vcores: str, queue: str) -> Drafts:
    return one(fair_facts.PREEMPTION_PLANNED, None, {"queue": queue, "memory_mb": max(0, int(memory_mb))})


@RULES.on(
    "FSPreemptionThread",
    rf"Preempting container {CONTAINER} from queue: {NAME}",
    f"Preempting container {_CONTAINER} from queue: root.adhoc",
)
def _chosen(container: str, queue: str) -> Drafts:
    return one(fair_facts.PREEMPTION_PLANNED, container, {"queue": queue})


@RULES.on(
    "FSPreemptionThread FairScheduler",
    rf"Killing container ?(?:{CONTAINER}|Container: \[ContainerId: {CONTAINER})",
    f"Killing container {_CONTAINER}",
)
def _preempted(bare: str | None, in_full: str | None) -> Drafts:
    return one(log_facts.CONTAINER_PREEMPTED, bare or in_full, {})
