"""The order of a Java hash map, which breaks some of Hadoop's ties."""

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
    *head, started, app, attempt, number = container.split("_")
    epoch = int(head[1][1:]) if len(head) > 1 else 0
    return 31 * _fold((epoch << 40) + int(number)) + _attempt_hash(int(started), int(app), int(attempt))


def _attempt_hash(started: int, app: int, number: int) -> int:
    app_hash = (6521 * 371237 + _fold(started)) * 371237 + app
    return (5501 * 347671 + app_hash) * 347671 + number


def _fold(long: int) -> int:
    return (long ^ long >> 32) & _INT
