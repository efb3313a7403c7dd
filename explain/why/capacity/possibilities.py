"""What the limits are made of, where a rotated log lacks it: the release, the least allocation and the calculator.

The RM prints all three only as it starts. Later lines' wording narrows the first, and containers' sizes the second.
"""

import re
from math import gcd

from msgspec.structs import replace

from clew.core.config.capacity.reading import CALCULATOR
from clew.core.scheduler.capacity.context import SchedulerContext, context_of
from clew.core.scheduler.capacity.current_limits import knows_least_allocation
from clew.core.scheduler.capacity.releases import LATEST, Release, Version, between, releases_of
from clew.events import facts, log_facts
from clew.explain.moment import Moment
from clew.explain.why import sources
from clew.replay.evidence import evidence

_FIRST, _LAST = (0,), LATEST.last
_SIGNS: tuple[tuple[str, Version, Version], ...] = (
    (r"\bAbstract(?:Leaf|Parent)Queue\b", (3, 4), _LAST),
    (r"\b(?:Leaf|Parent)Queue\b", _FIRST, (3, 3)),
    (r"#queue-nonrunnable-applications|activated in queue: root\.", (3, 2), _LAST),
    (r"activated in queue: (?!root\.)", _FIRST, (3, 2)),
    (r"State change from \w+ to \w+ on event = ", (2, 8), _LAST),
    (r"State change from \w+ to \w+ on event=", (2, 7), (2, 8)),
    (r"\sQUEUENAME=", (2, 9), _LAST),
    (r"LeafQueue\$User@", _FIRST, (2, 8)),
    (r"not starting application as amIfStarted", (2, 6, 5), (2, 7)),
)
_DEFAULT_STEP_MB = 1024
_SIZES_SAMPLED = 5000
_TELLING = facts.APP_ACTIVATED, facts.APP_ENQUEUED, facts.APP_STATE, log_facts.CONTAINER_CHARGED


def possible_contexts(moment: Moment) -> list[SchedulerContext]:
    """The likeliest first. A cause is certain only if it is the same in all of them."""
    return moment.once("contexts", lambda: _contexts(moment))


def _contexts(moment: Moment) -> list[SchedulerContext]:
    given, cluster = context_of(moment.cluster), moment.cluster
    least_mb, least_vcores = given.calculator.step[:2]
    steps = [least_mb] if knows_least_allocation(cluster) else _possible_steps(moment)
    has_calculator = moment.known.all_settings or CALCULATOR in cluster.settings or sources.has_settings_file(moment)
    contexts = []
    possible = [True] if len(given.whole) > 2 else [False, True]  # With custom resources, Hadoop starts with no other.
    for dominant in [given.config.dominant] if has_calculator else possible:
        for step_mb in steps:
            rm = replace(given.config.rm, minimum_allocation=(step_mb, least_vcores, *given.calculator.step[2:]))
            config = replace(given.config, rm=rm, dominant=dominant)
            contexts.append(given if config == given.config else SchedulerContext(config, given.shares, given.totals))
    return [context.under(release) for context in contexts for release in possible_releases(moment)]


def _possible_steps(moment: Moment) -> list[int]:
    """Every container is a multiple of the least allocation. The default if it fits, and the two extremes."""
    sizes = moment.reader.rows("SELECT memory_mb FROM main.containers WHERE memory_mb > 0 LIMIT ?", _SIZES_SAMPLED)
    largest = gcd(*(row["memory_mb"] for row in sizes)) or _DEFAULT_STEP_MB
    return list(dict.fromkeys([gcd(largest, _DEFAULT_STEP_MB), largest, 1]))


def possible_releases(moment: Moment) -> tuple[Release, ...]:
    """Newest first. Vendors mix wordings, so a sign that would leave no release is passed over."""
    return moment.once("releases", lambda: _narrowed(moment))


def _narrowed(moment: Moment) -> tuple[Release, ...]:
    releases = releases_of(moment.cluster)
    if len(releases) == 1:
        return releases
    latest = (moment.reader.latest(kind, to_step=moment.cluster.step) for kind in _TELLING)
    events = [*filter(None, latest), moment.latest(None, log_facts.ACTIVATION_REFUSED)]
    text = "\n".join(evidence(moment.reader, event)["text"] for event in events if event)
    for sign, first, last in _SIGNS:
        if re.search(sign, text):
            releases = tuple(one for one in releases if one in between(first, last)) or releases
    return releases
