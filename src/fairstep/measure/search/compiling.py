"""What compiling costs a search, and whether the real training is long enough to repay it."""

import math

from fairstep.measure.experiment import Experiment
from fairstep.measure.search.field import Field
from fairstep.records.model import Places, Tune

ASSUMED_TRAINING_S = 3600.0
_SHORTEST_TRAINING_S, _LEAST_LEFT_S = 60.0, 45.0
_STEPS_PER_COMPILATION = 200
"""A guess, until one has been timed. A larger model takes longer at both."""
_NO_NEW_CODE = ("allocator", "bind", "fused", "vars")


class Compiling:
    def __init__(self, experiment: Experiment, field: Field, tune: Tune) -> None:
        self._experiment, self._field, self._tune = experiment, field, tune

    def compiles(self, places: Places) -> bool:
        modes = (axis.values[at] for axis, at in zip(self._tune.axes, places, strict=True) if axis.key == "mode")
        return any("compile" in str(mode) for mode in modes)

    def is_cold(self, places: Places) -> bool:
        """Whether it would need code that no trial has compiled yet."""
        ran = (one for one in self._field.tried if self._field.trials_of(one))
        return self.compiles(places) and self._code(places) not in map(self._code, ran)

    @property
    def cold_s(self) -> float:
        """The most that compiling has added to a start-up, or 0 before any."""
        starts_s: dict[bool, list[float]] = {True: [], False: []}
        for places in self._field.tried:
            trials = self._field.trials_of(places)
            starts_s[self.compiles(places)] += (trial.startup_s() - trial.opened.parent_s for trial in trials)
        return max(0.0, max(starts_s[True], default=0.0) - min(starts_s[False], default=0.0))

    def charges(self) -> dict[Places, float]:
        """By how much compiling would lengthen the real training, on a log scale."""
        ran, cold_s = (
            (one for one in self._field.tried if self.compiles(one) and self._field.trials_of(one)),
            self.cold_s,
        )
        return {places: math.log1p(cold_s / self._training_s(places)) for places in ran}

    def objection(self, leader: Places, left_s: float) -> str | None:
        """To compiling once more."""
        if (training_s := self._training_s(leader)) < _SHORTEST_TRAINING_S:
            return f"`torch.compile` was not tried, because the whole training takes only {training_s:.0f} s."
        if left_s < (1.5 * self.cold_s or max(_LEAST_LEFT_S, _STEPS_PER_COMPILATION * self._field.step_s(leader))):
            return "`torch.compile` was not tried, because the budget left too little time for a compilation."
        return None

    def _training_s(self, places: Places) -> float:
        trial = self._field.trials_of(places)[-1]
        item_s = trial.seconds("timed") / trial.items("timed") if trial.items("timed") else self._field.step_s(places)
        steps = self._tune.steps or self._experiment.learned(trial.opened.arm).length
        if self._tune.items:
            return self._tune.items * item_s
        return steps * self._field.step_s(places) if steps else ASSUMED_TRAINING_S

    def _code(self, places: Places) -> Places:
        return tuple(at for axis, at in zip(self._tune.axes, places, strict=True) if axis.key not in _NO_NEW_CODE)
