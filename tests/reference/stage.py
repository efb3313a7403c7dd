"""What the actors of a random workload share: the agenda, the dice and the ResourceManager."""

import heapq
import itertools
import random
from collections.abc import Iterator

from recording import Recorder

USERS = ["ana", "bo", "chi", "hive"]

Actor = Iterator[float]
"""Acts, then yields how many seconds it sleeps."""


class Stage:
    """A seed names a workload for good, so the order in which actors throw the dice must not change."""

    def __init__(self, rm: Recorder, features: set[str], seed: int) -> None:
        self.rm, self.has, self.random = rm, features.__contains__, random.Random(seed)
        self.now = 0.0
        self.agenda: list[tuple[float, int, Actor]] = []
        self.order = itertools.count()
        self.racks = {f"dn{n}.example.com:8041": f"/rack{n % 3}" for n in range(1, self.random.randint(5, 9))}
        self.launching = {node: [] for node in self.racks}
        self.growing = {node: [] for node in self.racks}
        self.running: dict[str, dict[str, tuple[float, int]]] = {node: {} for node in self.racks}
        self.leaves = ["default"]
        self.apps: dict[str, str] = {}
        self.conf: dict = {}
        self.users = USERS
        self.allocations = None

    def play(self, seconds: float) -> None:
        while self.agenda and self.now < seconds:
            due, _, actor = heapq.heappop(self.agenda)
            self.now = max(self.now, due)
            if (delay := next(actor, None)) is not None:
                self.spawn(actor, delay)

    def spawn(self, actor: Actor, delay: float) -> None:
        heapq.heappush(self.agenda, (self.now + delay, next(self.order), actor))

    def send(self, op: str, **fields: object) -> dict:
        self.now = max(self.now, self.rm.at + 0.002)
        return self.rm.send(op, at=self.now, **{key: value for key, value in fields.items() if value not in ([], None)})

    def chance(self, probability: float, feature: str | None = None) -> bool:
        return (feature is None or self.has(feature)) and self.random.random() < probability

    def state(self, table: str, key: str) -> str | None:
        return self.rm.state[table].get(key, {}).get("state")
