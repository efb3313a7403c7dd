import pytest
from stores import APP, busy_cluster, container, record

import clew
from clew.replay.names import identify
from clew.replay.opening import reading


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    path = tmp_path_factory.mktemp("names") / "a.db"
    nodes = [(50, "node.added", node, {}) for node in ("dn2.example.com:1", "dn2.example.com:2", "dn3.example.com:1")]
    queues = [(50, "queue.added", queue, {}) for queue in ("root.a.day", "root.b.day")]
    record(path, [*busy_cluster(), *nodes, *queues])
    with reading(path) as opened:
        yield opened


@pytest.mark.parametrize(
    ("text", "kind", "key"),
    [
        *((text, "app", APP) for text in (APP, f"{APP}.", "job_1772442000000_1", "1772442000000_0001", "1", "load")),
        ("appattempt_1772442000000_0001_01", "attempt", "appattempt_1772442000000_0001_000001"),
        *((text, "container", container(7)) for text in ("container_e17_1772442000000_0001_01_7", "load/7", "1/7")),
        *((text, "node", "dn3.example.com:1") for text in ("dn3", "DN3.example.com", "dn3:1")),
        ("dn2", "host", "dn2.example.com"),
        ("etl", "queue", "root.etl"),
        ("a.day", "queue", "root.a.day"),
    ],
)
def test_spellings(reader, text, kind, key):
    assert identify(reader, text) == (kind, key)


@pytest.mark.parametrize(
    ("text", "words"),
    [("day", "could be root.a.day, root.b.day"), (container(41), f"nearest are .*{container(40)}"), ("laod", "load")],
)
def test_ambiguous_and_unknown(reader, text, words):
    with pytest.raises(clew.ClewError, match=words):
        identify(reader, text)
