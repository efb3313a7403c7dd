"""What an event can be about."""

from typing import Any, NamedTuple

from clew.events.fields import AppId, AttemptId, ContainerId, Name


class Subject(NamedTuple):
    """A kind of subject: how the catalogue words it, and the type that it must have."""

    words: str
    type: Any

    def optional(self) -> "Subject":
        return self._replace(type=self.type | None)

    def worded(self, words: str) -> "Subject":
        return self._replace(words=words)


NO_SUBJECT = Subject("No subject", None)
APP = Subject("An application", AppId)
ATTEMPT = Subject("An attempt", AttemptId)
CONTAINER = Subject("A container", ContainerId)
NODE = Subject("A node", Name)
HOST = Subject("A host", Name)
QUEUE = Subject("A queue's name or path", Name)
QUEUE_PATH = Subject("A queue's path", Name)
PARTITION = Subject("A partition's name", str)
