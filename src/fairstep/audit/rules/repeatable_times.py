from fairstep.analysis.measurements import Measurement
from fairstep.audit.registry import NEITHER, Judgement, rule

WARN_FROM = 1.75


@rule("repeatable-times", "arm", NEITHER, "the step time repeats from process to process")
def repeatable_times(measurement: Measurement) -> Judgement | None:
    """The separate processes of a variant took about the same time for a step.

    The rule warns if the mean step of the slowest process takes 1.75 times as long as that of the fastest. On a machine
    that is shared or that throttles, this can happen with no other program in sight. It is not a failure, because the
    intervals already show it, and because a drift that affects both sides cancels out in their ratio.
    """
    seconds, items = measurement.timing.series.by_round()
    spread = (seconds / items).max() / (seconds / items).min()
    measured = f"slowest process took {spread:.2f} times as long for each item as its fastest"
    if spread < WARN_FROM:
        return Judgement("pass", f"Its {measured}.")
    evidence = f"It varied in speed, so its step time and its projected times are rough. Its {measured}."
    remedy = (
        "Rely on ratios between variants on this machine, which were timed side by side. For absolute times, use a "
        "steadier machine."
    )
    return Judgement("warn", evidence, remedy)
