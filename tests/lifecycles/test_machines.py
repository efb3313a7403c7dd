from itertools import combinations, product
from types import SimpleNamespace
from typing import get_args

import pytest
from transitions import MachineError

from clew.core.lifecycles import APP, ATTEMPT, CONTAINER, NODE, Condition, Lifecycle

each_lifecycle = pytest.mark.parametrize("lifecycle", [CONTAINER, ATTEMPT, APP, NODE], ids=lambda one: one.kind)

OURS = {"FORGOTTEN", "UNRESERVED", "FORGET", "UNRESERVE"}
# How many pairs of state and trigger move, are tolerated and are refused, counted in the source of Hadoop 3.5.0.
OUTCOMES = {"container": (19, 20, 60), "application": (26, 37, 113), "attempt": (40, 49, 106), "node": (22, 27, 71)}


def fired(lifecycle, state, trigger, held):
    """Where the library itself takes a model for which these conditions hold."""
    model = SimpleNamespace(**{name: name in (*held, "otherwise") for name in get_args(Condition)})
    lifecycle.machine.add_model(model, initial=state)
    try:
        model.trigger(trigger)
    finally:
        lifecycle.machine.remove_model(model)
    return model.state


def outcome(lifecycle, state, trigger):
    destinations = lifecycle.table.get((state, trigger), ())
    return "refused" if not destinations else "tolerated" if destinations == (state,) else "moves"


@each_lifecycle
def test_the_table_equals_the_machine_on_every_pair(lifecycle):
    for state, trigger in product(lifecycle.states, lifecycle.triggers):
        if not lifecycle.table.get((state, trigger), ()):
            with pytest.raises(MachineError):
                lifecycle.next_state(state, trigger)
            with pytest.raises(MachineError):
                fired(lifecycle, state, trigger, ())
            continue
        named = lifecycle.choices[state, trigger]
        cases = [held for count in range(len(named) + 1) for held in combinations(named, count)]
        reached = [lifecycle.next_state(state, trigger, held) for held in cases]
        assert reached == [fired(lifecycle, state, trigger, held) for held in cases], (state, trigger)
        assert set(reached) == set(lifecycle.table.get((state, trigger), ())), (state, trigger)


@each_lifecycle
def test_the_fold_allows_the_moves_of_the_machine_and_no_others(lifecycle):
    moves = {(old, new, trigger) for (old, trigger), news in lifecycle.table.items() for new in news}
    assert {edge for edge in lifecycle.edges if edge[2]} == moves


@each_lifecycle
def test_every_pair_moves_is_tolerated_or_is_refused(lifecycle):
    pairs = [pair for pair in product(lifecycle.states, lifecycle.triggers) if OURS.isdisjoint(pair)]
    outcomes = [outcome(lifecycle, *pair) for pair in pairs]
    assert tuple(map(outcomes.count, ("moves", "tolerated", "refused"))) == OUTCOMES[lifecycle.kind]


@each_lifecycle
def test_every_state_is_reached_and_can_end(lifecycle):
    def reach(state):
        seen, edge = {state}, {state}
        while edge := {new for (old, _), news in lifecycle.table.items() if old in edge for new in news} - seen:
            seen |= edge
        return seen

    assert reach("NEW") == set(lifecycle.states)
    assert all(reach(state) & (lifecycle.final - {"FORGOTTEN"}) for state in lifecycle.states)


@each_lifecycle
def test_nothing_comes_back_from_an_end_and_a_restart_forgets_all_else(lifecycle):
    for state in lifecycle.states:
        if state not in lifecycle.final:
            assert lifecycle.table.get((state, "FORGET"), ()) == ("FORGOTTEN",)
        elif state != "FORGOTTEN":
            assert all(new in lifecycle.final for old, new, _ in lifecycle.edges if old == state)


@pytest.mark.parametrize(
    ("lifecycle", "state", "trigger", "expected"),
    [
        (CONTAINER, "ACQUIRED", "EXPIRE", "moves"),
        (CONTAINER, "RUNNING", "EXPIRE", "refused"),
        (CONTAINER, "ALLOCATED", "RELEASED", "refused"),
        (CONTAINER, "KILLED", "FINISHED", "tolerated"),
        (ATTEMPT, "ALLOCATED", "REGISTERED", "moves"),
        (ATTEMPT, "SCHEDULED", "REGISTERED", "refused"),
        (APP, "FINISHING", "KILL", "tolerated"),
        (NODE, "LOST", "STATUS_UPDATE", "refused"),
    ],
)
def test_hadoops_corners(lifecycle, state, trigger, expected):
    assert outcome(lifecycle, state, trigger) == expected


def test_a_retired_move_is_legal_only_where_the_log_names_no_trigger():
    assert ATTEMPT.allows("RUNNING", "FINISHING")
    assert not ATTEMPT.allows("RUNNING", "FINISHING", "UNREGISTERED")


def test_a_misspelt_destination_is_refused():
    with pytest.raises(ValueError, match="DOEN"):
        Lifecycle("job", {"NEW": {"GO": "DOEN"}, "DONE": {}}, final="DONE").next_state("NEW", "GO")
