"""The report's content, ready for the templates to lay out."""

from collections import Counter
from dataclasses import dataclass

from fairstep.analysis.measurements import Measurement
from fairstep.analysis.projections import pace_of, prices_of
from fairstep.analysis.searches.tunings import before_tuning
from fairstep.audit.registry import all_rules
from fairstep.audit.results import Results
from fairstep.records.model import Attempt
from fairstep.records.run import CaseLog, Run
from fairstep.report.abridging import Limits, abridged
from fairstep.report.answers import sizes
from fairstep.report.answers.front import LONGEST_NAME, Front
from fairstep.report.answers.targets import of_finish
from fairstep.report.answers.tunings import of_search
from fairstep.report.answers.wording import Wording
from fairstep.report.lookup import Lookup
from fairstep.report.plots.forest import Forest
from fairstep.report.plots.galleries import Painter
from fairstep.report.plots.styles import Styles
from fairstep.report.text.caveats import caveats, topics
from fairstep.report.text.names import Names
from fairstep.report.text.recipes import recipe_of
from fairstep.stats.groups import grouped

_DEFAULT_TITLE = "Training speed, measured and audited"
_PARTS = ("data", "forward", "backward", "optimizer", "update", "waiting", "other")
_CHECKED_CASES = Limits(shown=40, whole=0, printed=0)
_PAIRS = Limits(shown=100, whole=20, printed=10)
_SEARCHES = Limits(shown=40, whole=6, printed=4)
_RECIPES = Limits(shown=200, whole=10, printed=6)


class Page:
    """Its heading, its sections, and the names and styles that they share."""

    def __init__(self, results: Results) -> None:
        self.results, self.wording, self.styles = results, Wording(results), Styles(results.measurements)
        titles = {run.manifest.title for run in results.runs}
        self.title = (titles.pop() if len(titles) == 1 else None) or _DEFAULT_TITLE
        attempts = [(run, log, log.attempt) for run in results.runs for log in run.cases if log.attempt]
        ran = self.wording.lookup.ran
        self.cases = [MeasuredCase(run, log, attempt, ran[log]) for run, log, attempt in attempts if ran[log]]
        self.measured = [m for case in self.cases for m in case.arms]

        self.front = Front(Wording(results, LONGEST_NAME))
        self.ratios = Ratios(results, self.wording.names)
        self.targets = [(title, of_finish(finish, self.wording)) for title, finish in self.front.finishes]
        self.raced = [m for m in results.measurements if m.to_target]
        self.tuned = [m for m in results.measurements if m.tuning and m.tuning.tried[m.arm.name]]
        worths = ((grid.best, worth) for grid in results.grids for worth in grid.worths)
        self.worths = abridged(worths, lambda row: row[0])
        searches = ((search, of_search(search, self.wording)) for search in results.searches_that_ran)
        self.searches = abridged(searches, limits=_SEARCHES)
        claims = self.wording.lookup.claims
        pairs = ((claims.get(before_tuning(one, results.searches) or one), claims[one]) for one in claims)
        self.before_and_after = abridged(
            (pair for pair in pairs if pair[0] and pair[0] is not pair[1]),
            lambda pair: pair[1].comparison.candidate.log,
        )
        self.times = Times(self.wording, self.measured)
        self.crossovers = sizes.crossovers(self.wording)
        painter = Painter(self.wording, self.styles)
        self.galleries, self.roofline_numbers = painter.galleries(), painter.roofline_numbers
        self.audit = Audit(self.wording, self.cases)
        self.setup = Setup(results.runs, self.cases, self.measured, self.wording.lookup)


def build_page(results: Results) -> Page:
    return Page(results)


@dataclass(frozen=True)
class MeasuredCase:
    run: Run
    log: CaseLog
    attempt: Attempt
    arms: list[Measurement]
    """Those that ran."""


