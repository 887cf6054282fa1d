"""An arm's clean blocks: those in which no other program held it up."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fairstep.records.blocks import Mask, Numbers
from fairstep.stats.intervals import FEWEST_ROUNDS, Bounds, Estimate, Series

HIT_FROM = 0.02
"""Of a block's time."""
FEWEST_CLEAN, LEAST_CLEAN_SHARE = 12, 1 / 8
"""Where nearly every step waits, an arm's own stalls cannot be told among them, and the clean blocks lack those."""
SERIOUS_BELOW = 0.93
"""Of an `own_share`."""
AFTERMATH = 1.25
"""A wait costs more than its length, since a thread comes back to cold caches, and wakes others that have given up."""
_LEAST_OWN = 0.05
_MOST_EXPONENT = 3


@dataclass(frozen=True, eq=False)
class Selection:
    """Which of an arm's blocks its figures rest on."""

    taken: Series
    kept: Mask
    """The clean ones, or all if too few are clean."""

    @classmethod
    def of(cls, taken: Series) -> "Selection":
        clean = ~hit(taken)
        is_enough = clean.sum() >= max(FEWEST_CLEAN, LEAST_CLEAN_SHARE * len(clean))
        is_enough &= len(np.unique(np.asarray(taken.rounds)[clean])) >= FEWEST_ROUNDS
        return cls(taken, clean) if is_enough else cls.of_all(taken)

    @classmethod
    def of_all(cls, taken: Series) -> "Selection":
        return cls(taken, np.ones(len(taken.seconds), np.bool_))

    @cached_property
    def own_share(self) -> float:
        """The least part of the kept time that the arm would have taken by itself. 1 if all of it is clean."""
        if self.taken.queued_s is None or not (spoilt := hit(self.taken) & self.kept).any():
            return 1.0
        share = AFTERMATH * float(self.taken.queued_s[spoilt].sum() / np.sum(self.taken.seconds))
        return max(_LEAST_OWN, 1 - share)

    @cached_property
    def seconds(self) -> Numbers:
        """Of every block. A long one is hit more often than a short one, so the kept ones make up for that.

        They get the arm's own stalls at the rate that all of their round's blocks had, and are scaled for the lesser
        slow blocks that are missing among them.
        """
        taken = self.taken
        seconds, amounts = np.asarray(taken.seconds), np.asarray(taken.amounts)
        if self.kept.all() or taken.stalled_s is None:
            return seconds
        rounds = np.unique(taken.rounds, return_inverse=True)[1]
        stall_rates = np.bincount(rounds, taken.stalled_s) / np.bincount(rounds, amounts)
        plain_s = np.maximum(seconds - taken.stalled_s, _LEAST_OWN * seconds)
        return np.asarray(plain_s * self._for_the_missing(plain_s, rounds) + stall_rates[rounds] * amounts)

    @cached_property
    def series(self) -> Series:
        if self.kept.all():
            return self.taken
        places, taken = np.flatnonzero(self.kept).tolist(), self.taken
        rounds, parents = [taken.rounds[at] for at in places], [taken.parents[at] for at in places]
        amounts = np.asarray(taken.amounts)[places]
        return replace(taken, seconds=self.seconds[places], amounts=amounts, rounds=rounds, parents=parents)

    def _for_the_missing(self, plain_s: Numbers, rounds: Numbers) -> float:
        """Weighs each clean block by how unlikely one of its length was to stay clean, if hits come at random."""
        assert self.taken.queued_s is not None
        free_share = max(_LEAST_OWN, 1 - self.taken.queued_s.sum() / np.sum(self.taken.seconds))
        seconds, amounts, rounds = (np.asarray(each)[self.kept] for each in (plain_s, self.taken.amounts, rounds))
        hits_per_s = max(0.0, -np.log(self.kept.mean() / free_share)) / seconds.mean()
        # Against its own round, since a drift of the host is no part of an arm's pattern.
        round_s, round_amounts, counts = (np.bincount(rounds, each)[rounds] for each in (seconds, amounts, None))
        weights = np.exp(np.minimum(hits_per_s * (seconds - round_s / counts), _MOST_EXPONENT))
        return float(weights @ seconds / (weights @ (amounts * round_s / round_amounts)))


def hit(series: Series) -> Mask:
    if series.queued_s is None:
        return np.zeros(len(series.seconds), np.bool_)
    return np.asarray(series.queued_s > HIT_FROM * np.asarray(series.seconds))


def bounded(estimate: Estimate, own_share: float, rivals_share: float = 1.0) -> Estimate:
    """A time, or its ratio to a rival's, with an interval that is wider by all that the load may explain."""
    if own_share == rivals_share == 1 or estimate.low is None or estimate.high is None:
        return estimate
    return Bounds(estimate.value, estimate.low * own_share, estimate.high / rivals_share)
