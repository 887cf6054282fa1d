"""Intervals over several sittings and several looks, on simulated hosts."""

import numpy as np
import pytest
from simulated import held_after_looks, held_from_sittings

from fairstep.stats.sittings import Seen, deviation_of, drift_of

DAY_S = 86_400


def sittings(times, gap_s=DAY_S):
    return [Seen(number * gap_s, seconds, 1) for number, seconds in enumerate(times)]


@pytest.mark.parametrize("drift", [0.01, 0.05, 0.15])
def test_three_sittings_give_an_absolute_interval_that_holds(drift):
    assert held_from_sittings(drift, runs=300) >= 0.9


def test_a_steady_host_earns_much_less_than_the_default_and_a_wandering_one_more():
    assert deviation_of(sittings([1, 1.004, 0.998])) < 0.025
    assert deviation_of(sittings([1, 1.2, 0.9])) > 0.1


def test_sittings_in_a_row_show_less_than_those_on_other_days():
    near, far = (sittings([1, 1.02, 0.99], gap_s) for gap_s in (60, DAY_S))
    assert drift_of(near, deviation_of(near)).of_mean > 2 * drift_of(far, deviation_of(far)).of_mean


def test_the_order_and_the_unit_of_the_times_do_not_matter():
    times = np.random.default_rng(0).lognormal(0, 0.05, 5)
    assert deviation_of(sittings(times)) == pytest.approx(deviation_of(sittings(1000 * times[::-1])))


def test_measuring_again_until_there_is_a_winner_seldom_makes_one():
    assert held_after_looks(most=10, runs=1000) >= 0.925
