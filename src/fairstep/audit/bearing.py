"""Whether a warning could change a comparison's verdict."""

from collections.abc import Mapping, Sequence

from fairstep.analysis.comparisons import Comparison, verdict_of
from fairstep.analysis.measurements import Measurement
from fairstep.audit.registry import ITSELF, NEITHER, OTHER_HOSTS, RIVALS
from fairstep.audit.results import Claim, Finding


def flattered(claim: Claim, warnings: Sequence[Finding], costs: Mapping[Measurement, float]) -> set[Measurement]:
    """The sides that one rule's warnings may have helped to their verdict. With none, it stands whatever they did.

    `costs` has the share of each arm's time that goes on what the rule looks for, where that is known.
    """
    comparison = claim.comparison
    baseline, candidate = comparison.sides
    if all(0 <= costs.get(side, 1) < 1 for side in comparison.sides):
        without = comparison.speedup.scaled((1 - costs[baseline]) / (1 - costs[candidate]))
        if verdict_of(without, comparison.margin, fair=True) == claim.verdict:
            return set()
        favoured = {min(comparison.sides, key=costs.__getitem__)}
    else:
        favoured = {side for finding in warnings for side in _favoured(finding, comparison)}
    loser = {"faster": baseline, "slower": candidate}.get(claim.verdict)
    return favoured - {loser}


def _favoured(finding: Finding, comparison: Comparison) -> list[Measurement]:
    gains, own = finding.judgement.gains, finding.measurement
    if gains == NEITHER:
        return []
    if gains == OTHER_HOSTS:
        return [side for side in comparison.sides if side.run.host != finding.run.host]
    if own and gains in (ITSELF, RIVALS):
        return [own if gains == ITSELF else comparison.rival_of(own)]
    return [side for side in comparison.sides if side.label == gains] or list(comparison.sides)
