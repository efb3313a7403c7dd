"""Hadoop lists things in the order of its hash tables, which decides, for one, what `limit` keeps."""

from collections.abc import Callable, Iterable, Iterator


class JavaMap:
    """The keys of a ConcurrentHashMap. Its table never shrinks, so their order depends on its past."""

    def __init__(self, hash_code: Callable[[str], int], buckets: int = 16) -> None:
        self._hash_code = hash_code
        self._table: list[list[str]] = [[] for _ in range(buckets)]
        self._codes: dict[str, int] = {}

    def __iter__(self) -> Iterator[str]:
        return iter([key for chain in self._table for key in chain])

    def put(self, key: str) -> None:
        if key not in self._codes:
            code = self._hash_code(key) & 0xFFFFFFFF
            self._codes[key] = code ^ code >> 16
            self._chain(key).append(key)
            self._grow_past(len(self._codes))

    def put_all(self, keys: list[str]) -> None:
        """Java makes room for a batch by its size alone, and generously."""
        self._grow_past((1 << (len(keys) * 3 // 2).bit_length()) - 1)
        for key in keys:
            self.put(key)

    def remove(self, key: str) -> None:
        if key in self._codes:
            self._chain(key).remove(key)
            del self._codes[key]

    def _chain(self, key: str) -> list[str]:
        return self._table[self._codes[key] % len(self._table)]

    def _grow_past(self, count: int) -> None:
        while count >= len(self._table) - len(self._table) // 4:
            self._table = [self._half(chain, upper) for upper in (False, True) for chain in self._table]

    def _half(self, chain: list[str], upper: bool) -> list[str]:
        """As the table doubles, the keys at a chain's end that go the same way keep their order; the rest reverse."""
        goes_up = {key: bool(self._codes[key] & len(self._table)) for key in chain}
        tail = len(chain)
        while tail and goes_up[chain[tail - 1]] == goes_up[chain[-1]]:
            tail -= 1
        return [key for key in [*reversed(chain[:tail]), *chain[tail:]] if goes_up[key] == upper]


def map_order(keys: Iterable[str], hash_code: Callable[[str], int]) -> list[str]:
    """Of a new map that was given these keys one by one."""
    table = JavaMap(hash_code)
    for key in keys:
        table.put(key)
    return list(table)
