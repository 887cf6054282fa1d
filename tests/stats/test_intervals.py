import math

import numpy as np
import pytest
import simulated
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from fairstep.stats import intervals, stopping
from fairstep.stats.intervals import Estimate, Series

times = st.lists(st.floats(1e-6, 1e3), min_size=3, max_size=100)
pairs = st.lists(st.tuples(st.floats(0.1, 10), st.floats(0.1, 10)), min_size=3, max_size=30)


@pytest.mark.long
@pytest.mark.parametrize("kind", simulated.KINDS)
@pytest.mark.parametrize("quantity", simulated.QUANTITIES)
def test_intervals_hold_the_truth_with_the_stopping_rule_on(kind, quantity):
    """Two standard errors of 200 runs below 93%. The `interval_coverage` benchmark checks both bounds exactly."""
    held, _ = simulated.coverage(simulated.KINDS[kind], quantity, 200)
    assert held >= 0.9


@pytest.mark.long
@pytest.mark.parametrize("quantity", simulated.QUANTITIES[:2])
def test_ratios_of_many_rounds_are_not_needlessly_wide(quantity):
    held, _ = simulated.coverage(simulated.KINDS["correlated noise"], quantity, 600)
    assert held <= 0.99


@pytest.mark.long
@pytest.mark.parametrize("rounds", [3, 8, 30, 200])
def test_intervals_on_a_steady_host_are_not_needlessly_wide(rounds):
    random = np.random.default_rng(1)
    found = [intervals.mean(Series.of(random.normal(1, 0.05, rounds))) for _ in range(2000)]
    assert 0.93 <= np.mean([e.low <= 1 <= e.high for e in found]) <= 0.99


def test_a_prediction_holds_a_future_round():
    random = np.random.default_rng(1)
    found = [intervals.prediction(Series.of(random.normal(1, 0.1, 8)), math.inf) for _ in range(1000)]
    assert 0.93 <= np.mean([e.low <= random.normal(1, 0.1) <= e.high for e in found]) <= 0.98


@pytest.mark.parametrize(("watched_s", "high"), [(0, 1.217), (600, 1.149), (86_400, 1.016)])
def test_a_prediction_from_calm_rounds_allows_for_drift_that_they_were_too_brief_to_show(watched_s, high):
    assert intervals.prediction(Series.of([1.0] * 8), watched_s).high == pytest.approx(high, abs=0.001)


@pytest.mark.parametrize("rounds", [[1, 1, 1.2], [1, 1, 1, 1, 1, 3], [1, 1.01, 1.02]])
def test_a_prediction_is_never_surer_than_the_mean_that_it_rests_on(rounds):
    future, past = intervals.prediction(Series.of(rounds), 60), intervals.mean(Series.of(rounds))
    assert future.low <= past.low < past.high <= future.high


def test_the_mean_is_all_the_time_over_all_the_work():
    assert intervals.mean(Series([1, 1, 1], [100, 10, 10], [1, 2, 3], [None] * 3)).value == pytest.approx(3 / 120)


def test_shared_drift_cancels_even_if_the_arms_take_unequal_turns():
    host, rounds = np.array([1, 9, 1, 5, 2, 1]), [1, 1, 2, 2, 3, 3]
    amounts = np.array([10, 1, 10, 9, 3, 5]), np.array([5, 8, 1, 2, 9, 9])
    slow, fast = (Series(host * n * cost, n, rounds, [1] * 6) for n, cost in zip(amounts, (1.3, 1), strict=True))
    ratio = intervals.paired_ratio(slow, fast)
    assert (ratio.low, ratio.high) == pytest.approx((1.3, 1.3))


def test_an_offset_between_parents_is_in_the_interval():
    def arm(offsets, parents):
        return Series(np.repeat(offsets, 10), [1] * 30, range(30), np.repeat(parents, 10))

    apart = intervals.paired_ratio(arm([1.01, 1.02, 1.0], [1, 3, 5]), arm([1, 1, 1], [2, 4, 6]))
    shared = intervals.paired_ratio(arm([1.01, 1.02, 1.0], [1, 1, 1]), arm([1, 1, 1], [1, 1, 1]))
    assert apart.low < 1 < shared.low
    one_pair = intervals.paired_ratio(arm([1, 1, 1], [1, 1, 1]), arm([1, 1, 1], [2, 2, 2]))
    assert one_pair.error == pytest.approx(1.96 * 2**0.5 * intervals.PARENT_OFFSET, rel=0.05)


