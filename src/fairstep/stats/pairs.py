"""The ratio of two arms of one case. The measuring loop and the analysis both ask here, so that they agree."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairstep.records.blocks import Numbers
from fairstep.stats import intervals
from fairstep.stats.busy.clean_turns import Selection, bounded
from fairstep.stats.intervals import FEWEST_ROUNDS, Estimate, Series


@dataclass(frozen=True)
class Pair:
    above: Selection
    below: Selection
    whole_trials: bool

    @classmethod
    def of(cls, above: Series, below: Series, whole_trials: bool = False) -> "Pair":
        """Both must have the same rounds and, unless they are whole trials, the same turns."""
        clean = cls(Selection.of(above), Selection.of(below), whole_trials)
        if clean.units >= FEWEST_ROUNDS or all(side.kept.all() for side in (clean.above, clean.below)):
            return clean
        return cls(Selection.of_all(above), Selection.of_all(below), whole_trials)

    @cached_property
    def units(self) -> int:
        """The rounds, or pairs of parents, that the interval rests on."""
        if intervals.has_few_parents(*self._matched):
            return self._matched[0].round_count
        return int(intervals.independent_units(*self._matched).max(initial=-1)) + 1

    @cached_property
    def as_timed(self) -> Estimate:
        return intervals.paired_ratio(*self._matched)

    def bounded(self, estimate: Estimate) -> Estimate:
        return bounded(estimate, self.above.own_share, self.below.own_share)

    @cached_property
    def _matched(self) -> tuple[Series, Series]:
        if self.whole_trials:
            shared = sorted(set(self.above.series.rounds) & set(self.below.series.rounds))
            return _by_round(self.above.series, shared), _by_round(self.below.series, shared)
        if self.above.kept.all() and self.below.kept.all():
            return self.above.taken, self.below.taken
        stretches = self._stretches()
        return _by_stretch(self.above, stretches), _by_stretch(self.below, stretches)

    def _stretches(self) -> Numbers:
        """Numbers each run of turns that it takes for both arms to have a clean block. -1 is a round's leftovers."""
        rounds = self.above.taken.rounds
        numbers, first, count, has_above, has_below = np.full(len(rounds), -1), 0, 0, False, False
        for turn, (above, below) in enumerate(zip(self.above.kept.tolist(), self.below.kept.tolist(), strict=True)):
            if rounds[turn] != rounds[first]:
                first, has_above, has_below = turn, False, False
            has_above, has_below = has_above or above, has_below or below
            if has_above and has_below:
                numbers[first : turn + 1] = count
                first, count, has_above, has_below = turn + 1, count + 1, False, False
        return numbers


def _by_stretch(side: Selection, stretches: Numbers) -> Series:
    used = np.flatnonzero(side.kept & (stretches >= 0))
    seconds, amounts = (
        np.bincount(stretches[used], np.asarray(each)[used]) for each in (side.seconds, side.taken.amounts)
    )
    firsts = used[np.unique(stretches[used], return_index=True)[1]]
    return Series(seconds, amounts, [side.taken.rounds[at] for at in firsts], [side.taken.parents[at] for at in firsts])


def _by_round(series: Series, rounds: list[int]) -> Series:
    """Each counts alike, however long it was, or the order of the trials would not be balanced."""
    seconds, amounts = series.by_round()
    means = dict(zip(sorted(set(series.rounds)), (seconds / amounts).tolist(), strict=True))
    parents = dict(zip(series.rounds, series.parents, strict=True))
    return Series([means[one] for one in rounds], [1] * len(rounds), rounds, [parents[one] for one in rounds])
