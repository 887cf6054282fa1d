"""Figures from a machine that is in use. Which turns are clean is the kernel's word, and never a step's time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fairstep.records.blocks import Mask, Numbers
from fairstep.stats import intervals
from fairstep.stats.intervals import Estimate, Series
from fairstep.stats.periodic import STALL

HIT_FROM = 0.02
"""Of a block's time."""
FEWEST_CLEAN = 12
_AFTERMATH = 1.25
"""A wait costs more than its length, since a thread comes back to cold caches, and wakes others that have given up."""
_LEAST_OWN = 0.05


@dataclass(frozen=True)
class Counted:
    """The turns that one or two arms' figures rest on."""

    sides: Sequence[Series]
    turns: int
    """How many were taken."""
    is_clean: bool
    """If not, too few turns were clean. Then all count, and an interval must be `widened`."""

    @property
    def pair(self) -> tuple[Series, Series]:
        return self.sides[0], self.sides[1]

    def ratio(self) -> Estimate:
        return self.widened(intervals.paired_ratio(*self.pair))

    def widened(self, estimate: Estimate) -> Estimate:
        """Of a time, or of the first side's time over the second's: by all that the load may explain."""
        if self.is_clean or estimate.low is None or estimate.high is None:
            return estimate
        first, *second = map(_own_share, self.sides)
        return Estimate(estimate.value, estimate.low * first, estimate.high / (second[0] if second else 1))


def hit(series: Series) -> Mask:
    if series.queued_s is None:
        return np.zeros(len(series.seconds), np.bool_)
    return np.asarray(series.queued_s > HIT_FROM * np.asarray(series.seconds))


def counted_turns(*sides: Series) -> Counted:
    """Of arms that took the same turns. A turn is clean if none of them was kept waiting in it."""
    clean = ~np.any([hit(side) for side in sides], axis=0)
    if clean.all():
        return Counted(sides, len(clean), is_clean=True)
    if clean.sum() >= FEWEST_CLEAN:
        kept = [_only(side, clean) for side in sides]
        if intervals.independent_units(kept[0], kept[-1]).max() + 1 >= intervals.FEWEST_ROUNDS:
            return Counted(kept, len(clean), is_clean=True)
    return Counted(sides, len(clean), is_clean=False)


def own_stalls_ns(step_ns: Numbers, sizes: Numbers, queued_ns: Numbers) -> Numbers:
    """For each block of one trial, what its very slow steps took beyond the usual and beyond the wait."""
    usual = np.median(step_ns)
    excess = np.add.reduceat(np.where(step_ns > STALL * usual, step_ns - usual, 0), np.cumsum(sizes) - sizes)
    return np.where(excess - _AFTERMATH * queued_ns > (STALL - 1) * usual, excess - queued_ns, 0)


def _only(series: Series, kept: Mask) -> Series:
    """A long block is hit more often than a short one, so stalls count at the rate that all of a round's turns had."""
    seconds, amounts = np.asarray(series.seconds), np.asarray(series.amounts)
    if series.stalled_s is not None:
        rounds = np.unique(series.rounds, return_inverse=True)[1]
        rates = np.bincount(rounds, series.stalled_s) / np.bincount(rounds, amounts)
        seconds = np.maximum(seconds - series.stalled_s, _LEAST_OWN * seconds) + rates[rounds] * amounts
    places = np.flatnonzero(kept)
    return Series(
        seconds[kept], amounts[kept], [series.rounds[at] for at in places], [series.parents[at] for at in places]
    )


def _own_share(series: Series) -> float:
    """The least part of its time that it would have taken by itself."""
    queued_s = 0.0 if series.queued_s is None else float(series.queued_s.sum())
    return max(_LEAST_OWN, 1 - _AFTERMATH * queued_s / float(np.sum(series.seconds)))
