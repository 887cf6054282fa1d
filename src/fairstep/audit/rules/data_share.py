from fairstep.analysis.measurements import Measurement
from fairstep.analysis.roofline import data_share
from fairstep.audit.registry import RIVALS, Judgement, rule

WARN_FROM = 0.2


@rule("data-share", "arm", RIVALS, needs=["has_model"])
def data_is_a_small_part(measurement: Measurement) -> Judgement | None:
    """Its time goes into the model, and not into making batches.

    It warns from a fifth of the step. Ratios then shrink towards 1, or compare loaders. On a GPU, only what the
    device's own work cannot hide is counted.
    """
    if "data" not in measurement.execution.step_shares:
        return Judgement("unknown", "Its step was not split into parts.")
    evidence = f"Making the data takes {data_share(measurement):.0%} of its step."
    if data_share(measurement) < WARN_FROM:
        return Judgement("pass", evidence)
    remedy = "Vectorise the sampling, give the loader workers, or prepare batches beforehand."
    return Judgement("warn", evidence, remedy, habit=float(data_share(measurement)))
