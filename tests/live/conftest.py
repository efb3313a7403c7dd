import pytest
from captured_rm import serving_rm

import clew
from clew.ingest.following import daylight_saving
from clew.ingest.live import recording


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The stand-in's clock moves only with its rounds, so nothing is gained by waiting."""
    for name in ("CLEW_PASSWORD", "HADOOP_CONF_DIR", "YARN_CONF_DIR"):
        monkeypatch.delenv(name, raising=False)
    asked = []
    monkeypatch.setattr(recording, "sleep", asked.append)
    return asked


@pytest.fixture(autouse=True)
def long_after(monkeypatch):
    """On the captures' own day, a followed line could by chance be a whole offset behind the clock."""
    monkeypatch.setattr(daylight_saving, "time", lambda: 2_000_000_000)


@pytest.fixture
def rm():
    with serving_rm() as served:
        yield served


@pytest.fixture
def store(tmp_path):
    return clew.open(tmp_path / "a.db")
