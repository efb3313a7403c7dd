"""The RM's last word as a fact, so that a checkpoint can be followed by polls that hold only what changed."""

from collections.abc import Iterator
from contextlib import suppress

import msgspec

from clew.core.fold.effects import observed
from clew.core.state.cluster import Cluster
from clew.core.state.entities import Usage
from clew.core.state.ledger import set_untracked
from clew.core.state.polls import Polls
from clew.events import observations
from clew.events.shapes import Draft, draft


class PollNotes(msgspec.Struct):
    polls: Polls
    untracked: dict[str, Usage]


def restate_polls(cluster: Cluster) -> Iterator[Draft]:
    """It follows what `restate` gives."""
    if cluster.known.polls:
        polls = cluster.polls
        notes = PollNotes(
            msgspec.structs.replace(polls, last_step=polls.last_step - cluster.step),
            {key: app.untracked for key, app in cluster.apps.items() if app.untracked},
        )
        yield draft(observations.POLLS_RESTATED, None, {"notes": msgspec.to_builtins(notes)})


@observed.on(observations.POLLS_RESTATED)
def take_notes(cluster: Cluster, subject: None, data: observations.PollsRestated) -> None:
    with suppress(msgspec.ValidationError):  # Then the next whole poll tells it all again.
        notes = msgspec.convert(data["notes"], PollNotes)
        cluster.polls = notes.polls
        cluster.polls.last_step, cluster.polls.silence = cluster.step + min(notes.polls.last_step, 0), (0, 0)
        for key, usage in notes.untracked.items():
            set_untracked(cluster, cluster.app(key), usage)
        cluster.forget_shares()
