import numpy as np

from fairstep.analysis.measurements import Measurement
from fairstep.audit.registry import ITSELF, RIVALS, Judgement, rule
from fairstep.records.blocks import joined

FAIL_BELOW, WARN_BELOW, FAIL_ABOVE = 0.75, 0.9, 1.05
_REPLY_S, _REPLY_S_PER_STEP = 1e-3, 5e-6


@rule("own-clock", "arm", ITSELF, "the trainer reports its step times correctly")
def own_clock(measurement: Measurement) -> Judgement | None:
    """A trainer that times itself reports all the time that its steps take.

    Fairstep also times each request to a native trainer from outside, and allows 1 ms plus 5 µs a step for the reply.
    The rule fails if the reported steps usually account for less than 75% of the remaining time, or for more than 105%
    of the whole time. It warns below 90%.
    """
    counted = measurement.execution.counted
    waited_s = joined(blocks.waited_s for blocks in counted)
    if np.isnan(waited_s).all():
        return None
    own_s = joined(blocks.sums(blocks.step_ns) for blocks in counted) / 1e9
    reply_s = _REPLY_S + _REPLY_S_PER_STEP * joined(blocks.sizes for blocks in counted)
    share, at_most = np.nanmedian(own_s / waited_s), np.nanmedian((own_s + reply_s) / waited_s)
    evidence = f"It reports step times that add up to {share:.0%} of the time that Fairstep measured from outside."
    if share > FAIL_ABOVE:
        return Judgement("fail", evidence, "Report each step's own wall time, not CPU time or a total.", gains=RIVALS)
    if at_most < WARN_BELOW:
        remedy = "Time the whole of each step: its data, its update, and any wait for a device."
        return Judgement("fail" if at_most < FAIL_BELOW else "warn", evidence, remedy)
    return Judgement("pass", evidence)
