"""95% intervals from a case's rounds. Steps within a process are never treated as samples."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy
from numpy.typing import ArrayLike

from fairstep.records.blocks import Numbers
from fairstep.stats import wander
from fairstep.stats.wander import Drift, Floats, Spread

CONFIDENCE = 0.95
FEWEST_ROUNDS = 3
MOST_GROWTH = 6
PARENT_OFFSET = 0.01
"""The relative deviation that is assumed of a parent's speed."""
_FEW_ROUNDS = 5
_WIDEST = 50
"""On a log scale. An interval that reaches further says nothing, and would overflow once it is widened."""


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float | None = None
    high: float | None = None

    @property
    def error(self) -> float | None:
        """The longer side of the interval, as a fraction of the value."""
        if self.low is None or self.high is None:
            return None
        return max(self.high / self.value - 1, 1 - self.low / self.value)

    def excludes(self, value: float) -> bool:
        """Without an interval, it rules nothing out."""
        return self.low is not None and self.high is not None and not self.low <= value <= self.high

    def scaled(self, factor: float) -> "Estimate":
        if self.low is None or self.high is None:
            return Estimate(self.value * factor)
        return replace(self, value=self.value * factor, low=self.low * factor, high=self.high * factor)

    def widened(self, factor: float) -> "Estimate":
        """With each end `factor` times as far from the value, on a log scale."""
        if self.low is None or self.high is None:
            return self
        return Estimate(self.value, *(self.value * (end / self.value) ** factor for end in (self.low, self.high)))

    def plus(self, other: "Estimate") -> "Estimate":
        """End is added to end, as if the two erred together. On one host they do."""
        if self.low is None or self.high is None or other.low is None or other.high is None:
            return Estimate(self.value + other.value)
        return Estimate(self.value + other.value, self.low + other.low, self.high + other.high)

    def inverse(self) -> "Estimate":
        if self.low is None or self.high is None:
            return Estimate(1 / self.value)
        return replace(self, value=1 / self.value, low=1 / self.high, high=1 / self.low)


class Bounds(Estimate):
    """Its interval allows for other programs' load. Its value is as it was timed under that load."""


@dataclass(frozen=True, eq=False)
class Series:
    """One arm's blocks, in order."""

    seconds: Sequence[float] | Numbers
    amounts: Sequence[float] | Numbers
    """The items, or steps, that were done in those seconds."""
    rounds: Sequence[int]
    parents: Sequence[int | None]
    """The process that each block's trial was forked from, if any."""
    queued_s: Numbers | None = None
    """For each block, how long other programs kept its threads from their cores. None if they never did."""
    stalled_s: Numbers | None = None
    """With `queued_s`: what each block lost in stalls that this wait does not explain."""
    drift: Drift | None = None
    """None unless its host has had several sittings."""

    @classmethod
    def of(cls, values: Sequence[float]) -> "Series":
        """From one figure for each round."""
        return cls(values, [1] * len(values), range(len(values)), [None] * len(values))

    @cached_property
    def value(self) -> float:
        """All the time over all the work, as an epoch would pay it."""
        return float(np.sum(self.seconds) / np.sum(self.amounts))

    @cached_property
    def round_count(self) -> int:
        return len(np.unique(self.rounds))

    @cached_property
    def spread(self) -> Spread:
        """Of `value`."""
        return wander.of_mean(self.residuals())

    def by_round(self) -> tuple[Floats, Floats]:
        """Each round's seconds and amount."""
        index = np.unique(self.rounds, return_inverse=True)[1]
        return _sums(index, self.seconds), _sums(index, self.amounts)

    def residuals(self) -> Floats:
        """What each round adds to the relative error of `value`, times the number of rounds."""
        seconds, amounts = self.by_round()
        return np.asarray((seconds - self.value * amounts) / seconds.mean())


def mean(series: Series) -> Estimate:
    """The long-run time per amount on one host."""
    if series.round_count < FEWEST_ROUNDS:
        return Estimate(series.value)
    by_rounds = _around(series.value, series.spread)
    return (
        _hull(by_rounds, _around(series.value, Spread(series.drift.of_mean, math.inf))) if series.drift else by_rounds
    )


def prediction(series: Series, watched_s: float) -> Estimate:
    """The time per amount in a future run, from a case that lasted `watched_s`."""
    if series.round_count < FEWEST_ROUNDS:
        return Estimate(series.value)
    future = _around(series.value, wander.of_future_run(series.residuals(), watched_s, series.drift))
    return _hull(future, mean(series))  # With few or lopsided rounds, the mean's own interval can reach further.


def growth_to_narrow(series: Series, watched_s: float, span: float) -> int | None:
    """How many times as long a case would have to last for a prediction's ends to be within a factor of `span`.

    None if even `MOST_GROWTH` would not do, were the rounds to go on differing as much as they did.
    """
    for growth in range(2, MOST_GROWTH + 1):
        spread = wander.of_future_run(series.residuals(), growth * watched_s, series.drift)
        if 2 * t_quantile(growth * spread.freedom) * math.sqrt(spread.variance) <= math.log(span):
            return growth
    return None


