"""Crossovers and break-even steps, from simulated measurements whose true answers are known."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairstep.stats import intervals
from fairstep.stats.break_even import break_even
from fairstep.stats.crossover import crossings, exponent
from fairstep.stats.intervals import Estimate, Series

SIZES = (8, 16, 32, 64, 128, 256)


def measured(random, step_s, noise, rounds=8):
    """Arms that took turns on a drifting host."""
    drift = random.lognormal(0, 0.1, rounds)
    return [Series.of(one * drift * random.lognormal(0, noise, rounds)) for one in step_s]


def sure(value, error=0.01):
    return Estimate(value, value * (1 - error), value * (1 + error))


@pytest.mark.long
@pytest.mark.parametrize("noise", [0.001, 0.02, 0.08])
@pytest.mark.parametrize("sizes", [SIZES, (8, 32, 128, 512)])
def test_a_crossover_between_two_overheads_and_slopes_is_recovered(noise, sizes):
    random, held, errors = np.random.default_rng(0), [], []
    for truth in np.exp(random.uniform(math.log(20), math.log(110), 150)):
        # The second arm has twice the overhead and a tenth of the slope, like a GPU.
        slope = 1 / (0.9 * truth)
        points = [
            (x, intervals.paired_ratio(*measured(random, (1 + slope * x, 2 + slope * x / 10), noise))) for x in sizes
        ]
        (found,) = crossings(points)
        assert found.rising
        held.append(found.at.low <= truth <= found.at.high)
        errors.append(abs(math.log(found.at.value / truth)))
    assert np.mean(held) >= 0.93
    assert np.median(errors) < 0.1


def test_equal_arms_seldom_show_a_crossover():
    random = np.random.default_rng(1)
    sweeps = [[(x, intervals.paired_ratio(*measured(random, (x, x), 0.03))) for x in SIZES] for _ in range(300)]
    assert np.mean([bool(crossings(points)) for points in sweeps]) < 0.05


def test_a_crossover_needs_a_clear_winner_on_each_side():
    assert crossings([(1, sure(0.995)), (2, sure(1.5)), (4, sure(2))]) == []
    assert crossings([(1, Estimate(0.5)), (2, sure(1.5))]) == []
    assert crossings([(1, sure(1.02)), (2, sure(0.98))], margin=0.05) == []
    (found,) = crossings([(16, sure(0.5)), (1, sure(2)), (4, sure(1.0, 0.2))])
    assert found.at.value == pytest.approx(4, rel=1e-2)
    assert found.between == (1, 16)
    assert found.rising is False


def test_a_winner_that_changes_twice_gives_two():
    assert [found.rising for found in crossings([(1, sure(0.5)), (10, sure(2)), (100, sure(0.5))])] == [True, False]


@given(st.lists(st.tuples(st.floats(0.1, 10), st.floats(0, 0.5)), min_size=2, max_size=6))
def test_an_interval_holds_its_value_and_lies_between_measured_points(ratios):
    for found in crossings([(2**index, sure(*ratio)) for index, ratio in enumerate(ratios)]):
        ends = [found.between[0], found.at.low, found.at.value, found.at.high, found.between[1]]
        assert all(a <= b * (1 + 1e-9) for a, b in zip(ends, ends[1:], strict=False))  # noqa: RUF007


def test_the_power_of_growth():
    assert exponent([(x, 3 * x**1.5) for x in SIZES]) == pytest.approx((1.5, 0), abs=1e-6)


@pytest.mark.parametrize("gain", [1.2, 5])
def test_the_break_even_step_is_recovered(gain):
    random, held, errors = np.random.default_rng(2), [], []
    eager_s, extra_s = 0.01, 30
    steps = np.arange(1, 100_000)
    truth = steps[np.argmax(extra_s + (steps - 1) * eager_s / gain <= (steps - 1) * eager_s)]
    for _ in range(150):
        eager, compiled = measured(random, (eager_s, eager_s / gain), 0.02)
        once_s = extra_s * random.lognormal(0, 0.1)  # The start-up meets a moment of the host's drift too.
        found = break_even(once_s, intervals.prediction(eager, 60), intervals.paired_ratio(eager, compiled))
        held.append(found.low <= truth <= found.high)
        errors.append(found.value / truth - 1)
    assert np.mean(held) >= 0.93
    assert abs(np.median(errors)) < 0.03


def test_without_a_later_start_and_a_clear_gain_there_is_none():
    assert break_even(10, sure(0.1), sure(2)).value == pytest.approx(201)
    assert break_even(-1, sure(0.1), sure(2)) is None
    assert break_even(10, sure(0.1), sure(1.005)) is None