class Ratios:
    def __init__(self, results: Results, names: Names) -> None:
        self.claims = abridged(
            results.claims,
            lambda claim: names.workload(claim.comparison.candidate.run, claim.comparison.candidate.log),
            lambda claim: claim.verdict == "unfair",
        )
        fair = [claim.comparison for claim in self.claims.items if claim.verdict != "unfair"]
        self.forest = Forest.fitting(fair)
        pairs = {(c.baseline.label, c.candidate.label, *c.differs): c for c in fair if c.both("takes_turns")}
        self.pairs = abridged(pairs.values(), limits=_PAIRS)
        """One comparison for each pair of arms."""
        self.readings = abridged(((claim, one) for claim in results.claims for one in claim.readings), limits=_PAIRS)


class Times:
    def __init__(self, wording: Wording, measured: list[Measurement]) -> None:
        results, prices = wording.results, prices_of(wording.results.runs)
        self.models = [m for m in measured if m.capabilities.has_model]
        self.logs = [m for m in results.measurements if m.ok and not m.capabilities.takes_turns]
        self.paces = [(m, pace_of(m), prices[m.run]) for m in self.models + self.logs]
        """With the price per hour: all that the page needs to project for the reader's own amount."""
        self.kernels = sizes.kernels(wording)
        self.kernel_rates = abridged(
            results.kernels.values(),
            lambda rate: rate.measurement.log.case.workload,
            lambda rate: rate.measurement in results.unsound,
        )
        self.parts = [part for part in _PARTS if any(part in m.execution.step_shares for m in measured)]
        """The parts into which any arm's step was split."""


class Audit:
    def __init__(self, wording: Wording, cases: list[MeasuredCase]) -> None:
        findings = wording.results.findings
        self.outcomes = Counter(finding.judgement.outcome for finding in findings)
        self.topics = topics(caveats(wording.results, wording.names))
        by_rule = grouped(findings, lambda finding: finding.rule)
        self.rules = [
            (rule.name, rule.explanation.partition("\n")[0], Counter(f.judgement.outcome for f in own))
            for rule in all_rules()
            if (own := by_rule[rule.name])
        ]
        """Each with what it requires, and what it found."""
        self.checks = abridged(((case, _check_rows(case, wording.lookup)) for case in cases), limits=_CHECKED_CASES)


class Setup:
    def __init__(self, runs: list[Run], cases: list[MeasuredCase], measured: list[Measurement], lookup: Lookup) -> None:
        self.hosts = {run.host: run.manifest.host_facts for run in runs if run.manifest.host_facts}
        self.hosts |= {case.run.host: case.attempt.host for case in sorted(cases, key=lambda c: c.attempt.started)}
        ways = {(m.label, m.arm.model_dump_json(exclude={"train_steps"}), m.record.environment): m for m in measured}
        self.arms = list(ways.values())
        """One measurement for each distinct way in which an arm was set up."""
        alike = grouped((m for m in self.arms if m.packages), lambda m: tuple(m.packages.items()))
        self.packages = [(dict(packages), arms) for packages, arms in alike.items()]
        models = [m for m in measured if m.capabilities.has_model]
        varied = {m.log for m in models if (m.arm.mode, m.arm.device) != ("eager", "cpu")}
        self.varied = [m for m in models if m.log in varied]
        """The models of the cases in which some arm is not eager, or not on a CPU."""
        recipes = grouped(models, lambda m: recipe_of(m, lookup.suggested_variables(m)))
        self.recipes = abridged(recipes.items(), limits=_RECIPES)
        """Arms that ran alike share one. An arm that ran in two ways, as when a graph fell back, has two."""
        self.unused = [(run, attempt) for run in runs for attempt in run.unused]


def _check_rows(case: MeasuredCase, lookup: Lookup) -> list[tuple[str, str, str, str]]:
    """The rule, its outcome and evidence, and the arms of which it says just that."""
    rows: dict[tuple[str, str, str], list[str]] = {}
    for finding in sorted(lookup.findings[case.log], key=lambda finding: finding.rule):
        arms = rows.setdefault((finding.rule, finding.judgement.outcome, finding.judgement.evidence), [])
        arms += [m.arm.name for m in ([finding.measurement] if finding.measurement else case.arms)]
    everyone = [m.arm.name for m in case.arms]
    return [(*said, "all" if arms == everyone else ", ".join(arms)) for said, arms in rows.items()]
