import math
import random

import numpy as np
import pytest

from fairstep.records.model import Axis, Tried
from fairstep.stats.racing.losses import parts_at
from fairstep.stats.racing.race import Race
from fairstep.stats.racing.ranking import Ranking, Reading

FALLING = np.linspace(4, 2, 20)


def race_among(log_s, axes, heats=3):
    tried = [Tried(name=str(places), places=places) for places in log_s]
    readings = [Reading(heat, str(places), own, 1e-5) for heat in range(heats) for places, own in log_s.items()]
    return Race(axes, [range(1, len(axis.values)) for axis in axes], tried, Ranking(readings), {})


def axes_of(*counts, **more):
    return [Axis(key="vars", inner=f"V{at}", values=list(range(count)), **more) for at, count in enumerate(counts)]


@pytest.mark.parametrize("seed", range(20))
def test_heats_that_share_one_candidate_are_ranked_together_however_the_host_drifts(seed):
    draw = random.Random(seed)
    truth, readings = [draw.uniform(-0.5, 0.5) for _ in range(22)], []
    for heat in range(3):
        drift = draw.gauss(0, 0.2)
        readings += [Reading(heat, str(at), truth[at] + drift, 1e-6) for at in (0, *range(1 + 7 * heat, 8 + 7 * heat))]
    found = Ranking(readings).log_s
    assert [found[str(at)] - found["0"] for at in range(22)] == pytest.approx(np.subtract(truth, truth[0]), abs=1e-3)


def test_the_error_follows_how_much_repeats_differ():
    draw, errors = random.Random(0), []
    for deviation in (0.01, 0.1):
        readings = [Reading(heat, name, draw.gauss(0, deviation), 1e-4) for heat in range(30) for name in "abc"]
        errors.append(Ranking(readings).error("a", "b") / (deviation * math.sqrt(2 / 30)))
    assert errors == pytest.approx([1, 1], abs=0.25)


def test_the_pick_has_no_setting_that_gains_under_a_percent():
    race = race_among({(0, 0): 0, (1, 0): -0.3, (0, 1): -0.004, (1, 1): -0.304}, axes_of(2, 2))
    assert (race.leader, race.pick) == ((1, 1), (1, 0))


def test_the_best_of_each_axis_are_combined():
    race = race_among(
        {(0, 0, 0): 0, (1, 0, 0): -0.1, (2, 0, 0): -0.2, (0, 1, 0): -0.1, (0, 0, 1): 0.1}, axes_of(3, 2, 2)
    )
    assert race.combined() == [(2, 1, 0)]


def test_every_value_is_tried_before_any_twice():
    unseen = race_among({(0, 0): 0}, axes_of(6, 6)).unseen(lambda _: True)
    assert [sorted(places) for places in zip(*unseen, strict=True)] == [[1, 2, 3, 4, 5]] * 2


@pytest.mark.parametrize(("factor", "step"), [(1 + 1e-6, None), (1.01, 5), (np.nan, 5)])
def test_losses_part_where_rounding_cannot_explain_it(factor, step):
    assert parts_at(np.where(np.arange(20) > 3, factor, 1) * FALLING, FALLING, 1e-4) == step
