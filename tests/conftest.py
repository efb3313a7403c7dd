import signal
from collections import Counter

import pytest

SAMPLED_EVERY = 5  # Prime, so that a sample does not keep to one value of a second parameter.

# A shell's background job inherits an ignored SIGINT, and would pass it on to every command that a test interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A sweep makes one check on many inputs. `make test` runs a sample of them, and `-m slow` the rest."""
    seen = Counter()
    for item in items:
        if item.get_closest_marker("sweep"):
            if seen[item.function] % SAMPLED_EVERY:
                item.add_marker("slow")
            seen[item.function] += 1