def three_rounds(seconds):
    return Series(seconds, [1] * 60, np.repeat([1, 2, 3], 20), [None] * 60)


def test_three_rounds_that_agree_by_luck_are_no_surer_than_their_turns():
    scattered = three_rounds([0.82, 1.22] * 30)
    ratio = intervals.paired_ratio(scattered, three_rounds([1.0] * 60))
    assert ratio.value == pytest.approx(1.02)
    assert ratio.low < 1 < ratio.high


@pytest.mark.parametrize("offset", [0, 0.02, 0.1])
def test_three_rounds_of_identical_arms_seldom_find_a_winner(offset):
    random = np.random.default_rng(1)

    def arm():
        return three_rounds(np.exp(random.normal(0, 0.2, 60) + np.repeat(random.normal(0, offset, 3), 20)))

    found = [intervals.paired_ratio(arm(), arm()) for _ in range(1000)]
    assert np.mean([e.low <= 1 <= e.high for e in found]) >= 0.94


def test_no_stop_before_six_rounds_or_on_a_barely_tight_interval():
    one, other = [1.0, 1.01, 0.99, 1.0, 1.01, 0.99], [1.0] * 6
    error = intervals.paired_ratio(Series.of(one), Series.of(other)).error
    assert not stopping.precise_enough([Series.of(one[:5]), Series.of(other[:5])], 0.5)
    assert not stopping.precise_enough([Series.of(one), Series.of(other)], 1.1 * error)
    assert stopping.precise_enough([Series.of(one), Series.of(other)], 1.3 * error)


@pytest.mark.parametrize(("value", "wanted"), [(1.0, np.log(1.05)), (1.04, np.log(1.04)), (0.9, -np.log(0.9))])
def test_the_time_that_is_asked_for_is_just_enough_for_a_verdict(value, wanted):
    def reach(n):
        return stats.t.ppf(0.975, n - 1) * 0.2 / np.sqrt(n)

    ratio = Estimate(value, value * np.exp(-reach(4)), value * np.exp(reach(4)))
    n = round(4 * stopping.growth_to_decide(ratio, 4, 0.05))
    assert reach(n) <= wanted < reach(n - 1)


def test_the_geometric_mean_matches_scipy():
    ratios = [1.1, 0.9, 1.3, 1.05]
    expected = np.exp(stats.ttest_1samp(np.log(ratios), 0).confidence_interval(0.99))
    found = intervals.geometric_mean(ratios, 0.99)
    assert (found.low, found.high) == pytest.approx(tuple(expected))


def test_two_rounds_give_no_interval():
    twos, ones = Series.of([2, 2]), Series.of([1, 1])
    assert intervals.mean(Series.of([1, 3])) == Estimate(2)
    assert intervals.paired_ratio(twos, ones) == intervals.unpaired_ratio(twos, Series.of([1, 1, 1])) == Estimate(2)


@given(times, st.sampled_from([2.0**-10, 2.0**10]))
def test_a_change_of_unit_changes_nothing_else(values, unit):
    plain, scaled = intervals.mean(Series.of(values)), intervals.mean(Series.of([value * unit for value in values]))
    assert 0 < plain.low <= plain.value <= plain.high
    assert (scaled.low, scaled.high) == pytest.approx((plain.low * unit, plain.high * unit))


@given(pairs, st.sampled_from([intervals.paired_ratio, intervals.unpaired_ratio]))
def test_swapping_the_sides_inverts_the_ratio(rounds, ratio):
    a, b = map(Series.of, zip(*rounds, strict=True))
    one, other = ratio(a, b), ratio(b, a).inverse()
    assert (one.low, one.value, one.high) == pytest.approx((other.low, other.value, other.high))
