import gzip
from functools import cache
from pathlib import Path

import pytest
from folding import imported, part
from stores import RECORDINGS, cli

import clew

DEMO = gzip.decompress((Path(__file__).parents[2] / "api" / "demo.log.gz").read_bytes()).decode()


@pytest.fixture(scope="session")
def recorded(tmp_path_factory):
    """The store of a workload's log, or of a run of its commands."""

    @cache
    def store(name, how="import"):
        path, suffix = tmp_path_factory.mktemp("usage") / "a.db", {"import": "log", "run": "jsonl"}[how]
        assert cli(how, path, RECORDINGS / f"workloads/{name[:-2]}/{name}.{suffix}.gz").exit_code == 0
        return clew.open(path)

    return store


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The store of the demo's log, or of some shares of it."""

    @cache
    def store(*shares):
        texts = [part(DEMO, *share) for share in shares] or [DEMO]
        return clew.open(imported(tmp_path_factory.mktemp("demo"), *texts))

    return store
