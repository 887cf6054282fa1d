"""Which of two arms reaches their target first, and by how much."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from fairstep.analysis.searches.times import TimeToTarget, disagree
from fairstep.stats import intervals
from fairstep.stats.intervals import Bounds, Estimate
from fairstep.stats.targets import medians
from fairstep.stats.targets.medians import FEWEST_SEEDS, OpenEstimate
from fairstep.stats.verdicts import verdict_of

Obstacle = Literal[
    "unfinished", "crash", "met_at_once", "repeats", "seeds", "clocks", "max_steps", "budget", "every", "too_close"
]
_EASIER_AT = (0.3, 0.5, 0.7, 0.85)
"""Of the way to the target, in steps."""
_COARSE_FROM = 0.05


class Easier(NamedTuple):
    level: float
    speedup: OpenEstimate


@dataclass(frozen=True, eq=False)
class Race:
    baseline: TimeToTarget
    candidate: TimeToTarget
    step_speedup: Estimate
    """The time of the baseline's step over that of the candidate's."""
    margin: float

    @property
    def sides(self) -> tuple[TimeToTarget, TimeToTarget]:
        return self.baseline, self.candidate

    @cached_property
    def speedup(self) -> OpenEstimate:
        """The baseline's median time over the candidate's."""
        return self._at(None)

    @property
    def seeds_trained(self) -> int:
        return max(len(side.trained) for side in self.sides)

    @property
    def is_paired(self) -> bool:
        return medians.are_paired(self.baseline.crossings(), self.candidate.crossings())

    @cached_property
    def other_step_speedup(self) -> Estimate | None:
        """That on the trainings' own clocks, if the turns do not account for it."""
        theirs, ours = (side.own_step_s for side in self.sides)
        if not (ratios := [theirs[seed] / ours[seed] for seed in theirs if seed in ours]):
            return None
        own = intervals.geometric_mean(ratios)
        return own if disagree(own, self.step_speedup) else None

    @cached_property
    def easier(self) -> list[Easier]:
        """At readings that either side had on its way, the easiest first. No training went beyond the target."""
        target = self.baseline.target
        passed = {
            side.best_by(share * (side.steps.value or target.max_steps)) for side in self.sides for share in _EASIER_AT
        }
        levels = {float(f"{level:.4g}") for level in passed if level is not None}
        ordered = sorted((one for one in levels if not target.is_met_by(one)), reverse=target.direction == "below")
        found = (Easier(level, self._at(level)) for level in ordered)
        return [one for one in found if one.speedup != OpenEstimate()]

    @cached_property
    def seeds_to_decide(self) -> int | None:
        """In all."""
        if any(len(side.arrivals) < len(side.trained) for side in self.sides) or self.other_step_speedup:
            return None
        theirs, ours = (side.crossings() for side in self.sides)
        return medians.seeds_to_decide(theirs, ours, self.step_speedup, self._decides)

    @property
    def obstacle(self) -> Obstacle:
        """What most keeps an inconclusive race so."""
        theirs, ours = (side.crossings() for side in self.sides)
        steps, exact = [side.steps.value for side in self.sides], Estimate(*[self.step_speedup.value] * 3)
        if any(len(side.trained) < side.seeds for side in self.sides):
            return "unfinished"
        if any(one.fate == "crashed" for side in self.sides for one in side.arrivals):
            return "crash"
        if 0 in steps:
            return "met_at_once"
        if any(len(side.arrivals) < min(FEWEST_SEEDS, len(side.trained)) for side in self.sides):
            return "repeats"
        if self.other_step_speedup:
            return "clocks"
        if self.seeds_to_decide or min(len(theirs), len(ours)) < FEWEST_SEEDS:
            return "seeds"
        if None in steps:
            return "max_steps"
        if medians.seeds_to_decide(theirs, ours, exact, self._decides):
            return "budget"
        return "every" if self.baseline.target.every > _COARSE_FROM * min(filter(None, steps)) else "too_close"

    def _decides(self, speedup: Estimate) -> bool:
        return verdict_of(speedup, self.margin, fair=True) != "inconclusive"

    def _at(self, level: float | None) -> OpenEstimate:
        theirs, ours = (side.crossings(level) for side in self.sides)
        steps, others = self.step_speedup, [self.other_step_speedup]
        if isinstance(steps, Bounds) and steps.low and steps.high:  # A load errs one way, so it adds in full.
            others += [Estimate(end, end, end) for end in (steps.low, steps.high)]
        found = medians.ratio(theirs, ours, steps)
        for other in filter(None, others):
            found = found.holding(medians.ratio(theirs, ours, other))
        return found
