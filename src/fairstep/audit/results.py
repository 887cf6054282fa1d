"""Applies every rule to a set of runs, and gives each comparison its verdict."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

from fairstep.analysis.answers.sweeps import Sweep, sweeps_of
from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.drift import allow_for_drift
from fairstep.analysis.kernels import KernelRate, kernel_rate
from fairstep.analysis.machines import places_of
from fairstep.analysis.measurements import Measurement, measurements_of
from fairstep.analysis.pairings import choose_comparisons, with_best_arms
from fairstep.analysis.power import Power, power_of
from fairstep.analysis.projections import Projection, projections_of, unused_prices
from fairstep.analysis.roofline import Roofline, rooflines_of
from fairstep.analysis.searches.grids import Grid, grids_of
from fairstep.analysis.searches.races import Race
from fairstep.analysis.searches.tunings import Search, comparisons_of, searches_of
from fairstep.audit.attempts import lost_attempts, with_pooled_attempts
from fairstep.audit.excuses import as_declared, as_shared, is_declared, is_shared
from fairstep.audit.for_scripts import in_their_terms
from fairstep.audit.registry import NEITHER, Judgement, Scope, Subject, all_rules
from fairstep.records.model import BUSY_HOST, TRAINING_LOSS
from fairstep.records.run import CaseLog, Run
from fairstep.stats.intervals import Bounds, Estimate
from fairstep.stats.verdicts import Verdict, verdict_of

_OF_LEARNING = ("finite-loss", "weights-train", "skipped-updates")
_OF_LOSSES = ("loss-parity", "late-losses")


@dataclass(frozen=True)
class Finding:
    rule: str
    judgement: Judgement
    run: Run
    log: CaseLog
    measurement: Measurement | None = None
    """None if the finding is about the whole case. For a comparison, its candidate."""
    against: Measurement | None = None
    """For a comparison, its baseline."""
    waiver: str | None = None
    """The suite's reason for letting a failure stand as a warning."""

    @property
    def failed(self) -> bool:
        return self.judgement.outcome == "fail"

    @property
    def is_beside_the_target(self) -> bool:
        """Whether it is of how well an arm learns, which its target measures."""
        if (target := self.log.target) is None:
            return False
        sides = filter(None, [self.measurement, self.against])
        is_of_losses = self.rule in _OF_LOSSES and target.metric != TRAINING_LOSS
        return (is_of_losses or self.rule in _OF_LEARNING) and all(side.to_target for side in sides)


@dataclass(frozen=True)
class Reading:
    """What one attempt gave by itself, for a comparison whose case has several."""

    folder: str
    started: str
    speedup: Estimate
    verdict: Verdict


@dataclass(frozen=True)
class Claim:
    comparison: Comparison
    verdict: Verdict
    objections: list[Finding]
    """The failures that make it unfair."""
    waived: list[Finding]
    busy: Finding | None = None
    """What left it inconclusive, if other programs did."""
    readings: Sequence[Reading] = ()

    @property
    def speedup(self) -> Estimate:
        return self.comparison.speedup

    def counts(self, reading: Reading) -> bool:
        return any(sitting.folder == reading.folder for sitting in self.comparison.candidate.log.sittings)

    @property
    def more_time_s(self) -> float | None:
        return self.comparison.more_time_s if self.verdict == "inconclusive" else None

    @property
    def break_even(self) -> Estimate | None:
        return self.comparison.break_even if self.verdict in ("faster", "slower") else None


class TargetClaim(Claim):
    """On the time to a target. Its comparison has a `Claim` too, on the time of a step."""

    @property
    def race(self) -> Race:
        assert self.comparison.race
        return self.comparison.race

    @property
    def speedup(self) -> Estimate:
        return self.race.speedup.unbounded

    @property
    def more_seeds(self) -> int | None:
        if self.verdict != "inconclusive" or not (seeds := self.race.seeds_to_decide):
            return None
        return seeds - self.race.seeds_trained


@dataclass(frozen=True)
class Results:
    runs: list[Run]
    measurements: list[Measurement]
    claims: list[Claim]
    findings: list[Finding]
    projections: list[Projection]
    sweeps: list[Sweep]
    rooflines: dict[Measurement, Roofline]
    kernels: dict[Measurement, KernelRate]
    powers: dict[Measurement, Power]
    """Only where any of it is known."""
    unsound: frozenset[Measurement]
    """Measurements against which a finding of their own, or of their case, fails."""
    notes: list[str]
    refused: Sequence[str] = ()
    """Why each run that could not be read was left out."""
    target_claims: Sequence[TargetClaim] = ()
    searches: dict[Measurement, Search] = field(default_factory=dict)
    """By the arm that was tuned."""

    @property
    def searches_that_ran(self) -> list[Search]:
        """Those whose chosen settings were then timed."""
        return [search for m, search in self.searches.items() if m.ok]

    @functools.cached_property
    def leading_claims(self) -> list[Claim]:
        return _leading(self.claims, self.target_claims)

    @functools.cached_property
    def grids(self) -> list[Grid]:
        return grids_of(self.measurements, {c.comparison for c in self.leading_claims if c.verdict != "unfair"})


