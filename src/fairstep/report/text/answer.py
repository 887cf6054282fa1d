"""The answer, in plain sentences. An unfair comparison's ratio appears nowhere in them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from fairstep.analysis.answers.standings import Standing, best_win
from fairstep.analysis.answers.sweeps import Crossover, Sweep
from fairstep.analysis.kernels import KernelRate, best_size
from fairstep.analysis.measurements import Measurement
from fairstep.analysis.projections import Projection
from fairstep.audit.results import Claim, Finding, Results
from fairstep.report.formats import (
    counted,
    duration,
    figure,
    isolated,
    listing,
    opening,
    percent,
    rate_figure,
    ratio_figure,
    rough_time,
    settings,
    some_of,
    step_time,
)
from fairstep.report.lookup import Lookup
from fairstep.report.text.differences import differences
from fairstep.report.text.names import Names, timed_thing
from fairstep.report.text.provisos import further_changes, proviso

_USEFUL_ERROR = 4.0
_MOST_NAMED = 3
_LONGEST_EVIDENCE = 260


@dataclass(frozen=True)
class Statement:
    verdict: str
    headline: str
    details: list[str]


class Wording:
    def __init__(self, results: Results, longest_name: int | None = None) -> None:
        self.results, self.lookup, self.names = results, Lookup(results), Names(results, longest_name)

    def of_standing(self, standing: Standing) -> Statement:
        if standing.deciding:
            said = self._ranking(standing, self.lookup.claims[standing.deciding])
            threads = filter(None, map(self.best_threads, standing.arms))
            return replace(said, details=[*said.details[:1], *threads, *said.details[1:]])
        if standing.verdicts:
            return self.of_claim(self.lookup.claims[next(iter(standing.verdicts))])
        if ran := [m for m in standing.arms if m.ok]:
            return self._alone(ran[0])
        if standing.arms:
            failed = some_of([self.names.arm(m) for m in standing.arms], _MOST_NAMED)
            reason = opening(str(standing.arms[0].record.reason), _LONGEST_EVIDENCE)
            return Statement("failed", f"{failed} failed.", [reason])
        return Statement("skipped", "No arm could run here.", ["The audit gives the reasons."])

    def headline(self, claim: Claim) -> str:
        comparison = claim.comparison
        baseline, candidate = map(self.names.arm, comparison.sides)
        if claim.verdict == "unfair":
            return f"No speedup is claimed for {candidate} against {baseline}: the comparison is not fair."
        speedup, margin = comparison.speedup, percent(comparison.margin)
        ratio = ratio_figure(speedup)
        if claim.verdict in ("faster", "slower"):
            faster = claim.verdict == "faster"
            ratio = ratio_figure(speedup if faster else speedup.inverse())
            winner, loser = (candidate, baseline) if faster else (baseline, candidate)
            said = f"{winner} is {ratio.value} as fast as {loser} (95% interval {ratio.interval})"
        elif claim.verdict == "same":
            said = f"{candidate} and {baseline} are equally fast, to within {margin}: the ratio is {ratio}"
        else:
            said = f"It is unclear whether {candidate} or {baseline} is faster: the ratio is {ratio}"
        return f"{said}{proviso(comparison, self.names)}."

    def of_claim(self, claim: Claim) -> Statement:
        comparison, headline = claim.comparison, self.headline(claim)
        if claim.verdict == "unfair":
            return Statement("unfair", headline, self._objections(claim.objections))
        speedup, margin = comparison.speedup, percent(comparison.margin)
        times = [f"{step_time(side.timing.step_ms).value} on {self.names.arm(side)}" for side in comparison.sides]
        details = [f"A {timed_thing([comparison.baseline])} takes {listing(times)}. {differences(comparison)}"]
        details += further_changes(comparison, self.names)
        if claim.break_even:
            details.append(self.break_even(claim))
        if claim.verdict == "inconclusive":
            why = f"The interval holds 1 and is wider than the margin of {margin}."
            details.append(f"{why if speedup.low else 'It has no interval.'} {time_to_decide(claim)}")
        details += self._projected(comparison.sides)
        details += [
            f"`{finding.rule}` failed, and the suite waives it: “{finding.waiver}” {self._objections([finding])[0]}"
            for finding in claim.waived[:_MOST_NAMED]
        ]
        return Statement(claim.verdict, headline, details + self._warned(self.lookup.claim_warnings(claim)))

    def of_crossovers(self) -> list[tuple[str, Statement]]:
        return [(self.names.sweep(s), self._crossover(s, one)) for s in self.results.sweeps for one in s.crossovers]

    def _crossover(self, sweep: Sweep, crossover: Crossover) -> Statement:
        crossing, at = crossover.crossing, figure(crossover.crossing.at)
        sides = [self.names.arm(crossover.baseline), self.names.arm(crossover.candidate)]
        small, large = sides if crossing.rising else sides[::-1]
        headline = f"{large} overtakes {small} at {isolated(sweep.parameter)} {at.value} (95% interval {at.interval})."
        detail = "{} is clearly faster at {:g}, and {} at {:g}. Between those, the ratio is interpolated."
        return Statement("crossover", headline, [detail.format(small, crossing.between[0], large, crossing.between[1])])

    def of_kernels(self) -> list[tuple[str, Statement]]:
        """A microbenchmark has many sizes, and is told by each arm's best."""
        groups: dict[str, dict[str, list[KernelRate]]] = {}
        for m, rate in self.results.kernels.items():
            kinds = {name: value for name, value in m.log.case.params.items() if isinstance(value, str | bool)}
            title = isolated(m.log.case.workload) + (f" ({settings(kinds)})" if kinds else "")
            groups.setdefault(title, {}).setdefault(m.label, []).append(rate)
        return [(title, self._best(rates)) for title, arms in groups.items() for rates in arms.values()]

    def best_threads(self, m: Measurement) -> str | None:
        """Of an arm to which `fewer_threads` added others."""
        added = (self.lookup.as_candidate[other] for other in m.fellows if other.arm.added_for == m.arm.name)
        fair = [c for claims in added for c in claims if c.comparison.baseline is m and c.verdict != "unfair"]
        if not fair:
            return None
        counts = sorted([m.execution.threads, *(claim.comparison.candidate.execution.threads for claim in fair)])
        tried = f"Of {listing(list(map(str, counts)))} threads"
        if best := best_win({claim.comparison: claim.verdict for claim in fair}):
            gain = f"{ratio_figure(best.speedup)} as fast as with {m.execution.threads}"
            return f"{tried}, {self.names.arm(m)} did best with {best.candidate.execution.threads}, at {gain}."
        if all(claim.verdict == "slower" for claim in fair):
            return f"{tried}, {self.names.arm(m)} did best with all {m.execution.threads}."
        return f"{tried}, none was clearly faster for {self.names.arm(m)} than all {m.execution.threads}."

    def break_even(self, claim: Claim) -> str:
        assert claim.break_even
        early, late = sorted(claim.comparison.sides, key=lambda side: side.execution.startup_s)
        later = f"{rough_time(late.execution.startup_s - early.execution.startup_s)} later than {self.names.arm(early)}"
        return f"{self.names.arm(late)} starts {later}, and breaks even at step {figure(claim.break_even)}."

    def _ranking(self, standing: Standing, deciding: Claim) -> Statement:
        assert standing.leader
        said, leader, count = self.of_claim(deciding), self.names.arm(standing.leader), len(standing.contenders)
        compared = "arms" if count == len(standing.arms) else "fairly compared arms"
        if count > 2 and standing.winner:
            margin = said.headline.removeprefix(f"{leader} is ")
            return replace(said, headline=f"{leader} is the fastest of {count} {compared}: {margin}")
        level = [self.names.arm(m) for m in standing.level if m not in deciding.comparison.sides]
        if not level:
            return said
        others = f"{some_of(level, _MOST_NAMED)} {'is' if len(level) == 1 else 'are'} not shown to be slower"
        ranking = f"Of {count} {compared}, none is clearly the fastest: {others} than {leader}."
        return Statement(said.verdict, said.headline, [ranking, *said.details])

    def _best(self, rates: list[KernelRate]) -> Statement:
        best = best_size(rates, self.results.unsound)
        m, given = best.measurement, settings(best.measurement.log.case.params)
        headline = f"{self.names.arm(m)} reaches {rate_figure(m.timing.items_per_s, m.timing.unit)}."
        if m in self.results.unsound:
            return self._unsound(m, headline)
        outside = [rate for rate in rates if not rate.in_cache]
        among = f"{len(outside)} sizes beyond the cache" if 0 < len(outside) < len(rates) else f"{len(rates)} sizes"
        details = [f"That is the best of {among}, at {given}."] if len(rates) > 1 else []
        if best.in_cache:
            details.append("Its buffers are in cache, wholly or partly.")
        if best.of_ceiling:
            details.append(f"It is {best.of_ceiling.value:.0%} of the arithmetic ceiling.")
        return Statement("measured", headline, details + self._warned(self.lookup.warnings(m)))

    def _alone(self, m: Measurement) -> Statement:
        timing = m.timing
        headline = f"A {timed_thing([m])} takes {step_time(timing.step_ms)} on {self.names.arm(m)}."
        if m in self.results.unsound:
            return self._unsound(m, headline)
        details = [f"That is {figure(timing.items_per_s).value} {timing.unit} a second."] if counts_items(m) else []
        if timing.step_ms.low is None:
            details.append("It has no interval, since that needs three processes or more.")
        return Statement("measured", headline, details + self._projected([m]) + self._warned(self.lookup.warnings(m)))

    def _unsound(self, m: Measurement, headline: str) -> Statement:
        return Statement("unsound", f"{headline} Do not rely on it.", self._objections(self.lookup.failures(m)))

    def _objections(self, findings: Sequence[Finding]) -> list[str]:
        said = []
        for finding in findings[:_MOST_NAMED]:
            host = self.names.host(finding.run) if self.names.several_hosts else None
            subject = self.names.arm(finding.measurement) if finding.measurement else host
            evidence = opening(finding.judgement.evidence, _LONGEST_EVIDENCE)
            said.append(f"{subject}: {evidence}" if subject else evidence)
        rest = list(dict.fromkeys(f"`{finding.rule}`" for finding in findings[_MOST_NAMED:]))
        return [*said, f"Also failed: {listing(rest)}."] if rest else said

    def _warned(self, findings: Sequence[Finding]) -> list[str]:
        subjects: dict[str, list[str]] = {}
        for finding in findings:
            arm = finding.measurement if finding.against is None else None
            subjects.setdefault(finding.rule, []).extend([self.names.arm(arm)] if arm else [])
        rules = [f"`{rule}` on {listing(arms)}" if arms else f"`{rule}`" for rule, arms in subjects.items()]
        return [f"The audit warns of this result: {'; '.join(rules)}."] if rules else []

    def _projected(self, sides: Sequence[Measurement]) -> list[str]:
        """The largest projection, if the sides share it."""
        largest = [projection for side in sides if (projection := self.lookup.main_projection(side))]
        # A projection that is mostly start-up would seem to contradict the headline.
        if len(largest) != len(sides) or any(p.seconds.value < 10 * p.parts_s["startup"] for p in largest):
            return []
        if any((p.items, p.chores) != (largest[0].items, largest[0].chores) for p in largest):
            return []
        amount = amount_of(largest[0])
        doing = "Training on" if sides[0].log.case.task == "train" else "Evaluating"
        subject = f"One epoch of {amount}" if largest[0].is_epoch else f"{doing} {amount}"
        if any(p.seconds.error is None or p.seconds.error > _USEFUL_ERROR for p in largest):
            return [f"The times varied too much for a useful projection to {amount}."]
        times = [f"{duration(p.seconds)} on {self.names.arm(p.measurement)}" for p in largest]
        chores = f", with {chore_counts(largest[0])}," if largest[0].chores else ""
        return [f"{subject}{chores} would take {listing(times)}."]


def time_to_decide(claim: Claim) -> str:
    if not claim.comparison.both("takes_turns"):
        return "More runs of each would help, and arms that take turns, as in `fairstep run`, help most."
    if not claim.more_time_s:
        return "A larger budget narrows it."
    return f"If the ratio stays as it is, a verdict needs about {rough_time(claim.more_time_s)} more budget."


def counts_items(m: Measurement) -> bool:
    """Otherwise its rate only repeats its time."""
    return m.capabilities.takes_turns or m.timing.items_per_step != 1


def amount_of(projection: Projection) -> str:
    return f"{projection.items:,.0f} {projection.measurement.timing.unit}"


def chore_counts(projection: Projection) -> str:
    return listing([counted(round(asked.count), name) for name, asked in projection.chores.items()])
