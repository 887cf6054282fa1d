import numpy as np

from fairstep.analysis.measurements import Measurement
from fairstep.analysis.parity import diverges
from fairstep.audit.registry import EITHER, Judgement, rule

_LONG = 4


@rule("finite-loss", "arm", EITHER, "the loss stayed finite", needs=["has_model"], needs_turns=False)
def finite_loss(measurement: Measurement) -> Judgement | None:
    """The loss was a finite number at every step.

    Arithmetic on NaN and infinity runs at a different speed from real training, and the model learns nothing, so the
    rule fails. It only warns if less than a tenth of the losses are NaN or infinite and the training recovers, as it
    does after a batch without labels.
    """
    losses = {f"process {trial.round}": trial.blocks_of().losses for trial in measurement.logged}
    losses |= {f"process {number}": process.losses for number, process in enumerate(measurement.processes, 1)}
    if measurement.trained:
        losses["its `train_steps`"] = measurement.trained.blocks_of().losses
    if spoilt := [where for where in losses if not np.isfinite(losses[where]).all()]:
        # A shorter trial may end on the very step from which a longer one recovers.
        where = max(spoilt, key=lambda one: len(losses[one]))
        evidence = f"It has a loss that is NaN or infinite at step {np.isfinite(losses[where]).argmin() + 1} of {where}"
        if diverges(losses[where]) or any(not np.isfinite(losses[one][-_LONG:]).any() for one in spoilt):
            return Judgement(
                "fail", f"{evidence}.", "Fix the training first. Try a lower learning rate, or clip the gradients."
            )
        return Judgement(
            "warn", f"{evidence}, but it then recovers.", "Look for a batch that has nothing to learn from."
        )
    if steps := sum(map(len, losses.values())):
        return Judgement("pass", f"It has a finite loss at all {steps:,} steps.")
    can = measurement.capabilities  # Of an arm that takes turns, `loss-parity` says that it reports none.
    return Judgement("unknown", "It has no losses in its log.") if can.times_steps and not can.takes_turns else None
