"""What became of one arm's training from one seed."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from fairstep.records.model import Target
from fairstep.records.trial import Trial
from fairstep.stats.groups import grouped
from fairstep.stats.wander import Floats

ROLE = "target"
FEWEST_READINGS = 4
"""On the way to a level, for its steps to count as well known."""
DIVERGED_AFTER = 20
"""Steps in a row whose loss is not finite."""
Fate = Literal["reached", "missed", "diverged", "ended", "crashed"]


class Crossing(NamedTuple):
    """If the level was not `reached`, both counts are the last step at which that is known."""

    reached: bool
    steps: float
    """At the first reading that met the level."""
    between: float
    """Where a straight line from the reading before that one meets it."""
    is_hopeless: bool = False
    """Whether no further step could have helped."""
    rough_from: float | None = None
    """The step of the reading before, if that is too far back for a straight line to be trusted."""


def crossing_of(steps: Floats, readings: Floats, level: float) -> Crossing:
    """Lower readings are the better ones. NaN meets nothing."""
    if not (met := readings <= level).any():
        last = float(steps.max(initial=0))
        return Crossing(False, last, last)
    place = int(met.argmax())
    if not place or np.isnan(readings[place - 1]):
        return Crossing(True, float(steps[place]), float(steps[place]))
    share = (readings[place - 1] - level) / (readings[place - 1] - readings[place])
    before, seen = float(steps[place - 1]), float(steps[place])
    is_rough = seen - before > seen / FEWEST_READINGS
    return Crossing(True, seen, before + float(share) * (seen - before), rough_from=before if is_rough else None)


@dataclass(frozen=True, eq=False)
class Arrival:
    trial: Trial
    target: Target

    @property
    def arm(self) -> str:
        return self.trial.opened.arm

    @property
    def seed(self) -> int:
        return self.trial.opened.seed or 0

    @cached_property
    def steps(self) -> Floats:
        return np.array([score.step for score in self.trial.scores], dtype=np.float64)

    @cached_property
    def readings(self) -> Floats:
        return np.array([score.reading for score in self.trial.scores], dtype=np.float64)

    @cached_property
    def trained_steps(self) -> int:
        return len(self.trial.blocks_of().step_ns)

    @cached_property
    def fate(self) -> Fate:
        if any(self.target.is_met_by(score.reading) for score in self.trial.scores):
            return "reached"
        last = self.trial.blocks_of().losses[-DIVERGED_AFTER:]
        if len(last) == DIVERGED_AFTER and not np.isfinite(last).any():
            return "diverged"
        if not self.trial.finished:
            return "crashed"
        return "missed" if self.trained_steps >= self.target.max_steps else "ended"

    @property
    def best(self) -> float | None:
        return self.best_by(np.inf)

    def best_by(self, step: float) -> float | None:
        so_far = self.target.sign * self.readings[(self.steps <= step) & np.isfinite(self.readings)]
        return self.target.sign * float(so_far.min()) if len(so_far) else None

    def crossing(self, level: float | None = None) -> Crossing:
        """Of the target, or of an easier `level`."""
        sign = self.target.sign
        found = crossing_of(self.steps, sign * self.readings, sign * (self.target.level if level is None else level))
        if found.reached or self.fate != "diverged":
            return found
        return Crossing(False, self.target.max_steps, self.target.max_steps, is_hopeless=True)

    def own_step_s(self, warmup_steps: int) -> float | None:
        """The mean by its own clock."""
        step_ns = self.trial.blocks_of("train").step_ns[warmup_steps:]
        return float(step_ns.mean()) / 1e9 if len(step_ns) else None


def arrivals_in(trials: Iterable[Trial], target: Target) -> list[Arrival]:
    """From all attempts of one seed, the oldest first. A later training replaces only one that had crashed."""
    by_arm = grouped((trial for trial in trials if trial.role == ROLE), lambda trial: trial.opened.arm)
    return [Arrival(next((trial for trial in own if trial.finished), own[-1]), target) for own in by_arm.values()]


def distinct(arrivals: Iterable[Arrival]) -> list[Arrival]:
    """Trainings with the same losses at every step are one, and the first stands for them."""
    firsts: dict[object, Arrival] = {}
    for one in arrivals:
        course = one.trial.blocks_of().losses.tobytes(), one.readings.tobytes()
        firsts.setdefault(course if one.trained_steps else one.seed, one)
    return list(firsts.values())
