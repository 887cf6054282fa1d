import numpy as np

from fairstep.analysis.measurements import Measurement
from fairstep.audit.registry import ITSELF, Judgement, rule

FAIL_FROM = 4


@rule("recompiles", "arm", ITSELF, "compiling had finished before steps were timed")
def recompiles(measurement: Measurement) -> Judgement | None:
    """Nothing was compiled after the timing had begun.

    Fairstep counts a step that compiles as start-up, and times that burst of steps again. That is right for a cost that
    is paid once, such as for a short last batch, so the rule only warns. It fails if four steps of one process
    compiled, because a long training would go on paying that cost. If both sides recompile about equally often, that
    too is only a warning.
    """
    late = []
    for trial in measurement.logged:
        blocks = trial.blocks_of()
        since = np.flatnonzero(blocks.are("warmup")).max(initial=0)
        compiled = blocks.are("compile") & (np.arange(len(blocks)) >= since)
        late.append(blocks.step_ns[np.repeat(compiled, blocks.sizes)].tolist())
    if not (most := max(late, key=len)):
        return Judgement("pass", "It compiled nothing after the warm-up.") if measurement.arm.mode != "eager" else None
    evidence = (
        f"It compiled again after the warm-up, in {len(most)} of the steps of one process. That took "
        f"{sum(most) / 1e9:.1f} s, which is counted as start-up and not in its step time."
    )
    remedy = "To see why, give this variant `vars: {TORCH_LOGS: recompiles}`. Changing shapes are the usual cause."
    return Judgement("fail" if len(most) >= FAIL_FROM else "warn", evidence, remedy, habit=float(len(most)))
