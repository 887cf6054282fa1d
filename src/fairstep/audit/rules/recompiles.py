import numpy as np

from fairstep.analysis.measurements import Measurement
from fairstep.audit.registry import ITSELF, Judgement, rule

FAIL_FROM = 4


@rule("recompiles", "arm", ITSELF)
def recompiles(measurement: Measurement) -> Judgement | None:
    """Nothing was compiled once the turns had begun.

    A step that compiles is counted as start-up, and its turn is taken again. That is right for a cost that is paid
    once, such as for a short last batch, which only warns. Four in one trial fail, since a long run would go on
    paying, unless both sides do so alike.
    """
    late = []
    for trial in measurement.logged:
        blocks = trial.blocks_of()
        since = np.flatnonzero(blocks.are("warmup")).max(initial=0)
        compiled = blocks.are("compile") & (np.arange(len(blocks)) >= since)
        late.append(blocks.step_ns[np.repeat(compiled, blocks.sizes)].tolist())
    if not (most := max(late, key=len)):
        return Judgement("pass", "Nothing was compiled during its turns.") if measurement.arm.mode != "eager" else None
    evidence = (
        f"{len(most)} of a trial's steps compiled during its turns, for {sum(most) / 1e9:.1f} s that count as start-up."
    )
    remedy = "Give the arm `vars: {TORCH_LOGS: recompiles}` to see why. Changing shapes are the usual cause."
    return Judgement("fail" if len(most) >= FAIL_FROM else "warn", evidence, remedy, habit=float(len(most)))
