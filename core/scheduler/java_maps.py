"""The orders of Java's maps, which break some of Hadoop's ties."""

from collections.abc import Callable, Collection

_INT = 0xFFFFFFFF


def hash_order(keys: Collection[str], hash_code: Callable[[str], int], peak: int = 0) -> list[str]:
    """The order in which a Java map yields `keys`, given in order of insertion. Its table never shrinks from `peak`."""
    buckets = 16
    while max(len(keys), peak) > buckets * 3 // 4:
        buckets *= 2

    def bucket(key: str) -> int:
        code = hash_code(key) & _INT
        return (code ^ code >> 16) % buckets

    return sorted(keys, key=bucket)


def text_hash(text: str) -> int:
    """Java's hash code of a string."""
    code = 0
    for unit in memoryview(text.encode("utf-16", "surrogatepass")).cast("H")[1:]:
        code = (31 * code + unit) & _INT
    return code


def node_hash(node: str) -> int:
    """Hadoop's hash code of `host:port`."""
    host, _, port = node.rpartition(":")
    return (8501 * 493217 + text_hash(host)) * 493217 + int(port)


def attempt_hash(attempt: str) -> int:
    """Hadoop's hash code of an attempt id."""
    _, started, app, number = attempt.split("_")
    return _attempt_hash(int(started), int(app), int(number))


def container_hash(container: str) -> int:
    """Hadoop's hash code of a container id."""
    started, app, attempt, number = _numbers(container)
    return 31 * _fold(number) + _attempt_hash(started, app, attempt)


def container_order(containers: Collection[str]) -> list[str]:
    """The order of a sorted map, by application, attempt and number."""
    return sorted(containers, key=_numbers)


def epoch_of(container: str) -> int:
    second = container.split("_", 2)[1]
    return int(second[1:]) if second.startswith("e") else 0


def _numbers(container: str) -> tuple[int, int, int, int]:
    started, app, attempt, number = map(int, container.split("_")[-4:])
    return started, app, attempt, (epoch_of(container) << 40) + number


def _attempt_hash(started: int, app: int, number: int) -> int:
    app_hash = (6521 * 371237 + _fold(started)) * 371237 + app
    return (5501 * 347671 + app_hash) * 347671 + number


def _fold(long: int) -> int:
    return (long ^ long >> 32) & _INT


def age(app_id: str) -> tuple[int, int]:
    _, started, number = app_id.split("_")
    return int(started), int(number)
