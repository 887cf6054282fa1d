from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.measurements import Measurement
from fairstep.audit.evidence import UNCOUNTED_FAULTS, denormal_share, fault_share, uninspected
from fairstep.audit.registry import EITHER, Judgement, rule

FAULTS_BY, DENORMALS_BY, TIMES = 0.15, 0.05, 3


@rule("one-sided-cost", "comparison", EITHER)
def one_sided_cost(comparison: Comparison) -> Judgement | None:
    """Where nothing declared explains it, neither side is slowed by page faults or denormals alone.

    It applies to arms that differ in `vars` or in nothing, since another library, size or dtype may honestly allocate
    and underflow otherwise. It fails if one side has three times the other's share, and 15% more of its time in
    faults or 5% more denormal operands. Where the losses agree, denormals are compared in the parity check alone.
    """
    if set(comparison.differs) - {"vars"}:
        return None
    # Values pass through the denormals as they decay, and the sides' last inspections are of different steps.
    denormals = _early_denormals if comparison.agreement.losses == "same" else denormal_share
    costs = (
        ("of its time in page faults", fault_share, FAULTS_BY),
        ("denormal operands", denormals, DENORMALS_BY),
    )
    is_counted = not any(side.execution.usage and side.execution.usage.page_faults is None for side in comparison.sides)
    for what, share_of, least in costs if is_counted else costs[1:]:
        for side, other in (comparison.sides, comparison.sides[::-1]):
            own, others = share_of(side), share_of(other)
            if own is None or others is None:
                return uninspected(side, other)
            if own >= max(others + least, TIMES * others):
                evidence = f"{side.label} has {own:.0%} {what}, and {other.label} {others:.0%}."
                remedy = "Give both the same allocator and data. If this is the very question, waive the rule."
                return Judgement("fail", evidence, remedy, gains=other.label)
    if not is_counted:
        return UNCOUNTED_FAULTS
    return Judgement("pass", "Page faults and denormals cost both sides alike.")


def _early_denormals(side: Measurement) -> float | None:
    return side.start.denormal_share if side.start else None
