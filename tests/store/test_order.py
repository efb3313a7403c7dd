from hypothesis import given, settings
from hypothesis import strategies as st

from clew.store.order import ReplayOrder, shared_steps


def spelt_out(runs):
    return [seq for run in runs for seq in range(run.seq, run.seq + run.length)]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 99)), max_size=15))
def test_order_equals_inserting_into_a_list(changes):
    order, placed, withdrawn = ReplayOrder(), [0], {0}
    for length, pick in changes:
        before = order.runs()
        target = pick % len(placed)
        if length:
            first = len(placed)
            order.place(first, first + length - 1, target)
            index = placed.index(target) + 1
            placed[index:index] = range(first, first + length)
        elif target:
            order.withdraw(target)
            withdrawn.add(target)
        old, new = spelt_out(before), spelt_out(order.runs())
        assert new == [seq for seq in placed if seq not in withdrawn]
        assert all(new[run.step - 1] == run.seq for run in order.runs())
        common = next((index for index, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), None)
        assert shared_steps(before, order.runs()) == (min(len(old), len(new)) if common is None else common)
