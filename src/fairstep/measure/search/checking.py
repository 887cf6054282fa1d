"""The loss check of a search: settings that are only meant to be faster must compute what the starting ones do."""

import math
from collections.abc import Sequence

import numpy as np

from fairstep.measure.experiment import Experiment, Placed
from fairstep.measure.spec import TrialSpec
from fairstep.measure.workers.errors import WorkerError
from fairstep.protocol import DTYPES
from fairstep.records.blocks import Numbers
from fairstep.records.trial import Trial
from fairstep.stats.racing.losses import parts_at

_CHECK_STEPS = 3


class LossCheck:
    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        self._checked: dict[str, Numbers | None] = {}

    def objection(
        self, placed: Placed, own: Trial, reference: Placed, theirs: Trial, repeats: Sequence[Trial]
    ) -> str | None:
        """To its `own` losses, which must be `theirs`. `repeats` are trials that all had the same settings."""
        tolerance = DTYPES[placed.arm.dtype].tolerance
        series = [own.blocks_of().losses, theirs.blocks_of().losses]
        first, *later = (trial.blocks_of().losses for trial in repeats)
        by_chance = min(filter(None, (parts_at(first, one, tolerance) for one in later)), default=math.inf)
        if (step := parts_at(series[0], series[1], tolerance)) is None or step >= by_chance:
            return None
        if step == 1 and own.ready and own.ready.capabilities and own.ready.capabilities.is_replayable:
            # Another library, layout or compiler draws other dropout masks. In the parity check, all draw alike.
            checks = [losses for losses in map(self._check, (placed, reference)) if losses is not None]
            series = checks if len(checks) == 2 else series
            step = parts_at(series[0], series[1], tolerance)
        if step is None:
            return None
        return f"At step {step} its loss is {series[0][step - 1]:.6g} instead of {series[1][step - 1]:.6g}."

    def _check(self, placed: Placed) -> Numbers | None:
        name = placed.arm.name
        if name not in self._checked:
            try:
                with self._experiment.trial(TrialSpec(*placed, "check")) as trial:
                    trial.run(("check", _CHECK_STEPS))
                self._checked[name] = trial.log.blocks_of().losses
            except WorkerError:
                self._checked[name] = None
        return self._checked[name]


def loses_its_loss(trial: Trial) -> bool:
    """Whether its last few losses are all NaN or infinite."""
    losses = trial.losses()[-_CHECK_STEPS:]
    return bool(trial.blocks[-1].loss) and not np.any([loss is not None for loss in losses])
