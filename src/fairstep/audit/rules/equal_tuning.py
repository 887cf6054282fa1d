from fairstep.analysis.comparisons import Comparison
from fairstep.audit.evidence import both, counted
from fairstep.audit.registry import EITHER, Judgement, rule


@rule("equal-tuning", "comparison", EITHER, "both sides were tuned equally")
def equal_tuning(comparison: Comparison) -> Judgement | None:
    """If either side was tuned for its target, both had the same number of tries.

    The best of many learning rates tends to beat the best of a few, whatever the optimizer. The rule warns if one
    side's `grid` gave it more values to choose from. A side without a grid has had one try.
    """
    if not comparison.race or not any(side.tuning for side in comparison.sides):
        return None
    tries = {side: max(1, side.tuning.tries) if side.tuning else 1 for side in comparison.sides}
    fewer, more = sorted(tries, key=tries.__getitem__)
    if tries[fewer] == tries[more]:
        return Judgement(
            "pass", f"Each of {both(comparison.sides)} was the best of {counted(tries[more], 'try', 'tries')}."
        )
    evidence = f"{more.title} was chosen from {tries[more]} tries, and {fewer.title} from only {tries[fewer]}."
    return Judgement("warn", evidence, "Give each side a `grid` with the same number of values.", gains=more.label)
