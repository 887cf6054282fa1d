"""Whether a warning could change a comparison's verdict."""

import math
from collections.abc import Mapping, Sequence

from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.measurements import Measurement, rate_of
from fairstep.audit.registry import ITSELF, NEITHER, OTHER_HOSTS, RIVALS
from fairstep.audit.results import Claim, Finding, Results
from fairstep.stats.groups import grouped
from fairstep.stats.verdicts import verdict_of

_MUCH = 1 / 3
"""Of a lead, on a log scale."""


def flattered(claim: Claim, warnings: Sequence[Finding], costs: Mapping[Measurement, float]) -> set[Measurement]:
    """The sides that one rule's warnings may have helped to their verdict. With none, it stands whatever they did.

    `costs` has the share of each arm's time that goes on what the rule looks for, where that is known.
    """
    comparison = claim.comparison
    baseline, candidate = comparison.sides
    if factor := _without(comparison, costs):
        if verdict_of(claim.speedup.scaled(factor), comparison.margin, fair=True) == claim.verdict:
            return set()
        favoured = {min(comparison.sides, key=costs.__getitem__)}
    else:
        favoured = {side for finding in warnings for side in _favoured(finding, comparison)}
    loser = {"faster": baseline, "slower": candidate}.get(claim.verdict)
    return favoured - {loser}


def inflates(claim: Claim, costs: Mapping[Measurement, float]) -> bool:
    """Whether the lead would be much smaller without these costs, although it may remain."""
    factor, ratio = _without(claim.comparison, costs), claim.speedup.value
    if factor is None or claim.verdict == "same":
        return False
    return -math.log(factor) / math.log(ratio) >= _MUCH


def ranking_claims(results: Results) -> list[Claim]:
    """Each case's fastest arm against the others that it was not compared with. A ranking rests on these too."""
    fair = [claim.comparison for claim in results.claims if claim.verdict != "unfair" and claim.comparison.paired]
    fair = [comparison for comparison in fair if not comparison.candidate.log.target]
    met, found = {frozenset(comparison.sides) for comparison in fair}, []
    for arms in grouped(dict.fromkeys(side for one in fair for side in one.sides), lambda m: m.log).values():
        fastest = max(arms, key=rate_of)
        for pair in (Comparison(m, fastest) for m in arms if m is not fastest and {m, fastest} not in met):
            found.append(Claim(pair, verdict_of(pair.speedup, pair.margin, fair=True), [], []))
    return found


def _without(comparison: Comparison, costs: Mapping[Measurement, float]) -> float | None:
    """What would multiply the speedup, if neither side had its cost."""
    if not all(0 <= costs.get(side, 1) < 1 for side in comparison.sides):
        return None
    return (1 - costs[comparison.baseline]) / (1 - costs[comparison.candidate])


def _favoured(finding: Finding, comparison: Comparison) -> list[Measurement]:
    gains, own = finding.judgement.gains, finding.measurement
    if gains == NEITHER:
        return []
    if gains == OTHER_HOSTS:
        return [side for side in comparison.sides if side.run.host != finding.run.host]
    if own and gains in (ITSELF, RIVALS):
        return [own if gains == ITSELF else comparison.rival_of(own)]
    return [side for side in comparison.sides if side.label == gains] or list(comparison.sides)
