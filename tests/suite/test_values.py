import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairstep.suite import values


@pytest.mark.parametrize("typed", [90, 90.0, "90", "90s", "90 S", "1.5m", "1.5 min", "1m30s", "1 min 30 sec", "0.025h"])
def test_durations(typed):
    assert values.seconds(typed) == pytest.approx(90)


@pytest.mark.parametrize("typed", ["2%", "2 %", "2.0%", 0.02, "2e-2"])
def test_percentages(typed):
    assert values.fraction(typed) == pytest.approx(0.02)


@pytest.mark.parametrize(
    "typed", [3_000_000_000, 3e9, "3e9", "3B", "3 billion", "3,000,000,000", "3.000.000.000", "3000M"]
)
def test_counts(typed):
    assert values.count(typed) == 3e9


@pytest.mark.parametrize(
    ("parse", "typed"),
    [
        *((values.seconds, typed) for typed in ("fast", "-5s", 0, "5 parsecs", "500ms", "1,5m", True, float("inf"))),
        *((values.fraction, typed) for typed in (2, 0.5, "150%", "-1%", "few")),
        *((values.count, typed) for typed in ("1,5", "2.5", 0, "-3", "3 bananas", "1e999")),
    ],
)
def test_what_is_wrong_or_ambiguous_is_refused_by_name(parse, typed):
    with pytest.raises(ValueError, match=str(typed)):
        parse(typed)


@given(st.integers(1, 10**15), st.sampled_from([",", "_", " ", ""]))
def test_digit_grouping_changes_nothing(number, mark):
    assert values.count(f"{number:,}".replace(",", mark)) == number


@given(
    st.text("0123456789.,e-+% smhkB", max_size=12),
    st.sampled_from([values.seconds, values.fraction, values.count]),
)
def test_any_text_gives_a_finite_number_or_a_value_error(typed, parse):
    with contextlib.suppress(ValueError):
        assert 0 <= parse(typed) < float("inf")
