"""What differs between two runs of one workload under the same settings: chance, and what the store does not show."""

from random import Random
from typing import NamedTuple

from clew.core.config.properties import CS
from clew.events.errors import ClewError
from clew.simulate.workload.heartbeats import Heartbeats
from clew.simulate.workload.model import Workload

USUAL_REPEATS = 20
"""One more run of the same kind lies within the range of so many about nine times in ten."""
FEWEST_REPEATS = 3
MOST_REPEATS = 1000
_CONTAINERS_IN_ALL = 40_000
"""A larger workload is repeated less often, and chance evens out more within it."""
_FAIR_SHARE = 0.4


class AMVariation(NamedTuple):
    phase: float  # Of its calls, as a share of their period.
    lateness: float  # Of an ask whose time is inferred: 0 is the earliest that the log allows, and 1 the latest.
    is_hungry: bool


class Variation(NamedTuple):
    """Seed 0 has the times on record. A seed gives each node and AM the same luck on both sides of a comparison."""

    seed: int = 0
    is_hungry: bool = False

    def of_nodes(self, heartbeats: dict[str, Heartbeats]) -> dict[str, Heartbeats]:
        if not self.seed:
            return heartbeats
        return {node: times.shifted(Random(f"{self.seed} {node}").random()) for node, times in heartbeats.items()}

    def of_settings(self, workload: Workload) -> dict[str, str]:
        """Where nothing shows a leaf's ordering policy it is the default, except in some of the repeats."""
        fair = [path for path in workload.unknown_orderings if Random(f"{self.seed} {path}").random() < _FAIR_SHARE]
        return {f"{CS}{path}.ordering-policy": "fair" for path in fair} if self.seed else {}

    def of_am(self, app: str) -> AMVariation:
        if not self.seed:
            return AMVariation(0, 0, self.is_hungry)
        chance = Random(f"{self.seed} {app}")
        return AMVariation(chance.random(), chance.choice([0, chance.random()]), self.is_hungry)


def variations_of(workload: Workload, repeats: int | None = None) -> list[Variation]:
    """The first has the times on record. Where some may be hungry, they are so in the second, and in every other."""
    if repeats is None:
        repeats = max(FEWEST_REPEATS, min(USUAL_REPEATS, _CONTAINERS_IN_ALL // workload.containers()))
    if not 1 <= repeats <= MOST_REPEATS:
        raise ClewError(f"--repeats {repeats}: give a number from 1 to {MOST_REPEATS:,}")
    if not workload.hungry_jobs():
        return [Variation(seed) for seed in range(repeats)]
    later = (Variation(seed, seed % 2 == 0) for seed in range(1, repeats))
    return [Variation(), Variation(0, True), *later][:repeats]