def audit_runs(runs: Sequence[Run], refused: Sequence[str] = ()) -> Results:
    """An attempt of a case that has several is first audited by itself."""
    failed_rules: dict[CaseLog, set[str]] = {}
    readings: dict[tuple[Path, str, str, str], list[Reading]] = defaultdict(list)

    def key(claim: Claim) -> tuple[Path, str, str, str]:
        baseline, candidate = claim.comparison.sides
        return candidate.run.path, candidate.log.case.key, baseline.label, candidate.label

    repeated = [(run, log) for run in runs for log in run.cases if log.earlier]
    for run, newest in repeated:
        for log in (log for log in (*newest.earlier, newest) if log.attempt):
            alone, (sitting,) = _audited([replace(run, cases=[log])]), log.sittings
            failed_rules[log] = {finding.rule for finding in alone.findings if finding.failed}
            for claim in alone.claims:
                speedup = claim.comparison.speedup
                readings[key(claim)].append(Reading(sitting.folder, sitting.attempt.started, speedup, claim.verdict))
    results = _audited([with_pooled_attempts(run, failed_rules) for run in runs], refused)
    return replace(results, claims=[replace(claim, readings=readings[key(claim)]) for claim in results.claims])


def _audited(runs: Sequence[Run], refused: Sequence[str] = ()) -> Results:
    rules = all_rules()
    found: dict[Subject, list[Finding]] = defaultdict(list)

    def judged(scope: Scope, subject: Subject, run: Run, log: CaseLog, *sides: Any) -> Iterator[Finding]:
        for rule in rules:
            if rule.scope == scope and (judgement := rule.check(subject)):
                finding = Finding(rule.name, in_their_terms(rule.name, judgement, run, log), run, log, *sides)
                yield _waived(finding) if rule.waivable and finding.failed else finding

    def of_pair(comparison: Comparison) -> Iterator[Finding]:
        baseline, candidate = comparison.sides
        return judged("comparison", comparison, candidate.run, candidate.log, candidate, baseline)

    def failures(*subjects: Subject) -> list[Finding]:
        """A busy host widens an interval, and is no fault of the set-up."""
        return [f for subject in subjects for f in found[subject] if f.failed and f.rule != BUSY_HOST]

    def busy(*logs: CaseLog) -> Finding | None:
        return next((f for log in logs for f in found[log] if f.failed and f.rule == BUSY_HOST), None)

    def shared(comparison: Comparison, finding: Finding) -> bool:
        if finding.against or not finding.measurement:
            return False
        rival = comparison.rival_of(finding.measurement)
        rivals = next((other.judgement for other in found[rival] if other.rule == finding.rule), None)
        return is_shared(comparison, finding.judgement, rivals)

    def excused(comparison: Comparison, finding: Finding) -> bool:
        return is_declared(comparison, finding.judgement) or shared(comparison, finding)

    def is_win(comparison: Comparison) -> bool:
        """Whether its candidate may count as the better arm. Winning with fewer threads is no fault."""
        own = (finding for finding in of_pair(comparison) if finding.failed and finding.rule != "too-few-threads")
        return all(excused(comparison, finding) for finding in chain(failures(comparison.candidate), own))

    def is_fair(comparison: Comparison) -> bool:
        own = (finding for finding in of_pair(comparison) if finding.failed)
        return all(excused(comparison, finding) for finding in chain(failures(*comparison.sides), own))

    @functools.cache
    def is_sound(m: Measurement) -> bool:
        first = next((one for one in m.fellows if not one.arm.is_for_a_tuning), m)
        return not failures(m.log, m) and (m is first or bool(failures(first)) or is_win(Comparison(first, m)))

    def softened(finding: Finding, comparisons: list[Comparison]) -> Finding:
        """A fault that counts against none of its arm's comparisons is at most a warning."""
        said = finding.judgement
        if said.outcome not in ("warn", "fail") or finding.waiver:
            return finding
        if not comparisons:  # Nothing is claimed of it but its own time, which is true of the work that it does.
            return replace(finding, judgement=replace(said, outcome="warn")) if said.is_work else finding
        if all(shared(comparison, finding) for comparison in comparisons):
            return replace(finding, judgement=as_shared(said))
        if finding.failed and all(excused(comparison, finding) for comparison in comparisons):
            return replace(finding, judgement=as_declared(said))
        return finding

    measurements = [measurement for run in runs for measurement in measurements_of(run)]
    allow_for_drift(measurements)
    for m, place in places_of(measurements).items():
        m.place = place
    for run in runs:
        for log in run.cases:
            found[log] += judged("case", log, run, log)
    for m in measurements:
        found[m] += judged("arm", m, m.run, m.log, m)
    chosen, unanswered = choose_comparisons(measurements, is_sound)
    comparisons, searches = with_best_arms(chosen, is_win, is_fair), searches_of(measurements)
    comparisons = list(dict.fromkeys([*comparisons, *comparisons_of(searches, comparisons)]))

    claims, target_claims = list[Claim](), list[TargetClaim]()
    compared_in: dict[Measurement, list[Comparison]] = defaultdict(list)
    for comparison in comparisons:
        baseline, candidate = comparison.sides
        found[comparison] += of_pair(comparison)
        subjects: list[Subject] = [*dict.fromkeys((baseline.log, candidate.log)), baseline, candidate, comparison]
        objections = [finding for finding in failures(*subjects) if not excused(comparison, finding)]
        waived = [finding for subject in subjects for finding in found[subject] if finding.waiver]
        verdict = verdict_of(comparison.speedup, comparison.margin, fair=not objections)
        is_too_busy = verdict == "inconclusive" and isinstance(comparison.speedup, Bounds)
        hindrance = busy(baseline.log, candidate.log) if is_too_busy else None
        claims.append(Claim(comparison, verdict, objections, waived, hindrance))
        target_claims += [_on_the_target(claims[-1])] if comparison.race else []
        for side in comparison.sides:
            compared_in[side].append(comparison)
    found |= {m: [softened(finding, compared_in[m]) for finding in found[m]] for m in measurements}
    leading = _leading(claims, target_claims)
    too_busy = {claim.busy.log for claim in leading if claim.busy and claim.comparison.is_asked}
    answered = {side.log for claim in leading if claim.verdict != "unfair" for side in claim.comparison.sides}
    answered |= {m.log for m in measurements if m.record.status == "failed"}  # The crash is the answer.
    for log in answered - too_busy:
        found[log] = [_allowed_for(finding) if finding is busy(log) else finding for finding in found[log]]

    projections, unprojected = projections_of(measurements)
    listed = [m for m in measurements if not m.arm.is_for_a_tuning]
    fair = [claim.comparison for claim in claims if claim.verdict != "unfair"]
    return Results(
        runs=list(runs),
        measurements=measurements,
        claims=claims,
        findings=[finding for findings in found.values() for finding in findings],
        projections=projections,
        sweeps=sweeps_of(listed, [one for one in fair if not one.has_a_side_for_a_tuning]),
        rooflines=rooflines_of(measurements),
        kernels={m: kernel_rate(m) for m in measurements if m.ok and not m.capabilities.has_model},
        powers={m: power for m in measurements if m.ok and m.capabilities.takes_turns and (power := power_of(m)).known},
        unsound=frozenset(m for m in measurements if failures(m.log, m) or (busy(m.log) and not compared_in[m])),
        notes=[
            *(f"One set of results was left out. {reason}" for reason in refused),
            *chain.from_iterable(map(lost_attempts, runs)),
            *unanswered,
            *unprojected,
            *unused_prices(runs),
            *filter(None, map(_mixed_hardware, runs)),
        ],
        refused=refused,
        target_claims=target_claims,
        searches=searches,
    )


