from fairstep.analysis.measurements import Measurement
from fairstep.audit.registry import ITSELF, Judgement, rule

FAIL_FROM = 4


@rule("recompiles", "arm", ITSELF)
def recompiles(measurement: Measurement) -> Judgement | None:
    """Nothing was compiled once the turns had begun.

    A step that compiles is counted as start-up, and its turn is taken again. That is right for a cost that is paid
    once, such as for a short last batch, which only warns. Four in one trial fail, since a long run would go on
    paying.
    """
    if not measurement.ok:
        return None
    late = []
    for trial in measurement.logged:
        phases = [block.phase for block in trial.blocks]
        after = trial.blocks[max((place for place, phase in enumerate(phases) if phase == "warmup"), default=0) :]
        late.append([ns for block in after if block.phase == "compile" for ns in block.step_ns])
    if not (most := max(late, key=len)):
        return Judgement("pass", "Nothing was compiled during its turns.") if measurement.arm.mode != "eager" else None
    evidence = (
        f"{len(most)} of a trial's steps compiled during its turns, for {sum(most) / 1e9:.1f} s that count as start-up."
    )
    remedy = "Give the arm `vars: {TORCH_LOGS: recompiles}` to see why. Changing shapes are the usual cause."
    return Judgement("fail" if len(most) >= FAIL_FROM else "warn", evidence, remedy)
