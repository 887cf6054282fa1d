from fairstep.analysis.measurements import Measurement
from fairstep.audit.registry import NEITHER, Judgement, rule

WARN_FROM = 1.75


@rule("repeatable-times", "arm", NEITHER)
def repeatable_times(measurement: Measurement) -> Judgement | None:
    """Its trials took about the same time as each other.

    It warns if the slowest trial's mean step is 1.75 times the fastest's. On a shared or throttling host this happens
    with no other program in sight. It is no failure: the intervals already show it, and a drift that the arms share
    cancels in their ratio.
    """
    seconds, items = measurement.timing.series.by_round()
    spread = (seconds / items).max() / (seconds / items).min()
    evidence = f"Its slowest trial took {spread:.2f} times as long per item as its fastest"
    if spread < WARN_FROM:
        return Judgement("pass", f"{evidence}.")
    remedy = "Rely on ratios within this host, where the arms took turns. For absolute times, use a steadier host."
    return Judgement("warn", f"{evidence}, so its absolute times and projections are rough.", remedy)
