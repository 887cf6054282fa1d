import numpy as np

from fairstep.analysis.measurements import Measurement
from fairstep.audit.registry import EITHER, Judgement, rule
from fairstep.stats.counted import clean_step_ns
from fairstep.stats.periodic import find_period

STALL = 4
FEW_PER_TRIAL = 2
WARN_SHARE = 0.05


@rule("rare-stalls", "arm", EITHER, "a few very slow steps decide the mean")
def rare_stalls(measurement: Measurement) -> Judgement | None:
    """The mean step time does not depend on a handful of very slow steps.

    A stall is a step that takes four times as long as the median step of its process, as when a data loader restarts.
    Stalls are included in the mean. But if they have no fixed period and there are fewer than two in a process, chance
    decides how many of them were timed. The rule then warns if they take 5% of the time or more.
    """
    if period := find_period([trial.blocks_of().step_ns for trial in measurement.trials]):
        return Judgement("pass", f"It has a very slow step every {period.steps:,} steps, and the mean includes these.")
    stalls_ns: list[float] = []
    for steps in filter(len, map(clean_step_ns, measurement.execution.counted)):
        usual = np.median(steps)
        stalls_ns += (steps[steps > STALL * usual] - usual).tolist()
    share = sum(stalls_ns) / 1e9 / np.sum(measurement.timing.series.seconds)
    stalls = f"very slow steps ({len(stalls_ns):,} of {measurement.timing.timed_steps:,} steps)"
    if share < WARN_SHARE or len(stalls_ns) >= FEW_PER_TRIAL * len(measurement.trials):
        return Judgement("pass", f"It spent {share:.1%} of its time in {stalls}.")
    remedy = (
        "Raise `budget` in the suite file, so that more of them are timed. The usual cause is a data loader that "
        "restarts."
    )
    evidence = (
        f"It spent {share:.0%} of its time in {stalls}. That is too few of them to know how much they cost in a long "
        "training."
    )
    return Judgement("warn", evidence, remedy)
