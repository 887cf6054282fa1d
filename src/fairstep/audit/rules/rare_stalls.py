import numpy as np

from fairstep.analysis.measurements import Measurement
from fairstep.audit.registry import EITHER, Judgement, rule
from fairstep.stats.periodic import find_period

STALL = 4
FEW_PER_TRIAL = 2
WARN_SHARE = 0.05


@rule("rare-stalls", "arm", EITHER)
def rare_stalls(measurement: Measurement) -> Judgement | None:
    """The mean does not hang on a handful of very slow steps.

    A stall is a step four times as long as its trial's median, such as a loader's restart. Stalls stay in the mean.
    But with no fixed period and fewer than two in a trial, luck decides how many were timed, so it warns if they cost
    5%.
    """
    if period := find_period([trial.blocks_of().step_ns for trial in measurement.trials]):
        return Judgement("pass", f"It stalls every {period.steps:,} steps, which the mean includes at that rate.")
    stalls_ns: list[float] = []
    for steps in (blocks.step_ns for blocks in measurement.execution.counted if blocks):
        usual = np.median(steps)
        stalls_ns += (steps[steps > STALL * usual] - usual).tolist()
    share = sum(stalls_ns) / 1e9 / np.sum(measurement.timing.series.seconds)
    evidence = f"{len(stalls_ns):,} of its {measurement.timing.timed_steps:,} timed steps stalled"
    if share < WARN_SHARE or len(stalls_ns) >= FEW_PER_TRIAL * len(measurement.trials):
        return Judgement("pass", f"{evidence}, for {share:.1%} of the time.")
    remedy = "Raise the suite's `budget`, so that each trial holds several. A loader's restart is the usual cause."
    return Judgement("warn", f"Only {evidence}, yet for {share:.0%} of the time: too few to know their share.", remedy)
