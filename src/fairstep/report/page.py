"""The report's content, ready for the templates to lay out."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass

from fairstep.analysis.measurements import Measurement
from fairstep.analysis.sweeps import Sweep
from fairstep.audit.registry import all_rules
from fairstep.audit.results import Claim, Results
from fairstep.records.model import Attempt, HostFacts
from fairstep.records.run import CaseLog, Run
from fairstep.report.answer import Statement, answers
from fairstep.report.canvas import Plot
from fairstep.report.caveats import Caveat, caveats
from fairstep.report.names import Names
from fairstep.report.plots import case_plots
from fairstep.report.scaling_plots import case_scaling_plots, roofline_plot, sweep_plots
from fairstep.report.telemetry_plots import telemetry_plots
from fairstep.stats.crossover import exponent

_DEFAULT_TITLE = "Training speed, measured and audited"
_PARTS = ("data", "forward", "backward", "optimizer", "update", "other")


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
    plots: list[Plot]
    checks: list[CheckRow]

    @property
    def is_kernel(self) -> bool:
        return self.arms[0].is_kernel

    @property
    def has_paths(self) -> bool:
        return not self.is_kernel and any((m.arm.mode, m.arm.device) != ("eager", "cpu") for m in self.arms)

    @property
    def trained(self) -> list[Measurement]:
        return [m for m in self.arms if m.trained]


@dataclass(frozen=True)
class SweepSection:
    title: str
    arms: list[Measurement]
    """One for each arm."""
    plots: list[Plot]
    growth: list[str]


@dataclass(frozen=True)
class TelemetrySection:
    run: Run
    plots: list[Plot]
    unknown: list[str]
    governors: list[str]
    on_battery: bool


@dataclass(frozen=True)
class RatioAxis:
    """A logarithmic axis with 1 in the middle, shared by every comparison that is claimed."""

    reach: float

    @classmethod
    def fitting(cls, claims: list[Claim]) -> "RatioAxis":
        speedups = [claim.comparison.speedup for claim in claims if claim.verdict != "unfair"]
        ends = [end for s in speedups for end in (s.low, s.value, s.high) if end]
        farthest = max((max(end, 1 / end) for end in ends), default=1.0)
        steps = (1.1, 1.25, 1.5, 2, 3, 5, 10, 30, 100)
        return cls(next((reach for reach in steps if reach >= farthest), math.ceil(farthest)))

    def percent(self, ratio: float) -> float:
        return min(max(50 + 50 * math.log(max(ratio, 1e-9)) / math.log(self.reach), 0), 100)


@dataclass(frozen=True)
class Page:
    results: Results
    names: Names
    title: str
    dates: list[str]
    answers: dict[str, list[Statement]]
    outcomes: Counter[str]
    axis: RatioAxis
    caveats: list[Caveat]
    cases: list[CaseSection]
    models: list[CaseSection]
    """The cases that are not microbenchmarks."""
    imported: list[Measurement]
    sweeps: list[SweepSection]
    roofline_plots: list[Plot]
    telemetry: list[TelemetrySection]
    parts: list[str]
    """The parts into which any arm's step was split."""
    hosts: dict[str, HostFacts]
    setups: list[Measurement]
    """One measurement for each distinct way in which an arm was set up."""
    rules: dict[str, str]
    """What each rule that was applied requires, in a sentence."""


