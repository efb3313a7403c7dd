import subprocess
import sys
from typing import get_args

import pytest

from clew.core import lifecycles
from clew.events import facts, states
from clew.events.catalogue import validate
from clew.events.definition import fact
from clew.events.errors import ClewError
from clew.events.fields import NoFields

APP = "application_1772442000000_0001"
CONTAINER = "container_e03_1772442000000_0001_01_000002"
SIZE = {"memory_mb": 1024, "vcores": 1}
USAGE = {"used_mb": 1024, "used_vcores": 1, "node_mb": 8192, "node_vcores": 8}


@pytest.mark.parametrize(
    ("name", "subject", "data", "blamed"),
    [
        ("container.reported", CONTAINER, {}, "memory_mb: Field required"),
        ("container.assigned", CONTAINER, SIZE | USAGE, "node: Field required"),
        ("container.reported", CONTAINER, SIZE | {"memory_mb": "1024"}, "memory_mb: .* valid integer"),
        ("container.reported", CONTAINER, SIZE | {"memory_mb": 1024.0}, "memory_mb: .* valid integer"),
        ("container.reported", CONTAINER, SIZE | {"vcores": True}, "vcores: .* valid integer"),
        ("container.reported", CONTAINER, SIZE | {"vcores": 2**31}, "vcores: .* less than"),
        ("container.reported", CONTAINER, SIZE | {"disks": 1}, "disks: Extra"),
        ("container.state", CONTAINER, {"old": "NEW", "new": "BANANA"}, "new: "),
        ("container.state", CONTAINER, {"old": "NEW", "new": "UNHEALTHY"}, "new: "),
        ("app.state", APP, {"old": "NEW", "new": "KILLED", "trigger": "PEEL"}, "trigger: "),
        ("app.submitted", APP, {"user": None}, "user: "),
        ("am.allocate", APP, {"app": "one", "ask": [{"count": "1"}]}, r"ask\.0\.count: "),
        ("queue.restated", "root", {"leaf": True, "books_known": True, "unseen": ["1", 1]}, r"unseen\..*0: "),
        ("container.freed", APP, {}, "subject: "),
        ("container.freed", None, {}, "subject: "),
        ("container.freed", f"{CONTAINER}\n", {}, "subject: "),
        ("rm.active", APP, {}, "subject: "),
        ("node.added", "", {}, "subject: "),
    ],
)
def test_an_invalid_event_is_refused_by_its_field(name, subject, data, blamed):
    with pytest.raises(ClewError, match=f"{name} event is invalid: {blamed}"):
        validate([(name, subject, data)])


def test_an_unknown_type_is_refused():
    with pytest.raises(ClewError, match=r"no event of type container\.peeled"):
        validate([("container.peeled", CONTAINER, {})])


def test_a_stored_name_is_defined_once():
    with pytest.raises(TypeError, match=r"named container\.state"):
        fact(facts.CONTAINER_STATE, None, NoFields)


@pytest.mark.parametrize(
    ("lifecycle", "names", "triggers"),
    [
        (lifecycles.CONTAINER, states.ContainerStateName, states.ContainerTrigger),
        (lifecycles.ATTEMPT, states.AttemptStateName, states.AttemptTrigger),
        (lifecycles.APP, states.AppStateName, states.AppTrigger),
        (lifecycles.NODE, states.NodeStateName, states.NodeTrigger),
    ],
)
def test_events_and_lifecycles_have_the_same_words(lifecycle, names, triggers):
    assert set(get_args(names)) == {*lifecycle.states, *lifecycle.stated}
    assert set(get_args(triggers)) == set(lifecycle.triggers)


def test_the_catalogue_loads_without_pydantic():
    program = "import sys, clew.events.catalogue; print('pydantic' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "False"
