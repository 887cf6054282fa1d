from fairstep.analysis.agreement import Parting
from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.parity import diverges
from fairstep.audit.evidence import unrepeatable
from fairstep.audit.excuses import SHIFTED
from fairstep.audit.registry import EITHER, NEITHER, Judgement, Outcome, rule

_REMEDY = "Look for code that depends on the step's number, the clock or a variable."


@rule("late-losses", "comparison", EITHER)
def late_losses(comparison: Comparison) -> Judgement | None:
    """The losses still agree after the parity check has ended.

    The two long first trials are compared step by step. Rounding parts them gradually, so it fails if their gap grows
    a thousandfold within two steps, to 0.5% or more. Across devices or modes that only warns, and it cannot be seen
    where they never agreed, as with dropout in two libraries. Two CPU arms that differ in `vars` at most, and whose
    losses were identical for twenty steps, fail on any gap of 0.01%. It only warns if their random streams had shifted
    by then, and is unknown if an arm also parts from its own repeat. It warns if their mean losses over the last third
    differ by a fifth of the largest loss. It does not apply where `params` or `source` differ.
    """
    if not comparison.candidate.capabilities.has_model or comparison.is_declared:
        return None
    if any(diverges(side.logged[0].blocks_of().losses) for side in comparison.sides):
        return None  # `finite-loss` says so.
    agreement, label = comparison.agreement, comparison.baseline.label
    if agreement.unrepeatable:
        return unrepeatable(agreement.unrepeatable)
    if agreement.opening and agreement.opening.parts_at:
        return None  # `loss-parity` says so.
    if agreement.parting:
        return _parted(comparison, agreement.parting)
    if (ending := agreement.ending) is None:
        remedy = "Raise the suite's `budget`."
        return Judgement("unknown", "Its trials are hardly longer than the parity check.", remedy)
    other, own = ending.means
    evidence = f"Up to step {ending.steps:,} its loss comes to {own:.4g}, and that of {label} to {other:.4g}."
    if agreement.losses == "different":
        remedy = f"{_REMEDY} The training may also be unstable."
        return Judgement("warn", f"{evidence} They do not learn alike.", remedy)
    return Judgement("pass", evidence)


def _parted(comparison: Comparison, parting: Parting) -> Judgement:
    label, step = comparison.baseline.label, parting.step
    if parting.before is None:
        evidence = f"Its losses are those of {label} bit for bit, and part from them at step {step}."
    else:
        evidence = (
            f"Its loss agrees with that of {label} to {parting.before:.0e}, and at step {step} is suddenly "
            f"{min(parting.gap, 1):.1%} away."
        )
    if comparison.is_shifted_by(step):
        return Judgement("warn", f"{evidence} {SHIFTED}", gains=NEITHER)
    outcome: Outcome = "warn" if {"device", "mode"} & set(comparison.differs) else "fail"
    return Judgement(outcome, evidence, _REMEDY)
