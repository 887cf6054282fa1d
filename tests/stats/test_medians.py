"""Intervals for times to a target."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from simulated_seeds import Side, rates

from fairstep.stats.intervals import Estimate
from fairstep.stats.targets import medians
from fairstep.stats.targets.arrivals import Crossing, crossing_of
from fairstep.stats.targets.medians import OpenEstimate

EXACT, LAST = Estimate(1, 1, 1), 1000
some_seeds = st.lists(st.none() | st.integers(1, LAST), min_size=1, max_size=12)


def seeds(*steps, first=0):
    """None is a miss."""
    return {n: Crossing(one is not None, one or LAST, one or LAST) for n, one in enumerate(steps, first)}


@given(some_seeds, some_seeds)
def test_swapping_the_sides_inverts_the_ratio(above, below):
    factor = Estimate(2, 1.8, 2.1)
    there = medians.ratio(seeds(*above), seeds(*below), factor)
    back = medians.ratio(seeds(*below), seeds(*above), factor.inverse())
    assert vars(there) == pytest.approx(vars(back.inverse()))


@given(some_seeds, some_seeds)
def test_the_value_lies_in_its_interval(above, below):
    found = medians.ratio(seeds(*above), seeds(*below), EXACT).unbounded
    assert found.low <= found.value <= found.high


@given(some_seeds, st.integers(1, 12))
def test_a_side_that_never_arrives_has_no_lower_end_to_its_speedup(rival, count):
    assert medians.ratio(seeds(*rival), seeds(*[None] * count), Estimate(1e6, 1e6, 1e6)).low is None


def test_the_median_counts_a_miss_as_infinite():
    assert medians.median(seeds(100, 200, 300, None, None)).value == 300
    assert medians.median(seeds(100, 200, None, None)).value is None


def test_a_miss_leaves_only_the_far_end_open():
    found = medians.median(seeds(100, 105, 110, 115, None))
    assert found.low < 110
    assert found.high is None


def test_many_seeds_close_the_interval_despite_a_miss():
    assert medians.median(seeds(*range(100, 119), None)).high < 119


def test_two_seeds_give_no_interval():
    assert medians.median(seeds(100, 110)) == OpenEstimate(105)


def test_a_quick_step_that_was_given_too_few_is_not_called_slower():
    assert medians.ratio(seeds(500, 510, 520), seeds(None, None, None), Estimate(10, 10, 10)).high > 1


def test_divergence_is_slower_however_quick_its_step():
    diverged = dict.fromkeys(range(3), Crossing(False, 20, 20, is_hopeless=True))
    assert medians.ratio(seeds(500, 510, 520), diverged, Estimate(10, 10, 10)).high < 1


def test_a_coarse_reading_does_not_make_a_hair_into_a_win():
    late, early = ({n: Crossing(True, seen, at + n / 10) for n in range(8)} for seen, at in ((150, 100.1), (100, 99)))
    found = medians.ratio(late, early, Estimate(1, 0.98, 1.02))
    assert found.value == 1.5
    assert found.low < 1


def test_seeds_that_go_together_are_paired_and_others_are_not():
    steps = [100, 300, 150, 220, 400, 180]
    quicker = [one / 1.1 + number % 2 for number, one in enumerate(steps)]
    assert medians.ratio(seeds(*steps), seeds(*quicker), EXACT).low > 1.05
    assert medians.ratio(seeds(*steps), seeds(*quicker, first=6), EXACT).low < 1


def test_the_timing_widens_the_interval():
    found = medians.ratio(seeds(*[200] * 6), seeds(*[100] * 6), Estimate(1, 0.9, 1.2))
    assert (found.low, found.high) == pytest.approx((1.8, 2.4))


def test_a_crossing_lies_between_two_readings():
    steps, readings = np.array([0, 10, 20, 30.0]), np.array([4, 3, 1, math.nan])
    assert crossing_of(steps, readings, 2.5) == Crossing(True, 20, 12.5, rough_from=10)
    assert crossing_of(steps, readings, 0.5) == Crossing(False, 30, 30)


@pytest.mark.long
@pytest.mark.parametrize("count", [5, 12])
@pytest.mark.parametrize("together", [0, 0.98])
@pytest.mark.parametrize(("misses", "never_learns"), [(0, False), (0.3, False), (0.3, True)])
def test_the_interval_holds_the_truth(count, together, misses, never_learns):
    baseline = Side(0.15, misses, never_learns=never_learns)
    assert rates(baseline, Side(0.3, typical=700), count, runs=200, together=together)[0] >= 0.92
    assert rates(baseline, baseline, count, runs=200, together=together)[1] <= 0.07


@pytest.mark.long
def test_the_advised_number_of_seeds_mostly_decides():
    baseline, candidate = Side(0.2), Side(0.2, typical=1000 / 1.25)
    few = [side.trained((np.arange(5) + 0.5)[::order] / 5) for side, order in ((baseline, 1), (candidate, -1))]
    assert medians.ratio(*few, EXACT).low < 1
    advised = medians.seeds_to_decide(*few, EXACT, lambda speedup: speedup.low > 1)
    assert 0.5 < rates(baseline, candidate, advised, runs=200)[1] < 0.95


@pytest.mark.long
@pytest.mark.parametrize("count", [10, 40])
def test_pairing_goes_by_the_medians_where_only_one_side_has_a_long_tail(count):
    assert rates(Side(0.3).with_a_long_tail(), Side(0.3), count, runs=200, together=0.998)[0] >= 0.93


def test_misses_that_both_share_leave_a_paired_interval_open_too():
    assert medians.ratio(seeds(200, 300, 400, None, None), seeds(100, 151, 199, None, None), EXACT).closed is None


def test_with_few_readings_the_crossing_may_be_anywhere_between_the_last_two():
    steps = np.array([0, 10, 20, 30.0])
    both = {seed: crossing_of(steps, np.array([4, 3.5, 3.1 + seed / 100, 2.8]), 3) for seed in range(6)}
    found = medians.ratio(both, both, EXACT)
    assert (found.low, found.high) == pytest.approx((2 / 3, 3 / 2))
