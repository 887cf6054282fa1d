from fairstep.analysis.agreement import Opening
from fairstep.analysis.comparisons import Comparison
from fairstep.audit.evidence import AGAIN, both, unrepeatable
from fairstep.audit.excuses import SHIFTED, unless_declared
from fairstep.audit.registry import EITHER, NEITHER, Judgement, rule

_REMEDY = (
    "Look for code that depends on an environment variable, a library's version, the clock or an unseeded random "
    "number generator. If the sides are meant to differ, give them different `params`."
)


@rule("loss-parity", "comparison", EITHER, "both sides compute the same losses")
@unless_declared
def loss_parity(comparison: Comparison) -> Judgement:
    """Both sides compute the same losses.

    Fairstep trains each variant for a few untimed steps from the same seed, with its own `params`, and with dropout
    masks that do not depend on the library. This is called the parity check. At the first step the losses may differ by
    0.01%, or by 0.4% in tf32 and fp16, or by 3% in bf16. They may differ by that much more with every ten steps.
    Fairstep then repeats those steps and adds rounding errors of that precision to each product and sum. If the losses
    drift further in that repeat, ten times that drift is allowed. A larger gap fails.

    A gap is only a warning if the sides were drawing different random numbers by then, and the result is unknown if a
    side differs as much from its own repeat. The rule also warns if a variant that uses `torch.compile` or a CUDA graph
    could be checked only in eager mode, because its step draws random numbers. If a side has no parity check, its first
    timed steps are compared instead.
    """
    baseline, candidate = comparison.sides
    agreement = comparison.agreement
    if agreement.unrepeatable and not (agreement.parting or agreement.ending):
        return unrepeatable(agreement.unrepeatable, comparison)
    uncompared = f"The losses of {both(comparison.sides)} could not be compared"
    if (opening := agreement.opening) is None and baseline.check and candidate.check:
        evidence = f"{uncompared}, because at least one of them reports none."
        return Judgement("unknown", evidence, "Make the trainer reply with the `loss` of each step.")
    if opening is None or (opening.parts_at and agreement.losses == "unknown"):
        evidence = (
            f"{uncompared}, because the untimed steps that Fairstep runs for this are missing on at least one side."
        )
        return Judgement("unknown", evidence, AGAIN)
    if opening.parts_at:
        return _parted(comparison, opening, opening.parts_at)
    if comparison.is_declared and agreement.losses == "different":
        return _parted_late(comparison)
    if not opening.steps:
        return Judgement("unknown", f"{uncompared}, because rounding alone changes them from the first step.")
    gap = f" (the largest relative gap is {opening.widest:.1e})" if opening.widest else ""
    results = "losses" if candidate.capabilities.has_model else "results"
    closeness = "agree with" if opening.widest else "are identical to"
    evidence = f"Its {results} {closeness} those of {baseline.title} over the first {opening.steps} steps{gap}."
    for side in comparison.sides if opening.is_check else ():
        path = side.execution.path
        if side.check and side.execution.paths and path not in side.check.blocks_of().paths:
            remedy = "To check that code too, measure once without dropout or other randomness in the step."
            caveat = f"But {side.title} could be checked only in eager mode, and it was timed as `{path}`."
            return Judgement("warn", f"{evidence} {caveat}", remedy)
    return Judgement("pass", evidence)


def _parted(comparison: Comparison, opening: Opening, step: int) -> Judgement:
    baseline = comparison.baseline.title
    trials = [side.check if opening.is_check and side.check else side.logged[0] for side in comparison.sides]
    theirs, ours = (trial.losses()[step - 1] for trial in trials)
    if comparison.is_shifted_by(step):
        return Judgement(
            "warn", f"It has different losses from {baseline} from step {step} on. {SHIFTED}", gains=NEITHER
        )
    if theirs is None or ours is None:
        evidence = f"It cannot be compared with {baseline}, because at step {step} a loss is NaN or infinite."
        return Judgement("fail", evidence, "Fix the training first, so that the loss stays finite on both sides.")
    evidence = (
        f"It does not compute the same thing as {baseline}. At step {step} its loss is {ours:.6g} instead of "
        f"{theirs:.6g}, a gap of {opening.gap:.2%} where rounding explains {opening.allowed:.2%}."
    )
    return Judgement("fail", evidence, _REMEDY)


def _parted_late(comparison: Comparison) -> Judgement:
    """Where nothing is declared, this is for `late-losses` to say."""
    step = comparison.agreement.parts_at or 0
    evidence = f"It has the same losses as {comparison.baseline.title} at first, but different ones by step {step:,}."
    if comparison.is_shifted_by(step):
        return Judgement("warn", f"{evidence} {SHIFTED}", gains=NEITHER)
    return Judgement("fail", evidence, _REMEDY)
