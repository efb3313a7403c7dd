"""How Hadoop spells sizes, floats, lists and errors in JSON."""

from collections.abc import Callable, Iterable

from clew.core.config.arithmetic import Size, f32
from clew.events.shapes import Data

_WEBAPP = "org.apache.hadoop.yarn.webapp"


class RemoteError(Exception):
    status, java_class = 400, f"{_WEBAPP}.BadRequestException"

    def body(self) -> Data:
        name = self.java_class.rpartition(".")[2]
        return {"RemoteException": {"exception": name, "message": str(self), "javaClassName": self.java_class}}


class NotFoundError(RemoteError):
    status, java_class = 404, f"{_WEBAPP}.NotFoundException"


class IllegalArgumentError(RemoteError):
    java_class = "java.lang.IllegalArgumentException"


def known(**fields: object) -> Data:
    return {name: value for name, value in fields.items() if value is not None}


def listed(name: str, items: list[Data]) -> Data:
    return {name: items} if items else {}


def resource(size: Size | None) -> Data | None:
    if size is None:
        return None
    parts = [("memory-mb", "Mi", size[0]), ("vcores", "", size[1])]
    details = [{"name": name, "resourceType": "COUNTABLE", "units": unit, "value": n} for name, unit, n in parts]
    return {"memory": size[0], "vCores": size[1], "resourceInformations": {"resourceInformation": details}}


def sized(memory_name: str, vcores_name: str, size: Size | None) -> Data:
    return {memory_name: size[0], vcores_name: size[1]} if size else {}


def java_float(value: float) -> float:
    """The shortest decimal that reads back as the same 32-bit float."""
    value = f32(value)
    return next(short for digits in range(1, 10) if f32(short := float(f"{value:.{digits}g}")) == value)


def percent(fraction: float) -> float:
    return java_float(fraction * 100)


def map_order(keys: Iterable[str], hash_code: Callable[[str], int], buckets: int = 16) -> list[str]:
    """The order of a Java ConcurrentHashMap that was given these keys, which decides what `limit` keeps."""
    table: list[list[tuple[int, str]]] = [[] for _ in range(buckets)]
    for count, key in enumerate(keys, 1):
        code = hash_code(key) & 0xFFFFFFFF
        code ^= code >> 16
        table[code % len(table)].append((code, key))
        if count >= len(table) - len(table) // 4:
            table = [_half(chain, len(table), upper) for upper in (False, True) for chain in table]
    return [key for chain in table for _, key in chain]


def _half(chain: list[tuple[int, str]], bit: int, upper: bool) -> list[tuple[int, str]]:
    """When the table doubles, the entries at a chain's end that go the same way keep their order; the rest reverse."""
    tail = len(chain)
    while tail and chain[tail - 1][0] & bit == chain[-1][0] & bit:
        tail -= 1
    return [entry for entry in [*reversed(chain[:tail]), *chain[tail:]] if bool(entry[0] & bit) == upper]
