from fairstep.analysis.comparisons import Comparison
from fairstep.audit.evidence import undeclared_precision, uninspected
from fairstep.audit.excuses import without_params
from fairstep.audit.registry import EITHER, Judgement, rule


@rule("same-precision", "comparison", EITHER)
def same_precision(comparison: Comparison) -> Judgement | None:
    """Neither side has a precision or a shortcut that the other lacks, but by its `dtype`.

    Autocast, TF32, fast-math and flushed denormals all fail, if one side alone switches them on, whether in its code
    or through `vars`. Their losses may agree all the same. Where `params` choose a precision, `declared-work` names it.
    """
    said = _compared(comparison)
    if "params" not in comparison.differs:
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
                evidence = f"{side.label} uses {', '.join(sorted(alone))} without declaring it, unlike {other.label}."
                remedy = "Declare the precision with the arm's `dtype`, or switch it on for both."
                return Judgement("fail", evidence, remedy, gains=(other if alone == {"fp64"} else side).label)
    return Judgement("pass", "No undeclared precision parts the two.")
