import statistics

from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.searches.times import TimeToTarget
from fairstep.audit.evidence import both
from fairstep.audit.registry import EITHER, Judgement, rule
from fairstep.records.model import TRAINING_LOSS

APART_FROM = 0.1
"""Of the way from the start to the target."""


@rule("same-metric", "comparison", EITHER, "both sides begin equally far from the target")
def same_metric(comparison: Comparison) -> Judgement | None:
    """Before they train, both sides have about the same value of the target's metric.

    The rule warns if their values do not overlap over the seeds, and are a tenth of the way to the target apart. One
    side may then begin from better weights, or be evaluated on other data or by another formula. For a target on the
    training loss, it compares the losses of the first step.
    """
    if not (race := comparison.race):
        return None
    theirs, ours = map(_starts, race.sides)
    if not (theirs and ours):
        return Judgement("unknown", f"The metric was not read before {both(comparison.sides)} had begun to train.")
    middles, level = [statistics.median(theirs), statistics.median(ours)], race.baseline.target.level
    overlap = min(theirs) <= max(ours) and min(ours) <= max(theirs)
    if overlap or abs(middles[0] - middles[1]) <= APART_FROM * max(abs(middle - level) for middle in middles):
        return Judgement("pass", f"It begins about as far from the target as {comparison.baseline.title}.")
    ahead = comparison.sides[race.baseline.target.sign * middles[1] < race.baseline.target.sign * middles[0]]
    evidence = f"It begins at {middles[1]:.4g}, while {comparison.baseline.title} begins at {middles[0]:.4g}."
    remedy = "Check that both compute the metric in the same way, on the same data."
    return Judgement("warn", evidence, remedy, gains=ahead.label)


def _starts(time: TimeToTarget) -> list[float]:
    if time.target.metric == TRAINING_LOSS and not time.target.pattern:
        firsts = [loss for one in time.arrivals for loss in one.trial.losses("first")[:1]]
    else:
        firsts = [score.reading for one in time.arrivals for score in one.trial.scores[:1] if not score.step]
    return [first for first in firsts if first is not None]
