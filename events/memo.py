"""A cache for what is asked once for each event or word. Its `__getitem__` takes half the time of an `lru_cache`."""

from collections.abc import Callable
from typing import TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


class Memo(dict[Key, Value]):
    """When it is full it starts again."""

    def __init__(self, work: Callable[[Key], Value], most: int = 200_000) -> None:
        self._work, self._most = work, most

    def __missing__(self, key: Key) -> Value:
        if len(self) >= self._most:
            self.clear()
        value = self[key] = self._work(key)
        return value