def _leading(claims: Sequence[Claim], target_claims: Sequence[TargetClaim]) -> list[Claim]:
    """Where there is a target, the time of a step is only an explanation."""
    return [*target_claims, *(claim for claim in claims if not any(m.log.target for m in claim.comparison.sides))]


def _on_the_target(claim: Claim) -> TargetClaim:
    comparison, objections = claim.comparison, [one for one in claim.objections if not one.is_beside_the_target]
    assert comparison.race
    verdict = verdict_of(comparison.race.speedup.unbounded, comparison.margin, fair=not objections)
    return TargetClaim(comparison, verdict, objections, claim.waived, claim.busy if verdict == "inconclusive" else None)


def _mixed_hardware(run: Run) -> str | None:
    hosts = [log.attempt.host for log in run.cases if log.attempt]
    kinds = dict.fromkeys(
        " and ".join([f"{len(host.cores)} cores of {host.cpu_model}", *(gpu.name for gpu in host.gpus)])
        for host in hosts
    )
    if len(kinds) < 2:
        return None
    return (
        f"The results in the folder {run.name} were measured on different machines ({'; '.join(kinds)}), so do not "
        "compare the times of one workload with those of another."
    )


def _allowed_for(finding: Finding) -> Finding:
    """A load that left no comparison open."""
    remedy = "For exact figures, run the same command with --again once that load has stopped."
    return replace(finding, judgement=replace(finding.judgement, outcome="warn", gains=NEITHER, remedy=remedy))


def _waived(finding: Finding) -> Finding:
    sides = [side for side in (finding.measurement, finding.against) if side]
    for waiver in (waiver for run in (finding.run, *(side.run for side in sides)) for waiver in run.manifest.waivers):
        of_arm = waiver.arm is None or any(waiver.arm in (side.arm.name, side.arm.entry) for side in sides)
        if waiver.rule == finding.rule and waiver.workload in (None, finding.log.case.workload) and of_arm:
            return replace(finding, judgement=replace(finding.judgement, outcome="warn"), waiver=waiver.reason)
    return finding
