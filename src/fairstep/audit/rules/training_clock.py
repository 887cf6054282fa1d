from fairstep.analysis.measurements import Measurement
from fairstep.audit.registry import NEITHER, Judgement, rule


@rule("training-clock", "arm", NEITHER, "a step took as long in the whole training")
def training_clock(measurement: Measurement) -> Judgement | None:
    """The steps of the trainings to a target took as long as those that were timed side by side.

    The time to a target is its steps at the time of a step in the turns. That is wrong if a step's cost changes later
    in training, as when sequences grow or layers are unfrozen. The rule warns if the mean step on the trainings' own
    clocks is a tenth or more away, and each figure lies outside the other's interval. The interval of the time is then
    widened to hold both. The same is done for the ratio of two variants.
    """
    if not (time := measurement.to_target):
        return None
    if not time.own_step_s:
        return Judgement("unknown", "It made too few finite steps in its trainings for their time to be checked.")
    if not (own := time.other_step_s):
        return Judgement("pass", "Its steps took about as long in its trainings as when they were timed side by side.")
    evidence = (
        f"Its steps took {own.value / time.step_s.value:.2f} times as long in its trainings to the target as when they "
        "were timed side by side, so the interval of its time was widened to hold both."
    )
    remedy = "If the machine was busy, train on an idle one. Otherwise a step's cost changes during the training."
    return Judgement("warn", evidence, remedy)
