import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairstep.stats.changes import partition
from fairstep.stats.warmup import Trace, recurring_warmup, trend


def find_warmup(steps):
    return Trace(steps).warmup()


def trace(levels_ms, seed=0):
    return [int(ms * 1e6) for ms in levels_ms * np.random.default_rng(seed).lognormal(0, 0.05, len(levels_ms))]


@pytest.mark.parametrize("seed", range(5))
def test_a_flat_trace_has_no_warmup(seed):
    assert find_warmup(trace(np.ones(3000), seed)).steps == 0


@pytest.mark.parametrize("seed", range(5))
def test_a_slow_start_is_cut_where_it_ends(seed):
    found = find_warmup(trace(np.r_[np.full(500, 3.0), np.ones(2500)], seed))
    assert found.ended
    assert found.steps == pytest.approx(500, abs=70)
    assert found.seconds == pytest.approx(1.5, abs=0.08)


def test_a_periodic_stall_belongs_to_the_steady_state():
    levels = np.ones(3000)
    levels[::25] = 10
    assert find_warmup(trace(levels)).steps == 0


def test_steps_that_keep_getting_faster_have_not_ended():
    assert not find_warmup(trace(np.geomspace(20, 1, 1000))).ended


@given(st.lists(st.integers(1, 10**11), min_size=1, max_size=200))
def test_some_steps_always_remain(steps):
    found = find_warmup(steps)
    assert 0 <= found.steps < len(steps)
    assert found.seconds == pytest.approx(sum(steps[: found.steps]) / 1e9)


def test_a_slow_spell_later_on_is_no_slow_start():
    assert find_warmup(trace(np.r_[np.ones(300), np.full(1000, 2.0), np.ones(2000)])).steps == 0


def test_a_few_very_slow_steps_are_a_slow_start():
    assert find_warmup(trace(np.r_[np.full(4, 300.0), np.ones(3000)])).steps == 4


@pytest.mark.parametrize(
    ("slower", "trials_with_it", "found"), [(3, 1, False), (3, 4, True), (1.1, 4, False), (1.1, 6, True)]
)
def test_a_slow_start_must_recur_and_a_slight_one_nearly_always(slower, trials_with_it, found):
    starts = [slower] * trials_with_it + [1] * (6 - trials_with_it)
    traces = [Trace(trace(np.r_[np.full(500, start), np.ones(2500)], seed)) for seed, start in enumerate(starts)]
    assert recurring_warmup(traces).steps == pytest.approx(500 * found, abs=70)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("levels", "expected"),
    [
        (np.ones(3000), "flat"),
        (np.tile(np.r_[np.ones(24), 30], 120), "flat"),
        (np.tile(np.r_[np.ones(24), 300], 12), "flat"),
        (np.r_[np.full(300, 3), np.full(300, 1.5), np.ones(2400)], "warm-up"),
        (np.r_[np.ones(2500), np.full(150, 1.5), np.ones(350)], "flat"),
        (np.r_[np.full(70, 0.8), np.ones(2930)], "flat"),
        (np.r_[np.full(40, 2), np.ones(2960)], "warm-up"),
        (np.r_[np.linspace(3, 2.97, 700), np.linspace(1.01, 1, 900)], "warm-up"),
        (np.r_[np.ones(1000), np.full(2000, 1.3)], "slowdown"),
        (np.linspace(1, 1.4, 3000), "no steady state"),
        (np.r_[np.ones(2800), np.full(200, 1.5)], "no steady state"),
    ],
)
def test_the_trend_of_a_trial(levels, expected, seed):
    assert trend(Trace(trace(levels, seed)).levels) == expected


@given(st.lists(st.floats(-3, 3), min_size=1, max_size=7), st.floats(0.01, 5))
def test_no_partition_is_better_than_the_one_found(values, penalty):
    def cost(bounds):
        return sum(np.var(values[a:b]) * (b - a) + penalty for a, b in itertools.pairwise(bounds))

    inner = range(1, len(values))
    every = [[0, *cuts, len(values)] for n in range(len(values)) for cuts in itertools.combinations(inner, n)]
    assert cost(partition(np.array(values), penalty)) == pytest.approx(min(map(cost, every)))
