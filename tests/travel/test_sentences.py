"""`history` has a sentence for every type of event."""

import random
import re
from typing import get_type_hints

import pytest
from random_events import random_event

from clew.events.catalogue import CATALOGUE
from clew.events.shapes import Event
from clew.replay.histories.sentence_forms import FORMS
from clew.replay.histories.sentences import as_sentence


def sentence(kind, /, **data):
    return as_sentence(Event(1, 0, kind, None, data, None))


def test_every_type_has_a_form_that_names_only_its_fields():
    assert FORMS.keys() == CATALOGUE.keys()
    for kind, form in FORMS.items():
        assert set(re.findall(r"\{(\w+)", form)) <= {"size", *get_type_hints(CATALOGUE[kind].data)}, kind


def test_any_valid_event_can_be_said():
    rng = random.Random(1)
    for kind in [*CATALOGUE] * 10:
        text = sentence(kind, **random_event(rng, kind)[2])
        assert text and not re.search(r"\n|\{\w+[?!]?\}|\bNone\b", text), (kind, text)


@pytest.mark.parametrize(
    ("kind", "data", "expected"),
    [
        ("container.described", {"node": "dn1:8041"}, "It is on dn1:8041."),
        (
            "container.described",
            {"node": "dn1:8041", "memory_mb": 2048, "vcores": 1, "resources": {"yarn.io/gpu": 2}},
            "It is on dn1:8041, with 2048 MB, 1 vcore and 2 yarn.io/gpu.",
        ),
        ("attempt.blamed", {"counts": False}, "Its failure does not use up an attempt."),
        ("attempt.outcome", {"exit_status": 0}, "Its AM ended with exit status 0."),
        ("app.rejected", {"reason": "No [such]\n{queue}."}, "It was rejected: No [such] {queue}."),
        (
            "am.allocate",
            {"app": "a", "ask": [{"count": 3, "memory_mb": 1024, "location": "dn1"}], "note": "again"},
            "Its AM calls; it asks for 3 of 1024 MB at dn1. (again)",
        ),
    ],
)
def test_wording(kind, data, expected):
    assert sentence(kind, **data) == expected
