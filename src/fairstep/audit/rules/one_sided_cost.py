from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.measurements import Measurement
from fairstep.audit.evidence import UNCOUNTED_FAULTS, because_of, both, denormal_share, fault_share, uninspected
from fairstep.audit.registry import EITHER, Judgement, rule

FAULTS_BY, DENORMALS_BY, TIMES = 0.15, 0.05, 3


@rule("one-sided-cost", "comparison", EITHER, "an avoidable cost slowed only one side")
def one_sided_cost(comparison: Comparison) -> Judgement | None:
    """Page faults or denormal numbers do not slow down only one side, unless a declared difference explains it.

    The rule applies to variants that differ only in `vars` or in nothing, because another library, size or precision
    may legitimately allocate memory and underflow differently. It fails if one side has three times the other's share
    of such a cost, and also spends 15% more of its time on page faults or has 5% more denormal values. If the losses
    agree, denormal values are compared only in the first, untimed steps. Removing such a cost by `tune` is no fault.
    """
    if set(comparison.differs) - {"vars"} or comparison.is_of_a_tuning:
        return None
    # Values pass through the denormals as they decay, and the sides' last inspections are of different steps.
    denormals = _early_denormals if comparison.agreement.losses == "same" else denormal_share
    costs = (
        ("spends {} of each step getting memory from the system", fault_share, FAULTS_BY),
        ("has {} of its values so close to zero that they are slow (denormal)", denormals, DENORMALS_BY),
    )
    uncounted = [side for side in comparison.sides if side.execution.usage and side.execution.usage.page_faults is None]
    for what, share_of, least in costs[1:] if uncounted else costs:
        for side, other in (comparison.sides, comparison.sides[::-1]):
            own, others = share_of(side), share_of(other)
            if own is None or others is None:
                return uninspected(*comparison.sides)
            if own >= max(others + least, TIMES * others):
                evidence = f"{side.title} {what.format(f'{own:.0%}')}, against {others:.0%} for {other.title}."
                remedy = (
                    "Give both sides the same allocator settings and the same data. If this difference is what you "
                    "want to measure, add a waiver for this check to the suite file."
                )
                return Judgement("fail", evidence, remedy, gains=other.label)
    if uncounted:
        return because_of(uncounted[0], comparison.sides, UNCOUNTED_FAULTS)
    return Judgement("pass", f"Page faults and denormal numbers cost {both(comparison.sides)} about the same.")


def _early_denormals(side: Measurement) -> float | None:
    return side.start.denormal_share if side.start else None
