import pytest

from clew.events.text.durations import duration


@pytest.mark.parametrize(
    ("ms", "whole", "with_fractions"),
    [
        (184, "less than 1 s", "184 ms"),
        (35_680, "35 s", "35.7 s"),
        (69_000, "1 min 9 s", "1 min 9 s"),
        (3_605_000, "1 h", "1 h"),
        (90_060_000, "1 d 1 h", "1 d 1 h"),
    ],
)
def test_durations(ms, whole, with_fractions):
    assert (duration(ms), duration(ms, fractions=True)) == (whole, with_fractions)
