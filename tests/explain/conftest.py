from functools import cache

import pytest
from incidents import STEMS

import clew


@pytest.fixture(scope="session")
def incident(tmp_path_factory):
    """Gives the store of an incident's log or run. Tests must leave it as it is."""
    folder = tmp_path_factory.mktemp("incidents")

    @cache
    def store_of(name, source="log"):
        store = clew.open(folder / f"{name}.{source}.db")
        if source == "log":
            store.import_logs(f"{STEMS[name]}.log.gz")
        else:
            store.run(f"{STEMS[name]}.jsonl.gz")
        return store

    return store_of
