from fairstep.analysis.comparisons import Comparison
from fairstep.audit.registry import Judgement, rule


@rule("declared-work", "comparison", "the side with the larger batch or the smaller model")
def declared_work(comparison: Comparison) -> Judgement | None:
    """A comparison of different parameters is read as throughput only.

    It warns whenever the arms' `params` differ. A larger batch or a smaller model may process more items a second and
    still need longer to reach the same loss.
    """
    if "params" not in comparison.differs:
        return None
    evidence = (
        f"Its parameters differ from those of {comparison.baseline.label}, so the ratio compares items per "
        "second. Throughput is not time to quality."
    )
    return Judgement("warn", evidence, "If they change what is learnt, also train both to the quality that you need.")
