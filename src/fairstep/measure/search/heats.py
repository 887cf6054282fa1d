"""A heat: fresh trials of a few candidates take turns, and those that are clearly slower leave early."""

from collections.abc import Sequence

from fairstep.measure import pacing
from fairstep.measure.experiment import Experiment, Placed
from fairstep.measure.rounds import Round
from fairstep.measure.trial import LiveTrial
from fairstep.stats.racing.ranking import ROLE, clearly_slower

FEWEST_TURNS = 3
USUAL_TURNS = 8
_LOOK_AGAIN = 1.4


class Heat(Round):
    def __init__(self, experiment: Experiment, number: int, arms: Sequence[Placed]) -> None:
        super().__init__(experiment, number, arms)
        self._is_first = self._may_be_crowded = False
        self.started: list[LiveTrial] = []
        """With those that have left."""
        self.opening_s = 0.0

    def race(self, alone: bool, each_s: float, deadline_s: float) -> None:
        """Each takes turns for `each_s`. If they start `alone`, each may take only the memory that the others leave."""
        clock = self._context.clock
        began_s = clock()
        self.start(ROLE, alone, inspected=False)
        self.started = list(self.trials)
        self.open()
        self.heat_devices(pacing.FIRST_SOAK_S if self._number == 1 else pacing.LATER_SOAK_S)
        self.opening_s, look_at = clock() - began_s, float(FEWEST_TURNS)
        while self.trials and not self._is_spent and not self._has_had_enough(each_s, deadline_s):
            self._turn("timed")
            if self._turns >= look_at and self.trials:
                look_at = _LOOK_AGAIN * self._turns
                slower = clearly_slower([trial.log for trial in self.trials])
                self._retire([trial for trial in self.trials if trial.log in slower])
        self._sample()
        self._retire(list(self.trials))

    def _has_had_enough(self, each_s: float, deadline_s: float) -> bool:
        if self._turns < FEWEST_TURNS:
            return False
        if len(self.trials) == 1 < len(self.arms) or self._context.clock() > deadline_s:
            return True
        timed_s = max(trial.timed_s for trial in self.trials)
        return timed_s >= each_s and (self._turns >= USUAL_TURNS or len(self.arms) == 1)

    def _retire(self, trials: Sequence[LiveTrial]) -> None:
        for trial in trials:
            with self._guarded(trial):
                trial.note_memory()
                self.trials.remove(trial)
                trial.close()
