"""The report's content, ready for the templates to lay out."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.kernels import KernelRate
from fairstep.analysis.measurements import Measurement
from fairstep.analysis.projections import Pace, pace_of, prices_of
from fairstep.audit.registry import all_rules
from fairstep.audit.results import Claim, Results
from fairstep.records.model import Attempt, HostFacts
from fairstep.records.run import CaseLog, Run, UnusedAttempt
from fairstep.report.abridging import Abridged, Limits, abridged
from fairstep.report.lookup import Lookup
from fairstep.report.plots.galleries import Gallery, Painter
from fairstep.report.plots.ratio_axis import RatioAxis
from fairstep.report.plots.styles import Styles
from fairstep.report.text.answer import Statement, Wording
from fairstep.report.text.caveats import Topic, caveats, topics
from fairstep.report.text.front import LONGEST_NAME, Front, build_front
from fairstep.report.text.names import Names
from fairstep.report.text.recipes import Recipe, recipe_of

_DEFAULT_TITLE = "Training speed, measured and audited"
_PARTS = ("data", "forward", "backward", "optimizer", "update", "other")
_CHECKED_CASES = Limits(shown=40, whole=0, printed=0)
_PAIRS = Limits(shown=100, whole=20, printed=10)
_RECIPES = Limits(shown=200, whole=10, printed=6)


@dataclass(frozen=True)
class CheckRow:
    rule: str
    outcome: str
    evidence: str
    arms: str


@dataclass(frozen=True)
class CaseSection:
    run: Run
    log: CaseLog
    attempt: Attempt
    arms: list[Measurement]
    """Those that ran."""


@dataclass(frozen=True)
class RuleRow:
    name: str
    requirement: str
    outcomes: Counter[str]


@dataclass(frozen=True)
class Page:
    results: Results
    lookup: Lookup
    names: Names
    styles: Styles
    title: str
    dates: list[str]
    front: Front
    claims: Abridged[Claim]
    axis: RatioAxis
    pairs: Abridged[Comparison]
    """One comparison for each pair of arms."""
    cases: list[CaseSection]
    measured: list[Measurement]
    """By Fairstep, and not imported."""
    models: list[Measurement]
    """Those of them that are not microbenchmarks."""
    varied: list[Measurement]
    """Those of the cases in which some arm is not eager, or not on a CPU."""
    imported: list[Measurement]
    paces: list[tuple[Measurement, Pace, float | None]]
    """With the price per hour: all that the page needs to project for the reader's own amount."""
    kernels: list[tuple[str, Statement]]
    kernel_rates: Abridged[KernelRate]
    crossovers: list[tuple[str, Statement]]
    galleries: dict[str, Gallery]
    roofline_numbers: dict[CaseLog, int]
    parts: list[str]
    """The parts into which any arm's step was split."""
    outcomes: Counter[str]
    topics: list[Topic]
    rules: list[RuleRow]
    checks: Abridged[tuple[CaseSection, list[CheckRow]]]
    hosts: dict[str, HostFacts]
    setups: list[Measurement]
    """One measurement for each distinct way in which an arm was set up."""
    recipes: Abridged[tuple[Recipe, list[Measurement]]]
    unused: list[tuple[Run, UnusedAttempt]]


