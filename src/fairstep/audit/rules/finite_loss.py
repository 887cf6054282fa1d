from fairstep.analysis.measurements import Measurement
from fairstep.audit.registry import EITHER, Judgement, rule


@rule("finite-loss", "arm", EITHER, imports=True)
def finite_loss(measurement: Measurement) -> Judgement | None:
    """The loss was a number at every step.

    Arithmetic on NaN and infinity runs at another speed than real training, and such a run teaches nothing.
    """
    if not measurement.ok or measurement.is_kernel:
        return None
    trials = measurement.logged + [trial for trial in [measurement.trained] if trial]
    for trial in trials:
        if None in (losses := trial.losses()):
            where = "its `train_steps`" if trial is measurement.trained else f"round {trial.round}"
            evidence = f"Its loss is NaN or infinite at step {losses.index(None) + 1} of {where}."
            return Judgement("fail", evidence, "Mend the training first: try a lower learning rate, or clipping.")
    steps = sum(len(trial.losses()) for trial in trials)
    if not steps:
        return (
            Judgement("unknown", "Its log has no loss.")
            if measurement.source and measurement.source.timed == "step"
            else None
        )
    return Judgement("pass", f"Its loss is finite at all {steps:,} steps.")
