from fairstep.analysis.agreement import Parting
from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.parity import diverges
from fairstep.audit.evidence import LONGER, unrepeatable
from fairstep.audit.excuses import SHIFTED
from fairstep.audit.registry import EITHER, NEITHER, Judgement, Outcome, rule

_REMEDY = "Look for code that depends on the step's number, the clock or an environment variable."


@rule("late-losses", "comparison", EITHER, "the losses still agree later in training")
def late_losses(comparison: Comparison) -> Judgement | None:
    """The losses of the two sides still agree after the first steps, which `loss-parity` checks.

    The rule compares, step by step, the losses of each side's first process, which is the longest. Rounding makes
    losses drift apart gradually, so the rule fails if their gap grows a thousandfold within two steps and reaches 0.5%
    or more. If the sides differ in `device` or `mode`, that is only a warning. Such a jump cannot be seen if the losses
    never agreed, as with dropout in two different libraries.

    The rule is stricter for two CPU variants that differ at most in `vars`. If their losses were identical for twenty
    steps, any gap of 0.01% fails.

    A gap is only a warning if the sides were drawing different random numbers by then, and the result is unknown if a
    side also differs from its own repeat. The rule also warns if the mean losses over the last third of the steps
    differ by a fifth of the largest loss. It does not apply where `params` or `source` differ.
    """
    if not comparison.candidate.capabilities.has_model or comparison.is_declared:
        return None
    if any(diverges(side.logged[0].blocks_of().losses) for side in comparison.sides):
        return None  # `finite-loss` says so.
    agreement, baseline = comparison.agreement, comparison.baseline.title
    if agreement.unrepeatable:
        return unrepeatable(agreement.unrepeatable, comparison)
    if agreement.opening and agreement.opening.parts_at:
        return None  # `loss-parity` says so.
    if agreement.parting:
        return _parted(comparison, agreement.parting)
    if (ending := agreement.ending) is None:
        return Judgement(
            "unknown", f"It ran too few steps to compare its later losses with those of {baseline}.", LONGER
        )
    other, own = ending.means
    reaches = f"reaches a loss of {own:.4g} by step {ending.steps:,}, where {baseline} reaches {other:.4g}."
    if agreement.losses == "different":
        remedy = f"{_REMEDY} The training may also be unstable."
        return Judgement("warn", f"It learns differently from {baseline}. It {reaches}", remedy)
    return Judgement("pass", f"It {reaches}")


def _parted(comparison: Comparison, parting: Parting) -> Judgement:
    baseline, step = comparison.baseline.title, parting.step
    if parting.before is None:
        evidence = f"It has exactly the same losses as {baseline} at first, but different ones from step {step}."
    else:
        evidence = (
            f"It has nearly the same losses as {baseline} at first (a relative gap of {parting.before:.0e}), but at "
            f"step {step} they suddenly differ by {min(parting.gap, 1):.1%}."
        )
    if comparison.is_shifted_by(step):
        return Judgement("warn", f"{evidence} {SHIFTED}", gains=NEITHER)
    outcome: Outcome = "warn" if {"device", "mode"} & set(comparison.differs) else "fail"
    return Judgement(outcome, evidence, _REMEDY)
