from fairstep.analysis.comparisons import Comparison
from fairstep.audit.changes import changes_of, flops_ratio
from fairstep.audit.registry import EITHER, Judgement, rule


@rule("declared-work", "comparison", EITHER, "the two sides train in the same way")
def declared_work(comparison: Comparison) -> Judgement | None:
    """If the sides are allowed to train differently, the report says how they differ.

    Where `params`, `source` or the commands of two scripts differ, the sides may do different work. The rule then
    warns, and names what differs: the trainable weights, the optimizer, the items in a step, the arithmetic (FLOPs) for
    each item, the precision, the tensor operations and the losses. It also warns if `params` or the commands differ and
    Fairstep could not look inside the steps of a side.

    The ratio of such a comparison is one of throughput only. A side may process more items a second and still need
    longer to reach the same loss.
    """
    if not comparison.is_declared:
        return None
    remedy = (
        "More items a second need not mean faster learning. If this changes what the model learns, give the "
        "workload a `target`."
    )
    theirs, ours = comparison.sides
    if changes := changes_of(comparison):
        listed = "; ".join(change.text for change in changes)
        ratio = flops_ratio(comparison)
        gains = None if ratio is None else (ours if ratio < 1 else theirs).label
        return Judgement("warn", f"It does different work from {theirs.title}: {listed}.", remedy, gains=gains)
    ways = {"script": "runs another command than", "params": "has different `params` from"}
    way = next((ways[key] for key in ways if key in comparison.differs), "runs different code from")
    differing = f"It {way} {theirs.title}"
    if comparison.agreement.losses != "unknown" and all(side.start for side in comparison.sides):
        return Judgement("pass", f"{differing}, but no difference was seen in their work.")
    evidence = f"{differing}, and Fairstep could not see whether the two do the same work."
    return Judgement("warn", evidence, remedy) if comparison.has_other_settings else Judgement("unknown", evidence)
