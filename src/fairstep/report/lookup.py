"""The results by arm and by case, so that nothing has to search all of them for each."""

from fairstep.analysis.measurements import Measurement
from fairstep.analysis.projections import Projection
from fairstep.audit.results import Claim, Finding, Results
from fairstep.stats.groups import grouped


class Lookup:
    def __init__(self, results: Results) -> None:
        self.ran = grouped((m for m in results.measurements if m.ok), lambda m: m.log)
        self.claims = {claim.comparison: claim for claim in results.claims}
        self.leading = {claim.comparison: claim for claim in results.leading_claims}
        self.grids = results.grids
        self.as_candidate = grouped(results.claims, lambda claim: claim.comparison.candidate)
        self.projections = grouped(results.projections, lambda projection: projection.measurement)
        self.findings = grouped(
            (f for f in results.findings if not f.against or f.against.log is f.log), lambda f: f.log
        )
        """Of the case, its arms and the comparisons among them."""
        doubts = (finding for finding in results.findings if finding.judgement.outcome in ("warn", "fail"))
        self._doubts = grouped(doubts, lambda finding: (finding.measurement or finding.log, finding.against))

    def doubts(self, m: Measurement) -> list[Finding]:
        """The warnings and failures of an arm and of its case."""
        return [*self._doubts[m.log, None], *self._doubts[m, None]]

    def warnings(self, m: Measurement) -> list[Finding]:
        return [finding for finding in self.doubts(m) if not finding.failed]

    def failures(self, m: Measurement) -> list[Finding]:
        return [finding for finding in self.doubts(m) if finding.failed]

    def claim_warnings(self, claim: Claim) -> list[Finding]:
        """Those of both sides, and of the comparison itself."""
        baseline, candidate = claim.comparison.sides
        own = [finding for finding in self._doubts[candidate, baseline] if not finding.failed]
        return list(dict.fromkeys([*self.warnings(baseline), *self.warnings(candidate), *own]))

    def suggested_variables(self, m: Measurement) -> dict[str, str]:
        """Those that the remedies of its warnings would set."""
        return {name: value for finding in self.warnings(m) for name, value in finding.judgement.variables.items()}

    def main_projection(self, m: Measurement) -> Projection | None:
        """The largest, unless the command line asked for one."""
        asked = [one for one in self.projections[m] if m.run.manifest.was_typed and not one.is_epoch]
        return max(asked or self.projections[m], key=lambda p: (p.items, len(p.chores)), default=None)
