import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from fairstep.stats import intervals

times = st.lists(st.floats(1e-6, 1e3), min_size=3, max_size=30)
pairs = st.lists(st.tuples(st.floats(0.1, 10), st.floats(0.1, 10)), min_size=3, max_size=30)


def wander(random, n, deviation=0.1, correlation=0.5):
    values = [random.normal()]
    for _ in range(n - 1):
        values.append(correlation * values[-1] + np.sqrt(1 - correlation**2) * random.normal())
    return 1 + deviation * np.array(values)


def coverage(trial):
    random = np.random.default_rng(1)
    return np.mean([e.low <= truth <= e.high for e, truth in (trial(random) for _ in range(1500))])


@pytest.mark.parametrize("rounds", [3, 8, 30])
def test_paired_intervals_hold_the_truth_under_shared_drift(rounds):
    def trial(random):
        host = wander(random, rounds, 0.15)
        slow, fast = (list(level * host * random.normal(1, 0.02, rounds)) for level in (1.3, 1))
        return intervals.paired_ratio(slow, fast), 1.3

    assert 0.93 <= coverage(trial) <= 0.98


@pytest.mark.parametrize("rounds", [3, 8, 30])
def test_absolute_and_unpaired_intervals_hold_the_truth_when_rounds_are_correlated(rounds):
    def unpaired(random):
        return intervals.unpaired_ratio(list(2 * wander(random, rounds)), list(wander(random, rounds))), 2

    assert 0.93 <= coverage(lambda random: (intervals.mean(list(wander(random, rounds))), 1)) <= 0.98
    assert 0.93 <= coverage(unpaired) <= 0.99


def test_a_prediction_holds_a_future_round():
    def trial(random):
        return intervals.prediction(list(wander(random, 8))), wander(random, 1)[0]

    assert 0.92 <= coverage(trial) <= 0.98


def test_the_geometric_mean_matches_scipy():
    ratios = [1.1, 0.9, 1.3, 1.05]
    expected = np.exp(stats.ttest_1samp(np.log(ratios), 0).confidence_interval(0.99))
    found = intervals.geometric_mean(ratios, 0.99)
    assert (found.low, found.high) == pytest.approx(tuple(expected))


def test_two_rounds_give_no_interval():
    assert intervals.mean([1, 3]) == intervals.Estimate(2)
    assert intervals.paired_ratio([2, 2], [1, 1]) == intervals.Estimate(2)
    assert intervals.unpaired_ratio([2, 2], [1, 1, 1]) == intervals.Estimate(2)


@given(times, st.floats(1e-3, 1e3))
def test_a_change_of_unit_changes_nothing_else(values, unit):
    plain, scaled = intervals.mean(values), intervals.mean([value * unit for value in values])
    assert 0 < plain.low <= plain.value <= plain.high
    assert (scaled.low, scaled.high) == pytest.approx((plain.low * unit, plain.high * unit))


@given(pairs, st.sampled_from([intervals.paired_ratio, intervals.unpaired_ratio]))
def test_swapping_the_sides_inverts_the_ratio(rounds, ratio):
    a, b = zip(*rounds, strict=True)
    one, other = ratio(a, b), ratio(b, a).inverse()
    assert (one.low, one.value, one.high) == pytest.approx((other.low, other.value, other.high))
