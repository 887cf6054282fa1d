from fairstep.analysis.agreement import Opening
from fairstep.analysis.comparisons import Comparison
from fairstep.audit.evidence import AGAIN, unrepeatable
from fairstep.audit.excuses import SHIFTED, unless_declared
from fairstep.audit.registry import EITHER, NEITHER, Judgement, rule

_REMEDY = (
    "Make both arms compute the same thing: look for code that depends on a variable, a library version, the "
    "clock or an unseeded generator. If they are meant to differ, say so with the arm's `params`."
)


@rule("loss-parity", "comparison", EITHER)
@unless_declared
def loss_parity(comparison: Comparison) -> Judgement:
    """Both sides compute the same losses.

    In a trial of its own, each arm trains from the same seed, with its own `params`, and with dropout masks that do not
    depend on the library. The losses may differ by 0.01% at the first step, or 0.4% in tf32 and fp16, or 3% in bf16,
    and by that much again with every ten steps. A rounding check then repeats that trial with rounding errors of that
    dtype added to each product and sum. Where it drifts further, ten times its drift is allowed. A larger gap fails. It
    only warns if the sides' random streams had shifted by then, and is unknown if an arm differs as much from its own
    repeat. It also warns if a compiled or graphed arm could be checked only eagerly, because its step draws random
    numbers. Where a side has no such trial, the first timed steps are compared.
    """
    baseline, candidate = comparison.sides
    agreement = comparison.agreement
    if agreement.unrepeatable and not (agreement.parting or agreement.ending):
        return unrepeatable(agreement.unrepeatable)
    if (opening := agreement.opening) is None and baseline.check and candidate.check:
        return Judgement("unknown", "A side reports no losses.", "Have the trainer reply with each step's `loss`.")
    if opening is None or (opening.parts_at and agreement.losses == "unknown"):
        return Judgement("unknown", "A side has no parity check.", AGAIN)
    if opening.parts_at:
        return _parted(comparison, opening, opening.parts_at)
    if comparison.is_declared and agreement.losses == "different":
        return _parted_late(comparison)
    if not opening.steps:
        return Judgement("unknown", "Rounding alone parts this workload's losses at once.")
    closeness = f"agree to {opening.widest:.1e}, relative," if opening.widest else "are identical"
    results = "losses" if candidate.capabilities.has_model else "results"
    evidence = f"Its {results} and those of {baseline.label} {closeness} over the first {opening.steps} steps."
    for side in comparison.sides if opening.is_check else ():
        path = side.execution.path
        if side.check and side.execution.paths and path not in side.check.blocks_of().paths:
            remedy = "To check that code too, measure once without dropout or other randomness in the step."
            return Judgement("warn", f"{evidence} But {side.label} was checked eagerly, not as `{path}`.", remedy)
    return Judgement("pass", evidence)


def _parted(comparison: Comparison, opening: Opening, step: int) -> Judgement:
    label = comparison.baseline.label
    trials = [side.check if opening.is_check and side.check else side.logged[0] for side in comparison.sides]
    theirs, ours = (trial.losses()[step - 1] for trial in trials)
    if comparison.is_shifted_by(step):
        return Judgement("warn", f"Its losses part from those of {label} at step {step}. {SHIFTED}", gains=NEITHER)
    if theirs is None or ours is None:
        evidence = f"At step {step} a loss is not finite, so its work cannot be matched with {label}."
        return Judgement("fail", evidence, "Mend the training first.")
    evidence = (
        f"It does other work than {label}: at step {step} its loss is {ours:.6g} against "
        f"{theirs:.6g}, a gap of {opening.gap:.2%} where rounding explains {opening.allowed:.2%}."
    )
    return Judgement("fail", evidence, _REMEDY)


def _parted_late(comparison: Comparison) -> Judgement:
    """Where nothing is declared, this is for `late-losses` to say."""
    step = comparison.agreement.parts_at or 0
    evidence = f"Its losses start as those of {comparison.baseline.label} do, and have parted by step {step:,}."
    if comparison.is_shifted_by(step):
        return Judgement("warn", f"{evidence} {SHIFTED}", gains=NEITHER)
    return Judgement("fail", evidence, _REMEDY)
