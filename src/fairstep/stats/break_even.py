"""After how many steps a slower start has been paid back by faster steps."""

from fairstep.stats.intervals import Estimate


def break_even(extra_start_s: float, slow_step_s: Estimate, speedup: Estimate) -> Estimate | None:
    """In steps of the arm that starts sooner. None unless the other clearly starts later and is clearly faster.

    The start-ups were timed once, at another moment than the steps. So `slow_step_s` should be a prediction, whose
    interval holds the host's drift between two such moments.
    """
    if extra_start_s <= 0 or speedup.low is None or speedup.high is None or speedup.low <= 1:
        return None

    def steps(step_s: float, ratio: float) -> float:
        return 1 + extra_start_s / (step_s * (1 - 1 / ratio))  # Start-up includes the first step.

    value = steps(slow_step_s.value, speedup.value)
    if slow_step_s.low is None or slow_step_s.high is None:
        return Estimate(value)
    return Estimate(value, steps(slow_step_s.high, speedup.high), steps(slow_step_s.low, speedup.low))
