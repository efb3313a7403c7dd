"""Valid events of any type, made from the definitions alone, about so few things that they keep meeting."""

from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NotRequired, Required, Union, get_args, get_origin

from typing_extensions import is_typeddict

from clew.events import commands, fields
from clew.events.catalogue import CATALOGUE

APPS = ["application_1772442000000_0001", "application_1772442000000_0002"]
ATTEMPTS = [f"appattempt_1772442000000_{numbers}" for numbers in ("0001_000001", "0001_000002", "0002_000001")]
CONTAINERS = [
    f"container_1772442000000_{numbers}"
    for numbers in ("0001_01_000001", "0001_01_000002", "0001_01_000003", "0001_02_000001", "0002_01_000001")
]
NODES = ["h1:8041", "h2:8041"]
QUEUES = ["root", "root.default", "root.a", "root.a.b", "default", "b"]
START_MS = 1_772_442_000_000

_SIZES = [0, 1, 2, 1024, 1024, 2048, 8192, -1]
_BY_TYPE = [
    (fields.AppId, APPS),
    (fields.AttemptId, ATTEMPTS),
    (fields.ContainerId, CONTAINERS),
    (commands.ContainerName, [*CONTAINERS, "one/1", "one/2", "two/1"]),
    (commands.NodeId, NODES),
    (fields.Count, [*_SIZES, 2**31 - 1]),
    (fields.Long, [*_SIZES, START_MS, 2**63 - 1, -(2**63)]),
    (fields.EpochMs, [0, START_MS, START_MS + 5000, 253_402_300_799_999]),
    (int, _SIZES),
    (bool, [False, True]),
    (Any, [None, 1, "text", [], {}]),
    (None, [None]),
    (NoneType, [None]),
]
# A text is usually of the sort that its field's name suggests, and now and then of any other.
_BY_WORD = {
    "node": [*NODES, "h1"],
    "host": ["h1", "h2"],
    "queue": QUEUES,
    "parent": QUEUES,
    "partition": ["", "gpu"],
    "user": ["ana", "bo"],
    "app": ["one", "two"],
    "stands_in_for": ["", *CONTAINERS],
}
_ANY_TEXT = ["", ".", "*", "50", "é \n", "capacity", APPS[0], ATTEMPTS[0], CONTAINERS[0], *NODES, *QUEUES]


def random_event(rng, name):
    definition = CATALOGUE[name]
    return name, _value(rng, definition.subject, name.partition(".")[0]), _value(rng, definition.data, name)


def _value(rng, shape, word):
    for known, values in _BY_TYPE:
        if shape is known:
            return rng.choice(values)
    if shape in (str, fields.Name):
        text = rng.choice(_BY_WORD.get(word, _ANY_TEXT) if rng.random() < 0.9 else _ANY_TEXT)
        return text if shape is str else text or "x"
    if is_typeddict(shape):
        share = rng.choice([0.2, 0.6, 1])
        given = [key for key in shape.__annotations__ if key in shape.__required_keys__ or rng.random() < share]
        return {key: _value(rng, shape.__annotations__[key], key) for key in given}
    origin, parts = get_origin(shape), get_args(shape)
    if shape == fields.SizeList:
        return _value(rng, parts[1].stricter, word)
    if origin in (Annotated, Required, NotRequired):
        return _value(rng, parts[0], word)
    if origin in (Union, UnionType):
        return _value(rng, rng.choice(parts), word)
    if origin is Literal:
        return rng.choice(parts)
    if origin is tuple:
        return [_value(rng, part, word) for part in parts]
    if origin is list:
        return [_value(rng, parts[0], word) for _ in range(rng.randrange(3))]
    if origin is dict:
        return {_value(rng, parts[0], word): _value(rng, parts[1], word) for _ in range(rng.randrange(3))}
    raise TypeError(f"no values are known for {shape}")
