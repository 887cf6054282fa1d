import math

from fairstep.analysis.comparisons import Comparison
from fairstep.audit.evidence import both
from fairstep.audit.registry import EITHER, Judgement, rule
from fairstep.stats.targets.medians import median_steps

NEAR_FROM = 0.5
"""Of the winner's steps to the target."""


@rule("target-range", "comparison", EITHER, "the result holds at nearby targets")
def target_range(comparison: Comparison) -> Judgement | None:
    """The variant that reaches the target first has a similar lead at somewhat easier targets.

    A target can be picked to flatter: just beyond where the other side levels off, or just after the two curves cross.
    The rule looks at the readings that the winner passed in the second half of its way. It warns if the other side
    clearly reached one of those first, or if the lead there is clearly less than half as large, on a logarithmic scale.
    No training goes beyond the target, so harder targets are not seen.
    """
    if not (race := comparison.race) or not ((race.speedup.low or 0) > 1 or (race.speedup.high or math.inf) < 1):
        return None
    is_candidate = (race.speedup.low or 0) > 1
    winner, time = (comparison.candidate, race.candidate) if is_candidate else (comparison.baseline, race.baseline)
    leads = {level: (one if is_candidate else one.inverse()).unbounded for level, one in race.easier}
    near = [one for one in leads if (median_steps(time.crossings(one)) or 0) >= NEAR_FROM * (time.steps.value or 0)]
    if not near:
        return Judgement(
            "unknown", f"There are too few readings to compare {both(comparison.sides)} at easier targets."
        )
    at_target = (race.speedup if is_candidate else race.speedup.inverse()).unbounded
    level = min(near, key=lambda one: leads[one].high or math.inf)
    lead, loser = leads[level], comparison.rival_of(winner)
    if (lead.high or math.inf) >= min(at_target.low or 1, math.sqrt(at_target.value)):
        return Judgement(
            "pass", f"No somewhat easier target clearly takes away the lead of {winner.title} over {loser.title}."
        )
    there = (
        f"{loser.title} gets there first" if (lead.high or 1) < 1 else f"it is at most {lead.high:.2f} times as fast"
    )
    evidence = f"The lead of {winner.title} over {loser.title} depends on the target: at {level:g}, {there}."
    remedy = "Check that the target is the quality that you need. The report plots the ratio for each target."
    return Judgement("warn", evidence, remedy, gains=winner.label)
