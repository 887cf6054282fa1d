"""How long an arm takes to reach its target: the steps that it needs, at the time of a step in the turns."""

import math
import statistics
from dataclasses import dataclass
from functools import cached_property

from fairstep.analysis.timing import Timing
from fairstep.records.model import Target
from fairstep.stats import intervals
from fairstep.stats.intervals import Estimate
from fairstep.stats.targets import medians
from fairstep.stats.targets.arrivals import Arrival, Crossing, distinct
from fairstep.stats.targets.medians import OpenEstimate

CLOCKS_DIFFER_FROM = 1.1


@dataclass(frozen=True, eq=False)
class TimeToTarget:
    target: Target
    trained: list[Arrival]
    """One for each seed that it has trained from."""
    seeds: int
    """How many it was to have."""
    timing: Timing

    @cached_property
    def arrivals(self) -> list[Arrival]:
        """Those that count."""
        return distinct(self.trained)

    @property
    def reached(self) -> int:
        return sum(one.fate == "reached" for one in self.arrivals)

    def crossings(self, level: float | None = None) -> dict[int, Crossing]:
        return {one.seed: one.crossing(level) for one in self.arrivals}

    @cached_property
    def step_s(self) -> Estimate:
        """In a later training, with room for the machine to drift."""
        return self.timing.future_item_s.scaled(self.timing.items_per_step)

    @cached_property
    def steps(self) -> OpenEstimate:
        return medians.median(self.crossings())

    @cached_property
    def seconds(self) -> OpenEstimate:
        by_turns = medians.median(self.crossings(), self.step_s)
        return by_turns.holding(medians.median(self.crossings(), own)) if (own := self.other_step_s) else by_turns

    @property
    def rank(self) -> tuple[float, ...]:
        """The lowest is the first to arrive, or else the one that came closest."""
        seconds = math.inf if self.seconds.value is None else self.seconds.value
        closest = math.inf if self.best is None else self.target.sign * self.best
        return seconds, -self.reached / len(self.arrivals), closest

    @cached_property
    def best(self) -> float | None:
        """The median of its seeds' best readings."""
        return self.best_by(math.inf)

    def best_by(self, step: float) -> float | None:
        bests = [best for one in self.arrivals if (best := one.best_by(step)) is not None]
        return statistics.median(bests) if 2 * len(bests) > len(self.arrivals) else None

    @property
    def seconds_per_success(self) -> float | None:
        """If one seed after another is tried, each for as long as it was here."""
        steps = sum(one.crossing().steps if one.fate == "reached" else one.trained_steps for one in self.arrivals)
        return steps * self.step_s.value / self.reached if self.reached else None

    @cached_property
    def own_step_s(self) -> dict[int, float]:
        """By seed, on the clock of its training. Arithmetic on what is not finite has another speed."""
        finite = (one for one in self.trained if one.fate != "diverged")
        return {one.seed: step_s for one in finite if (step_s := one.own_step_s(self.timing.warmup_steps))}

    @cached_property
    def trained_step_s(self) -> Estimate | None:
        return intervals.geometric_mean(list(self.own_step_s.values())) if self.own_step_s else None

    @property
    def other_step_s(self) -> Estimate | None:
        """That of its trainings, if the turns do not account for it."""
        own = self.trained_step_s
        return own if own and disagree(own, self.step_s) else None


def disagree(own: Estimate, by_turns: Estimate) -> bool:
    """Whether each lies outside the other's interval, and by enough to matter."""

    def holds(one: Estimate, value: float) -> bool:
        return (one.low or one.value) <= value <= (one.high or one.value)

    is_far = not 1 / CLOCKS_DIFFER_FROM < own.value / by_turns.value < CLOCKS_DIFFER_FROM
    return is_far and not holds(own, by_turns.value) and not holds(by_turns, own.value)