def build_page(results: Results) -> Page:
    lookup, names, styles = Lookup(results), Names(results), Styles(results.measurements)
    wording = Wording(results, lookup, names)
    painter, prices = Painter(wording, styles), prices_of(results.runs)
    titles = {run.manifest.title for run in results.runs}
    logs = [(run, log) for run in results.runs for log in run.cases]
    cases = [
        CaseSection(run, log, log.attempt, lookup.ran[log]) for run, log in logs if log.attempt and lookup.ran[log]
    ]
    days = sorted({log.attempt.started[:10] for _, log in logs if log.attempt})
    measured = [m for case in cases for m in case.arms]
    models, imported = [m for m in measured if not m.is_kernel], [m for m in results.measurements if m.ok and m.source]
    setups = {(m.label, m.arm.model_dump_json(exclude={"train_steps"}), m.record.environment): m for m in measured}
    as_measured = {case.run.host: case.attempt.host for case in sorted(cases, key=lambda case: case.attempt.started)}
    claims = abridged(
        results.claims,
        lambda claim: names.workload(claim.comparison.candidate.run, claim.comparison.candidate.log),
        lambda claim: claim.verdict == "unfair",
    )
    compared = (claim.comparison for claim in claims.items if claim.verdict != "unfair")
    pairs = {(c.baseline.label, c.candidate.label, *c.differs): c for c in compared if not c.baseline.source}
    varied = {m.log for m in models if (m.arm.mode, m.arm.device) != ("eager", "cpu")}
    return Page(
        results=results,
        lookup=lookup,
        names=names,
        styles=styles,
        title=(titles.pop() if len(titles) == 1 else None) or _DEFAULT_TITLE,
        dates=list(dict.fromkeys(days[:1] + days[-1:])),
        front=build_front(results, lookup, Names(results, LONGEST_NAME)),
        claims=claims,
        axis=RatioAxis.fitting(claims.items),
        pairs=abridged(pairs.values(), limits=_PAIRS),
        cases=cases,
        measured=measured,
        models=models,
        varied=[m for m in models if m.log in varied],
        imported=imported,
        paces=[(m, pace_of(m), prices[m.run]) for m in models + imported],
        kernels=wording.of_kernels(),
        kernel_rates=abridged(
            results.kernels.values(),
            lambda rate: rate.measurement.log.case.workload,
            lambda rate: rate.measurement in results.unsound,
        ),
        crossovers=[(names.sweep(s), wording.of_crossover(s, c)) for s in results.sweeps for c in s.crossovers],
        galleries=painter.galleries(),
        roofline_numbers=painter.roofline_numbers,
        parts=[part for part in _PARTS if any(part in m.timing.step_shares for m in measured)],
        outcomes=Counter(finding.judgement.outcome for finding in results.findings),
        topics=topics(caveats(results, names)),
        rules=_rule_rows(results),
        checks=abridged(((case, _check_rows(case, lookup)) for case in cases), limits=_CHECKED_CASES),
        hosts={run.host: run.manifest.host_facts for run in results.runs if run.manifest.host_facts} | as_measured,
        setups=list(setups.values()),
        recipes=abridged(_recipes(models), limits=_RECIPES),
        unused=[(run, attempt) for run in results.runs for attempt in run.unused],
    )


def _recipes(measurements: list[Measurement]) -> list[tuple[Recipe, list[Measurement]]]:
    """Arms that ran alike share one. An arm that ran in two ways, as when a graph fell back, has two."""
    users: dict[Recipe, list[Measurement]] = defaultdict(list)
    for m in measurements:
        if recipe := recipe_of(m):
            users[recipe].append(m)
    return list(users.items())


def _rule_rows(results: Results) -> list[RuleRow]:
    outcomes: dict[str, Counter[str]] = defaultdict(Counter)
    for finding in results.findings:
        outcomes[finding.rule][finding.judgement.outcome] += 1
    applied = [rule for rule in all_rules() if rule.name in outcomes]
    return [RuleRow(rule.name, rule.explanation.partition("\n")[0], outcomes[rule.name]) for rule in applied]


def _check_rows(case: CaseSection, lookup: Lookup) -> list[CheckRow]:
    """Arms of which a rule says the same share a row."""
    rows: dict[tuple[str, str, str], list[str]] = {}
    for finding in sorted(lookup.findings[case.log], key=lambda finding: finding.rule):
        arms = rows.setdefault((finding.rule, finding.judgement.outcome, finding.judgement.evidence), [])
        arms += [m.arm.name for m in ([finding.measurement] if finding.measurement else case.arms)]
    everyone = [m.arm.name for m in case.arms]
    return [CheckRow(*said, "all" if arms == everyone else ", ".join(arms)) for said, arms in rows.items()]
