"""A report on one queue, or on one user."""

from typing import NamedTuple

from clew.events.errors import ClewError
from clew.explain.wording import listing
from clew.store.reader import Reader


class Scope(NamedTuple):
    queue: str | None = None
    user: str | None = None

    def __bool__(self) -> bool:
        return self.queue is not None or self.user is not None

    def __str__(self) -> str:
        return " in ".join(filter(None, [self.user and f"user {self.user}", self.queue]))


EVERYONE = Scope()


def read_scope(reader: Reader, queue: str | None, user: str | None) -> Scope:
    """A name that the log lacks is refused, since "No findings" would be a false comfort."""
    if user is not None:
        users = [
            row["user"] for row in reader.rows("SELECT DISTINCT user FROM main.apps WHERE user NOT NULL ORDER BY 1")
        ]
        user = _one_of("user", user, [name for name in users if name == user.strip()], users)
    if queue is not None:
        paths = [row["id"] for row in reader.rows("SELECT id FROM main.queues ORDER BY id")]
        name = queue.strip()
        queue = _one_of(
            "queue", queue, [name] if name in paths else [one for one in paths if one.endswith(f".{name}")], paths
        )
    return Scope(queue, user)


def _one_of(kind: str, name: str, fitting: list[str], known: list[str]) -> str:
    if len(fitting) > 1:
        raise ClewError(f"the {kind} {name!r} could be {', '.join(fitting)}")
    if not fitting:
        from difflib import get_close_matches

        nearest = [*get_close_matches(name[:200], known), *known]
        raise ClewError(f"the log has no {kind} {name!r}" + f"; it has {listing(nearest, 5)}" * bool(known))
    return fitting[0]