def paired_ratio(numerator: Series, denominator: Series, confidence: float = CONFIDENCE) -> Estimate:
    """The ratio of two arms that took the same turns, by a jackknife over their independent units.

    Both sides weigh a turn alike, so a drift that they share cancels exactly. A few rounds can agree by luck, so their
    interval is never narrower than the scatter of the turns within them would make it.
    """
    weights = np.sqrt(np.multiply(numerator.amounts, denominator.amounts, dtype=np.float64))
    units = independent_units(numerator, denominator)
    turns = [weights * side.seconds / side.amounts for side in (numerator, denominator)]
    value = float(_sums(units, turns[0]).sum() / _sums(units, turns[1]).sum())
    rounds = np.unique(numerator.rounds, return_inverse=True)[1]
    are_few = has_few_parents(numerator, denominator)
    if (spread := _jackknife(turns, rounds if are_few else units)) is None:
        return Estimate(value)
    spreads = [spread]
    if numerator.round_count <= _FEW_ROUNDS:
        spreads.append(_within_units(turns[0], turns[1], rounds if are_few else units))
    widest = max(spreads, key=lambda spread: t_quantile(spread.freedom, confidence) ** 2 * spread.variance)
    if are_few:
        shares, seen = _sums(units, weights) / weights.sum(), _jackknife(turns, units)
        offsets = 2 * PARENT_OFFSET**2 * float(shares @ shares)
        widest = wander.with_drift(widest, max(offsets, seen.variance - widest.variance if seen else 0))
    return _around(value, widest, confidence)


def has_few_parents(one: Series, other: Series) -> bool:
    """Whether their rounds share too few pairs of parents to show those parents' offsets, which are then assumed."""
    units, rounds = int(independent_units(one, other).max(initial=-1)) + 1, one.round_count
    return units < rounds and (units < FEWEST_ROUNDS or (units < _FEW_ROUNDS and rounds >= FEWEST_ROUNDS * units))


def _jackknife(turns: Sequence[Floats], units: np.typing.NDArray[np.int64]) -> Spread | None:
    """Of the logarithm of the ratio. None if there are too few units, or one dwarfs all others."""
    above, below = (_sums(units, side) for side in turns)
    rests, n = [side.sum() - side for side in (above, below)], len(above)
    if n < FEWEST_ROUNDS or not np.all(rests):
        return None
    return Spread((n - 1) * float(np.log(rests[0] / rests[1]).var()), n - 1)


def _within_units(above: Floats, below: Floats, units: np.typing.NDArray[np.int64]) -> Spread:
    """Of the logarithm of the ratio, if the units themselves added nothing to its error."""
    ratios = _sums(units, above) / _sums(units, below)
    residuals = (above - ratios[units] * below) / above.sum()
    freedom = len(units) - len(ratios)
    return Spread(float((residuals**2).sum()) * len(units) / freedom, freedom) if freedom else Spread(0.0, 1)


def independent_units(one: Series, other: Series) -> np.typing.NDArray[np.int64]:
    """Numbers the turns, giving one number to all that share an error: those of a round, or of two parents.

    Forks inherit their parent's place in memory, and with it a small offset in speed. It cancels between forks
    of one parent. Between forks of two, it is the same in every round.
    """
    numbers: dict[object, int] = {}
    _, firsts, round_of_turn = np.unique(one.rounds, return_index=True, return_inverse=True)
    parents = [(one.parents[turn], other.parents[turn]) for turn in firsts]
    units = [numbers.setdefault(n if a == b else (a, b), len(numbers)) for n, (a, b) in enumerate(parents)]
    return np.array(units, dtype=np.int64)[round_of_turn]


def unpaired_ratio(numerator: Series, denominator: Series, watched_s: Sequence[float] | None = None) -> Estimate:
    """The ratio of two arms that were measured apart, with Welch's degrees of freedom.

    Given for how long each was watched, it allows for the drift of either host: as its sittings showed it, or else
    by a cautious default.
    """
    value = numerator.value / denominator.value
    if min(numerator.round_count, denominator.round_count) < FEWEST_ROUNDS:
        return Estimate(value)
    sides = [numerator.spread, denominator.spread]
    if watched_s:
        sides = list(map(_with_its_drift, (numerator, denominator), watched_s))
    variance = sum(side.variance for side in sides)
    doubt = sum(side.variance**2 / side.freedom for side in sides)
    return _around(value, Spread(variance, variance**2 / doubt if doubt else math.inf))


def _with_its_drift(series: Series, watched_s: float) -> Spread:
    return wander.with_drift(series.spread, series.drift.of_mean if series.drift else wander.unseen_drift(watched_s))


def geometric_mean(ratios: Sequence[float], confidence: float = CONFIDENCE) -> Estimate:
    """The typical value of independent ratios, one per round."""
    logs = np.log(ratios)
    value = math.exp(logs.mean())
    if len(ratios) < FEWEST_ROUNDS:
        return Estimate(value)
    return _around(value, Spread(float(logs.var(ddof=1)) / len(ratios), len(ratios) - 1), confidence)


def t_quantile(freedom: float, confidence: float = CONFIDENCE) -> float:
    return float(scipy.special.stdtrit(freedom, (1 + confidence) / 2))


def _hull(one: Estimate, other: Estimate) -> Estimate:
    ends = [end for estimate in (one, other) for end in (estimate.low, estimate.high) if end is not None]
    return Estimate(one.value, min(ends), max(ends)) if ends else one


def _sums(groups: ArrayLike, values: ArrayLike) -> Floats:
    return np.asarray(np.bincount(np.asarray(groups), np.asarray(values)), dtype=np.float64)


def _around(value: float, spread: Spread, confidence: float = CONFIDENCE) -> Estimate:
    t, deviation = t_quantile(spread.freedom, confidence), math.sqrt(spread.variance)
    # Johnson's correction, which moves both ends towards the long tail.
    shift = min(spread.skew * (2 * t**2 + 1) / 6, t / 2)
    if not (t + shift) * deviation < _WIDEST:
        return Estimate(value)
    return Estimate(value, value * math.exp((shift - t) * deviation), value * math.exp((shift + t) * deviation))
