from fairstep.analysis.comparisons import Comparison
from fairstep.audit.evidence import listing, undeclared_precision, uninspected
from fairstep.audit.excuses import without_params
from fairstep.audit.registry import EITHER, Judgement, rule


@rule("same-precision", "comparison", EITHER, "both sides compute in the same precision")
def same_precision(comparison: Comparison) -> Judgement | None:
    """The sides differ in precision only as far as their `dtype` says.

    The rule fails if only one side switches on autocast, TF32, fast-math or the flushing of denormal numbers, whether
    in its code or through `vars`. It fails even if the losses agree. If `params` choose a precision, `declared-work`
    names that difference instead.
    """
    said = _compared(comparison)
    if not comparison.has_other_settings:
        return said
    return without_params(_compared, comparison) or (None if said.outcome == "fail" else said)


def _compared(comparison: Comparison) -> Judgement:
    theirs, ours = comparison.sides
    if not (theirs.start and ours.start):
        return uninspected(theirs, ours)
    looks = [(theirs.start, ours.start)]
    if theirs.end and ours.end and not comparison.is_control:
        looks.append((theirs.end, ours.end))
    for seen in looks:
        for side, other, own, others in ((ours, theirs, *seen[::-1]), (theirs, ours, *seen)):
            if alone := undeclared_precision(side, own) - undeclared_precision(other, others):
                evidence = (
                    f"{side.title} uses {listing(sorted(alone))} and {other.title} does not, although the suite file "
                    "does not ask for that."
                )
                remedy = "Choose the precision with `dtype` in the suite file, or use the same setting on both sides."
                return Judgement("fail", evidence, remedy, gains=(other if alone == {"fp64"} else side).label)
    return Judgement(
        "pass", f"It computes in the same precision as {theirs.title}, apart from any difference in `dtype`."
    )
