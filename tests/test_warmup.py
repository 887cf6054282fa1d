import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairstep.stats.warmup import find_warmup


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
