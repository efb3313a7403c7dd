import pytest
from journeys import make_store, revived_store


@pytest.fixture(scope="session")
def recorded(tmp_path_factory):
    """Each store is made once, and must not be written to."""
    folder = tmp_path_factory.mktemp("travel")
    return lambda name, form="log": revived_store(folder) if name == "revived" else make_store(folder, name, form)
