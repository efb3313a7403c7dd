"""Searches of the log give what a look at every event gives, also where replay order is not the order of appending."""

import pytest

from clew.replay.opening import reading
from clew.replay.writing.recorder import recording
from clew.store import search
from clew.store.log import encode
from clew.store.search import Having


def change(ms, node, new):
    return ms, 0, "node.state", node, {"old": "RUNNING", "new": new}, None, None


@pytest.fixture(params=[0, 100], ids=["by subject", "run by run"])
def reader(request, tmp_path, monkeypatch):
    """In replay order the events are 4, 5, 1 and 3."""
    monkeypatch.setattr(search, "_FEW_RUNS", request.param)
    with recording(tmp_path / "s.db", "import") as recorder:
        recorder.append(encode([change(30, "a:1", "LOST"), change(40, "a:1", "LOST"), change(50, "b:1", "UNHEALTHY")]))
        recorder.append(encode([change(10, "a:1", "UNHEALTHY"), change(20, "b:1", "LOST")]), after=0)
        recorder.withdraw([2])
    with reading(tmp_path / "s.db") as reader:
        yield reader


@pytest.mark.parametrize(
    ("types", "bounds", "expected"),
    [
        ([], {}, [4, 5, 1, 3]),
        (["app.state"], {}, []),
        (["node.state"], {"about": "a:1"}, [4, 1]),
        ([], {"about": "a:1", "to_step": 2}, [4]),
        ([], {"about": ["a:1", "b:1"], "after_step": 1, "to_step": 3}, [5, 1]),
        ([], {"about": []}, []),
        ([], {"about": ""}, []),
        ([], {"about": "b:1", "naming": "LOST"}, [5]),
        ([], {"about": "b:1", "after_seq": 3}, [5]),
        ([], {"from_ms": 20, "to_ms": 30}, [5, 1]),
        (["app.state", Having("node.state", "new", ["LOST"])], {}, [5, 1]),
        ([Having("node.state", "new", ["RUNNING"])], {}, []),
    ],
)
def test_find_and_latest(reader, types, bounds, expected):
    assert [event.seq for event in reader.find(*types, **bounds)] == expected
    assert [event.seq for event in reader.find(*types, limit=1, **bounds)] == expected[:1]
    assert reader.latest(*types, **bounds) == (reader.event(expected[-1]) if expected else None)


def test_the_step_at_a_time(reader):
    assert [reader.step_at(ms=ms) for ms in (9, 10, 29, 45, 50, 99)] == [0, 1, 2, 3, 4, 4]
    assert reader.step_at(2, 45) == 2
