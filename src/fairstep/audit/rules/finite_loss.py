import numpy as np

from fairstep.analysis.measurements import Measurement
from fairstep.analysis.parity import diverges
from fairstep.audit.registry import EITHER, Judgement, rule

_LONG = 4


@rule("finite-loss", "arm", EITHER, imports=True)
def finite_loss(measurement: Measurement) -> Judgement | None:
    """The loss was a number at every step.

    Arithmetic on NaN and infinity runs at another speed than real training, and such a run teaches nothing. It
    only warns if under a tenth of the losses are such and training recovers, as after a batch that has no label.
    """
    if not measurement.ok or measurement.is_kernel:
        return None
    trials = measurement.logged + [trial for trial in [measurement.trained] if trial]
    losses = {trial: trial.blocks_of().losses for trial in trials}
    steps = sum(map(len, losses.values()))
    if spoilt := [trial for trial in trials if not np.isfinite(losses[trial]).all()]:
        # A shorter trial may end on the very step from which a longer one recovers.
        trial = max(spoilt, key=lambda one: len(losses[one]))
        where = "its `train_steps`" if trial is measurement.trained else f"round {trial.round}"
        evidence = f"Its loss is NaN or infinite at step {np.isfinite(losses[trial]).argmin() + 1} of {where}"
        if diverges(losses[trial]) or any(not np.isfinite(losses[one][-_LONG:]).any() for one in spoilt):
            return Judgement("fail", f"{evidence}.", "Mend the training first: try a lower learning rate, or clipping.")
        return Judgement("warn", f"{evidence}, and then recovers.", "Look for a batch that has nothing to learn from.")
    if not steps:
        return (
            Judgement("unknown", "Its log has no loss.")
            if measurement.source and measurement.source.timed == "step"
            else None
        )
    return Judgement("pass", f"Its loss is finite at all {steps:,} steps.")
