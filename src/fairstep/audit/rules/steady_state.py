import statistics

from fairstep.analysis.measurements import Measurement
from fairstep.audit.registry import Judgement, rule
from fairstep.records.run import Trial
from fairstep.stats.intervals import FEWEST_ROUNDS, geometric_mean

FAIL_FROM = 1.1
WARN_FROM = 1.05
UNMISTAKABLE = 1.3
CONFIDENCE = 0.99


@rule("steady-state", "arm")
def steady_state(measurement: Measurement) -> Judgement | None:
    """The step time had stopped changing when it was measured.

    In each trial, the median of the last third of the timed steps is set against that of the first third. The
    host's drift goes either way, but a trend of the workload's own recurs in every trial. It fails if the
    trials share a change of 10% or more, at 99% confidence, or if each changes by 30%. A shared change from 5%
    warns.
    """
    if not measurement.ok:
        return None
    changes = [_change(trial) for trial in measurement.trials if len(trial.step_ns("timed")) > 1]
    if len(changes) < FEWEST_ROUNDS:
        return Judgement("unknown", "Too few steps were timed to see a trend.", "Raise the suite's `budget`.")
    typical = geometric_mean(changes, CONFIDENCE)
    assert typical.low is not None
    assert typical.high is not None
    size = max(typical.value, 1 / typical.value)
    shared = typical.low > 1 or typical.high < 1
    in_each = min(changes) >= UNMISTAKABLE or max(changes) <= 1 / UNMISTAKABLE
    change = f"{typical.value - 1:+.0%} from the start of a trial to its end"
    if not (in_each or (shared and size >= WARN_FROM)):
        return Judgement("pass", f"Its {len(changes)} trials share no trend in step time.")
    if typical.value > 1:
        direction, remedy = (
            "slower",
            "Look for something that grows with each step, such as a list or a graph.",
        )
    else:
        direction, remedy = "faster", "Raise the suite's `budget`, which lengthens the warm-up."
    if size >= FAIL_FROM:
        return Judgement(
            "fail", f"It has no steady state: its steps keep getting {direction}, by {change}.", remedy
        )
    return Judgement("warn", f"Its steps get slightly {direction} as they go on, by {change}.", remedy)


def _change(trial: Trial) -> float:
    steps = trial.step_ns("timed")
    third = max(1, len(steps) // 3)
    return statistics.median(steps[-third:]) / statistics.median(steps[:third])
