import numpy as np

from fairstep.analysis.measurements import Measurement
from fairstep.analysis.parity import diverges
from fairstep.audit.registry import EITHER, Judgement, rule

_LONG = 4


@rule("finite-loss", "arm", EITHER, needs=["has_model"], needs_turns=False)
def finite_loss(measurement: Measurement) -> Judgement | None:
    """The loss was a number at every step.

    Arithmetic on NaN and infinity runs at another speed than real training, and such a run teaches nothing. It
    only warns if under a tenth of the losses are such and training recovers, as after a batch that has no label.
    """
    losses = {f"round {trial.round}": trial.blocks_of().losses for trial in measurement.logged}
    losses |= {f"round {number}": process.losses for number, process in enumerate(measurement.processes, 1)}
    if measurement.trained:
        losses["its `train_steps`"] = measurement.trained.blocks_of().losses
    if spoilt := [where for where in losses if not np.isfinite(losses[where]).all()]:
        # A shorter trial may end on the very step from which a longer one recovers.
        where = max(spoilt, key=lambda one: len(losses[one]))
        evidence = f"Its loss is NaN or infinite at step {np.isfinite(losses[where]).argmin() + 1} of {where}"
        if diverges(losses[where]) or any(not np.isfinite(losses[one][-_LONG:]).any() for one in spoilt):
            return Judgement("fail", f"{evidence}.", "Mend the training first: try a lower learning rate, or clipping.")
        return Judgement("warn", f"{evidence}, and then recovers.", "Look for a batch that has nothing to learn from.")
    if steps := sum(map(len, losses.values())):
        return Judgement("pass", f"Its loss is finite at all {steps:,} steps.")
    can = measurement.capabilities  # Of an arm that takes turns, `loss-parity` says that it reports none.
    return Judgement("unknown", "Its log has no loss.") if can.times_steps and not can.takes_turns else None
