from fairstep.analysis.comparisons import Comparison
from fairstep.audit.changes import changes_of
from fairstep.audit.registry import Judgement, rule


@rule("declared-work", "comparison", "the side that does less for each item")
def declared_work(comparison: Comparison) -> Judgement | None:
    """A comparison of different training is read as throughput only.

    Where `params` or `source` differ, the sides may do other work. It then warns, and names what differs: the trainable
    weights, the optimizer, the items of a step, the FLOPs for each item, the precision, the operations and the losses.
    A larger batch or a smaller model may process more items a second and still need longer to reach the same loss.
    It also warns where `params` differ and a side could not be inspected.
    """
    if not comparison.is_declared:
        return None
    remedy = "If that changes what is learnt, also train both to the quality that you need."
    key = "params" if "params" in comparison.differs else "source"
    differing = f"It differs from {comparison.baseline.label} in its `{key}`"
    if changes := changes_of(comparison):
        listed = "; ".join(change.text for change in changes)
        return Judgement("warn", f"{differing}, and {listed}. Throughput is not time to quality.", remedy)
    if comparison.agreement.losses != "unknown" and all(side.start for side in comparison.sides):
        return Judgement("pass", f"{differing}, and no other work was seen.")
    if key == "source":
        return Judgement("unknown", f"{differing}, and there is too little evidence to say whether its work does.")
    evidence = f"{differing}, so the ratio compares items per second. Throughput is not time to quality."
    return Judgement("warn", evidence, remedy)
