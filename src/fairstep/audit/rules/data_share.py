from fairstep.analysis.measurements import Measurement
from fairstep.analysis.roofline import data_share
from fairstep.audit.registry import RIVALS, Judgement, rule

WARN_FROM = 0.2


@rule("data-share", "arm", RIVALS, "loading data takes little of each step", needs=["has_model"])
def data_is_a_small_part(measurement: Measurement) -> Judgement | None:
    """A step's time goes into the model, and not into making batches.

    The rule warns if loading data takes a fifth of the step or more. A difference between two models then looks smaller
    than it is, or the comparison is really one of data loaders. On a GPU, the rule counts only the time that the GPU's
    own work cannot hide.
    """
    if "data" not in measurement.execution.step_shares:
        return Judgement("unknown", "It has no separate time for loading data.")
    share = float(data_share(measurement))
    evidence = f"It spends {share:.0%} of each step loading data."
    if share < WARN_FROM:
        return Judgement("pass", evidence, cost=share)
    remedy = "Give the data loader more workers, vectorise the sampling, or prepare the batches beforehand."
    return Judgement("warn", evidence, remedy, habit=share, cost=share)