def build_page(results: Results) -> Page:
    names = Names(results)
    titles = {run.manifest.title for run in results.runs}
    cases = []
    for run in results.runs:
        for log in run.cases:
            arms = [m for m in results.measurements if m.log is log and m.ok]
            if log.attempt and arms:
                coloured = [(m, names.colour(m)) for m in arms]
                plots = case_scaling_plots(coloured, results) + ([] if arms[0].is_kernel else case_plots(coloured))
                cases.append(CaseSection(run, log, log.attempt, arms, plots, _check_rows(results, log, arms)))
    days = sorted({log.attempt.started[:10] for run in results.runs for log in run.cases if log.attempt})
    setups = {
        (m.label, m.arm.model_dump_json(exclude={"train_steps"}), m.record.environment): m
        for case in cases
        for m in case.arms
    }
    as_measured = {case.run.host: case.attempt.host for case in sorted(cases, key=lambda case: case.attempt.started)}
    applied = {finding.rule for finding in results.findings}
    return Page(
        results=results,
        names=names,
        title=(titles.pop() if len(titles) == 1 else None) or _DEFAULT_TITLE,
        dates=list(dict.fromkeys(days[:1] + days[-1:])),
        answers=answers(results, names),
        outcomes=Counter(finding.judgement.outcome for finding in results.findings),
        axis=RatioAxis.fitting(results.claims),
        caveats=caveats(results, names),
        cases=cases,
        models=[case for case in cases if not case.is_kernel],
        sweeps=[_sweep_section(sweep, names) for sweep in results.sweeps if len(sweep.values) > 2 or sweep.crossovers],
        telemetry=[_telemetry(run, results, names) for run in results.runs if any(log.telemetry for log in run.cases)],
        roofline_plots=_roofline_plots(results, names),
        parts=[part for part in _PARTS if any(part in m.timing.step_shares for case in cases for m in case.arms)],
        hosts={run.host: run.manifest.host_facts for run in results.runs if run.manifest.host_facts} | as_measured,
        imported=[m for m in results.measurements if m.ok and m.source],
        setups=list(setups.values()),
        rules={rule.name: rule.explanation.partition("\n")[0] for rule in all_rules() if rule.name in applied},
    )


def _sweep_section(sweep: Sweep, names: Names) -> SweepSection:
    arms, growth = [next(iter(points.values())) for points in sweep.arms.values()], []
    for m, points in zip(arms, sweep.arms.values(), strict=True):
        if len(points) > 3 and not m.is_kernel:
            power, error = exponent([(value, point.timing.step_ms.value) for value, point in points.items()])
            grows = f"a step grows as {sweep.parameter} to the power {power:.2f} ± {error:.2f}"
            growth += [f"On {names.arm(m)}, {grows}."] * (power > error)
    return SweepSection(names.sweep(sweep), arms, sweep_plots(sweep, names.colour), growth)


def _roofline_plots(results: Results, names: Names) -> list[Plot]:
    """One for each set of roofs."""
    groups = defaultdict(list)
    for number, (m, roofline) in enumerate(results.rooflines.items(), 1):
        groups[f"{m.run.host}, {m.arm.device}, {m.arm.dtype}"].append((number, roofline))
    return [roofline_plot(title, numbered, names.colour) for title, numbered in groups.items()]


def _telemetry(run: Run, results: Results, names: Names) -> TelemetrySection:
    plots, unknown = telemetry_plots(run, [(m, names.colour(m)) for m in results.measurements if m.ok and m.run is run])
    samples = [sample for log in run.cases for sample in log.telemetry]
    governors = sorted({sample.governor for sample in samples if sample.governor})
    unknown += ["Governor"] * (not governors) + ["Energy"] * all(m.run is not run for m in results.powers)
    return TelemetrySection(run, plots, unknown, governors, any(sample.on_battery for sample in samples))


def _check_rows(results: Results, log: CaseLog, ran: list[Measurement]) -> list[CheckRow]:
    """Arms of which a rule says the same share a row."""
    rows: dict[tuple[str, str, str], list[str]] = {}
    for finding in sorted((f for f in results.findings if f.log is log), key=lambda f: f.rule):
        arms = rows.setdefault((finding.rule, finding.judgement.outcome, finding.judgement.evidence), [])
        arms += [m.arm.name for m in ([finding.measurement] if finding.measurement else ran)]
    everyone = [m.arm.name for m in ran]
    return [CheckRow(*said, "all" if arms == everyone else ", ".join(arms)) for said, arms in rows.items()]
