"""Which release's rules may hold. A rotated log has no banner, but the wording of its lines narrows the release."""

import re

from clew.core.scheduler.capacity.releases import LATEST, Release, Version, between, releases_of
from clew.events import facts, log_facts
from clew.explain.moment import Moment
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
_TELLING = facts.APP_ACTIVATED, facts.APP_ENQUEUED, facts.APP_STATE, log_facts.CONTAINER_CHARGED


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
