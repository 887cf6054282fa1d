"""Ranks the candidates of a search, which have met in small heats and never all at once."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from fairstep.records.blocks import Mask, Numbers
from fairstep.records.trial import Trial
from fairstep.stats.busy.clean_turns import HIT_FROM
from fairstep.stats.groups import grouped
from fairstep.stats.wander import Floats

ROLE = "search"
CLEARLY_SLOWER = 1.12
# The relative deviations that are assumed: of one process, of the host from heat to heat, and between two trials that
# could not take turns.
_PROCESS, _HEAT, _APART = 0.015, 0.15, 0.05
_ASSUMPTION_WEIGHT = 4
"""In readings. Repeats show how far the assumed deviations are off, and soon outweigh them."""
_WARMING_SHARE, _FEWEST_CLEAN = 0.25, 4
_ONE_TURN = 0.15


class Reading(NamedTuple):
    """Of one trial."""

    heat: int
    name: str
    log_s: float
    """The logarithm of its seconds for an item."""
    variance: float


class _Turns(NamedTuple):
    seconds: Floats
    items: Floats
    clean: Mask

    @classmethod
    def of(cls, trial: Trial) -> "_Turns":
        blocks = trial.blocks_of("timed")
        seconds = blocks.sums(blocks.step_ns) / 1e9
        return cls(seconds, blocks.sums(blocks.items), ~(blocks.queued_s > HIT_FROM * seconds))

    @property
    def per_item(self) -> Floats:
        return self.seconds / self.items

    def counted_with(self, other: "_Turns") -> Numbers:
        """The places of the turns that both took, without the first few and any that another program held up."""
        shared = min(len(self.seconds), len(other.seconds))
        late = np.arange(int(_WARMING_SHARE * shared), shared)
        clean = late[self.clean[late] & other.clean[late]]
        return clean if len(clean) >= max(_FEWEST_CLEAN, len(late) / 8) else late

    def mean(self, places: Numbers) -> float:
        return float(self.seconds[places].sum() / self.items[places].sum())


def readings_of(trials: Iterable[Trial], apart: Collection[int]) -> list[Reading]:
    """`apart` has the heats whose trials ran one after the other."""
    timed = (trial for trial in trials if trial.role == ROLE and trial.finished and trial.blocks_of("timed"))
    readings: list[Reading] = []
    for heat, own in grouped(timed, lambda trial: trial.round).items():
        for together in [[trial] for trial in own] if heat in apart else [own]:
            readings += _of_one_heat(heat, together, _PROCESS if heat not in apart else _APART)
    return readings


def _of_one_heat(heat: int, trials: Sequence[Trial], deviation: float) -> Iterable[Reading]:
    """Each is read against the one that took the most turns, so that leaving early costs it no drift of the host."""
    turns = {trial.opened.arm: _Turns.of(trial) for trial in trials}
    longest = max(turns.values(), key=lambda own: len(own.seconds))
    level = longest.mean(longest.counted_with(longest))
    logs, variances = {}, {}
    for name, own in turns.items():
        places = own.counted_with(longest)
        logs[name] = math.log(level * own.mean(places) / longest.mean(places))
        if own is not longest and len(places) > 1:
            ratios = np.log(own.per_item[places] / longest.per_item[places])
            variances[name] = float(ratios.var(ddof=1)) / len(places) / 2
    usual = float(np.median(list(variances.values()))) if variances else _ONE_TURN**2 / len(longest.seconds)
    return [Reading(heat, name, logs[name], max(variances.get(name, usual), usual / 2) + deviation**2) for name in logs]


def clearly_slower(trials: Sequence[Trial]) -> list[Trial]:
    """Of some that have taken the same turns so far: those that lost by far in three quarters of them."""
    turns = {trial: _Turns.of(trial) for trial in trials}
    best = min(turns.values(), key=lambda own: float(np.median(own.per_item)))

    def has_lost(own: _Turns) -> bool:
        places = own.counted_with(best)
        return bool(np.quantile(own.per_item[places] / best.per_item[places], 0.25, method="lower") > CLEARLY_SLOWER)

    return [trial for trial, own in turns.items() if has_lost(own)]


class Ranking:
    """A weighted least-squares fit, in which a reading is the sum of its candidate's level and its heat's."""

    def __init__(self, readings: Sequence[Reading]) -> None:
        self.heats = Counter(reading.name for reading in readings)
        """By candidate, how many it has run in."""
        self._places = {name: place for place, name in enumerate(self.heats)}
        numbers = {heat: len(self.heats) + at for at, heat in enumerate(dict.fromkeys(one.heat for one in readings))}
        design = np.zeros((len(readings), len(self.heats) + len(numbers)))
        for row, reading in zip(design, readings, strict=True):
            row[[self._places[reading.name], numbers[reading.heat]]] = 1
        weights, logs = np.array([1 / one.variance for one in readings]), np.array([one.log_s for one in readings])
        prior = np.diag([0.0] * len(self.heats) + [_HEAT**-2] * len(numbers))
        covariance = np.linalg.inv(design.T * weights @ design + prior)
        levels = covariance @ (design.T * weights @ logs)
        freedom = max(0, len(readings) - design.shape[1] + 1)
        misfit = float(weights @ (logs - design @ levels) ** 2) if freedom else 0.0
        self._covariance = covariance * (_ASSUMPTION_WEIGHT + misfit) / (_ASSUMPTION_WEIGHT + freedom)
        self.log_s = {name: float(levels[place]) for name, place in self._places.items()}

    def error(self, one: str, other: str) -> float:
        """The standard error of the difference between their `log_s`."""
        a, b = self._places[one], self._places[other]
        return math.sqrt(max(0.0, self._covariance[a, a] + self._covariance[b, b] - 2 * self._covariance[a, b]))
