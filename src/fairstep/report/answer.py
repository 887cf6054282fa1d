"""The answer, in plain sentences. An unfair comparison's ratio appears nowhere in them."""

from dataclasses import dataclass, replace

from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.kernels import KernelRate
from fairstep.analysis.measurements import Measurement
from fairstep.analysis.projections import Projection
from fairstep.analysis.sweeps import Crossover, Sweep
from fairstep.audit.results import Claim, Finding, Results
from fairstep.report.formats import (
    counted,
    duration,
    figure,
    listing,
    percent,
    plain,
    rate_figure,
    ratio_figure,
    rough_time,
    settings,
)
from fairstep.report.names import Names

_USEFUL_ERROR = 4.0
_WAIVED = "failed, and the suite waives it"


@dataclass(frozen=True)
class Statement:
    verdict: str
    headline: str
    details: list[str]


def answers(results: Results, names: Names) -> dict[str, list[Statement]]:
    """By workload: each comparison, each arm that was compared with nothing, and each arm that failed.

    Crossovers come first. A microbenchmark has many sizes, and is told by its best.
    """
    compared = {side for claim in results.claims for side in claim.comparison.sides}
    found = {
        names.sweep(s): [crossover_statement(s, c, names) for c in s.crossovers] for s in results.sweeps if s.crossovers
    }
    found |= _best_kernels(results, names)
    swept = {m for s in results.sweeps if len(s.values) > 2 for points in s.arms.values() for m in points.values()}
    ran = {m.log.case.workload for m in results.measurements if m.ok}
    for m in results.measurements:
        own = [_claim(claim, results, names) for claim in results.claims if claim.comparison.candidate is m]
        if m.is_kernel and (unfair := [statement for statement in own if statement.verdict == "unfair"]):
            found.setdefault(names.workload(m.run, m.log), []).extend(unfair)
        if m.is_kernel or (m.record.status == "skipped" and m.log.case.workload in ran):
            continue
        statements = found.setdefault(names.workload(m.run, m.log), [])
        statements += [_brief(statement) if m in swept else statement for statement in own]
        if m.record.status == "failed":
            statements.append(Statement("failed", f"{names.arm(m)} failed.", [str(m.record.reason)]))
        elif m.ok and m not in compared:
            alone = _alone(m, results, names)
            statements.append(_brief(alone) if m in swept else alone)
    nothing = Statement("skipped", "No arm could run here.", ["The reasons are under Caveats."])
    return {workload: statements or [nothing] for workload, statements in found.items()}


def _brief(statement: Statement) -> Statement:
    """For the many points of a sweep. Only the reasons for distrust are kept."""
    if statement.verdict in ("unfair", "unsound"):
        return statement
    return replace(statement, details=[detail for detail in statement.details if _WAIVED in detail])


def crossover_statement(sweep: Sweep, crossover: Crossover, names: Names) -> Statement:
    crossing, at = crossover.crossing, figure(crossover.crossing.at)
    sides = [names.arm(crossover.baseline), names.arm(crossover.candidate)]
    small, large = sides if crossing.rising else sides[::-1]
    headline = f"{large} overtakes {small} at {sweep.parameter} {at.value} (95% interval {at.interval})."
    detail = "{} is clearly faster at {:g}, and {} at {:g}. Between those, the ratio is interpolated."
    return Statement("crossover", headline, [detail.format(small, crossing.between[0], large, crossing.between[1])])


def _best_kernels(results: Results, names: Names) -> dict[str, list[Statement]]:
    groups: dict[str, dict[str, list[KernelRate]]] = {}
    for m, rate in results.kernels.items():
        kinds = {name: value for name, value in m.log.case.params.items() if isinstance(value, str | bool)}
        title = f"{m.log.case.workload} ({settings(kinds)})" if kinds else m.log.case.workload
        groups.setdefault(title, {}).setdefault(m.label, []).append(rate)
    return {workload: [_best(rates, results, names) for rates in arms.values()] for workload, arms in groups.items()}


def _best(rates: list[KernelRate], results: Results, names: Names) -> Statement:
    def merit(rate: KernelRate) -> tuple[bool, bool, float]:
        return rate.measurement not in results.unsound, not rate.in_cache, rate.measurement.timing.items_per_s.value

    best = max(rates, key=merit)
    m, given = best.measurement, settings(best.measurement.log.case.params)
    headline = f"{names.arm(m)} reaches {rate_figure(m.timing.items_per_s, m.timing.ready.unit)}."
    if m in results.unsound:
        return _unsound(m, headline, results, names)
    outside = [rate for rate in rates if not rate.in_cache]
    among = f"the best of {len(outside) or len(rates)} sizes{' beyond the cache' * (0 < len(outside) < len(rates))}"
    details = [f"That is {among}, at {given}."] * (len(rates) > 1) + [
        "Its buffers are in cache, wholly or partly."
    ] * bool(best.in_cache)
    if best.of_ceiling:
        details.append(f"It is {best.of_ceiling.value:.0%} of the arithmetic ceiling.")
    return Statement("measured", headline, [" ".join(details)] if details else [])


def _claim(claim: Claim, results: Results, names: Names) -> Statement:
    comparison = claim.comparison
    baseline, candidate = (names.arm(side) for side in comparison.sides)
    if claim.verdict == "unfair":
        headline = f"No speedup is claimed for {candidate} against {baseline}: the comparison is not fair."
        return Statement("unfair", headline, [_objection(finding, names) for finding in claim.objections])

    speedup, margin = comparison.speedup, percent(comparison.margin)
    ratio = ratio_figure(speedup)
    if claim.verdict in ("faster", "slower"):
        faster = claim.verdict == "faster"
        ratio = ratio_figure(speedup if faster else speedup.inverse())
        winner, loser = (candidate, baseline) if faster else (baseline, candidate)
        headline = f"{winner} is {ratio.value} as fast as {loser} (95% interval {ratio.interval})."
    elif claim.verdict == "same":
        headline = f"{candidate} and {baseline} are equally fast, to within {margin}: the ratio is {ratio}."
    else:
        headline = f"It is unclear whether {candidate} or {baseline} is faster: the ratio is {ratio}."
    times = [f"{figure(side.timing.step_ms, ' ms').value} on {names.arm(side)}" for side in comparison.sides]
    details = [f"A {_timed(comparison.baseline)} takes {listing(times)}. {_differences(comparison)}"]
    details += [
        f"`{finding.rule}` {_WAIVED}: “{finding.waiver}” {_objection(finding, names)}" for finding in claim.waived
    ]
    if claim.break_even:
        details.append(break_even_sentence(claim, names))
    if claim.verdict == "inconclusive":
        why = (
            f"The interval holds 1 and is wider than the margin of {margin}." if speedup.low else "It has no interval."
        )
        details.append(f"{why} {time_to_decide(claim)}")
    return Statement(claim.verdict, headline, details + _projected(comparison.sides, results, names))


def break_even_sentence(claim: Claim, names: Names) -> str:
    assert claim.break_even
    early, late = sorted(claim.comparison.sides, key=lambda side: side.timing.startup_s)
    later = f"{rough_time(late.timing.startup_s - early.timing.startup_s)} later than {names.arm(early)}"
    return f"{names.arm(late)} starts {later}, and breaks even at step {figure(claim.break_even)}."


def time_to_decide(claim: Claim) -> str:
    if claim.comparison.baseline.source:
        return "More runs of each would help, and arms that take turns, as in `fairstep run`, help most."
    if not claim.more_time_s:
        return "A larger budget narrows it."
    return f"If the ratio stays as it is, a verdict needs about {rough_time(claim.more_time_s)} more budget."


def _timed(m: Measurement) -> str:
    return m.source.timed if m.source and m.source.timed in ("job", "call") else "step"


def _alone(m: Measurement, results: Results, names: Names) -> Statement:
    timing = m.timing
    headline = f"A {_timed(m)} takes {figure(timing.step_ms, ' ms')} on {names.arm(m)}."
    if m in results.unsound:
        return _unsound(m, headline, results, names)
    details = [f"That is {figure(timing.items_per_s).value} {timing.ready.unit} a second."]
    return Statement("measured", headline, details + _projected((m,), results, names))


def _unsound(m: Measurement, headline: str, results: Results, names: Names) -> Statement:
    failures = [f for f in results.findings if f.failed and f.log is m.log and f.measurement in (None, m)]
    return Statement("unsound", f"{headline} Do not rely on it.", [_objection(f, names) for f in failures])


def _objection(finding: Finding, names: Names) -> str:
    if finding.measurement:
        return f"{names.arm(finding.measurement)}: {finding.judgement.evidence}"
    return f"{finding.run.host}: {finding.judgement.evidence}" if names.several_hosts else finding.judgement.evidence


def _projected(sides: tuple[Measurement, ...], results: Results, names: Names) -> list[str]:
    """The largest projection that the sides share."""
    own = [[p for p in results.projections if p.measurement is side] for side in sides]
    largest = [max(projections, key=lambda p: (p.items, len(p.chores))) for projections in own if projections]
    # A projection that is mostly start-up would seem to contradict the headline.
    if len(largest) != len(sides) or any(p.seconds.value < 10 * p.parts_s["startup"] for p in largest):
        return []
    if any((p.items, p.chores) != (largest[0].items, largest[0].chores) for p in largest):
        return []
    amount = f"{largest[0].items:,.0f} {sides[0].timing.ready.unit}"
    doing = "Training on" if sides[0].log.case.task == "train" else "Evaluating"
    subject = f"One epoch of {amount}" if largest[0].is_epoch else f"{doing} {amount}"
    if any(p.seconds.error is None or p.seconds.error > _USEFUL_ERROR for p in largest):
        return [f"The times varied too much for a useful projection to {amount}."]
    times = [f"{duration(p.seconds)} on {names.arm(p.measurement)}" for p in largest]
    chores = f", with {chore_counts(largest[0])}," if largest[0].chores else ""
    return [f"{subject}{chores} would take {listing(times)}."]


def chore_counts(projection: Projection) -> str:
    return listing([counted(round(asked.count), name) for name, asked in projection.chores.items()])


def _differences(comparison: Comparison) -> str:
    if comparison.baseline.source:
        return "Their logs do not show in what they differ."
    phrases = [_difference(factor, comparison) for factor in comparison.differs]
    if not phrases:
        return "The two arms are set up identically."
    caution = ", so no one of these can take the credit" if len(phrases) > 1 else ""
    return f"They differ in {listing(phrases)}{caution}."


def _difference(factor: str, comparison: Comparison) -> str:
    def both(label: str, a: object, b: object) -> str:
        return f"{label} ({a or 'none'} against {b or 'none'})"

    a, b = comparison.sides
    if factor == "env":
        libraries = [side.record.probe.blas.name for side in (a, b) if side.record.probe]
        return both("environment", *(libraries if len(set(libraries)) == 2 else (a.arm.env, b.arm.env)))
    if factor in ("device", "dtype", "mode"):
        return both(factor, getattr(a.arm, factor), getattr(b.arm, factor))
    if factor == "data_on_device":
        return both("data", *("on the device" if side.timing.ready.data_on_device else "streamed" for side in (a, b)))
    if factor == "optimizer":
        return both("optimizer", a.timing.ready.optimizer, b.timing.ready.optimizer)
    if factor == "threads":
        return both("threads", a.timing.threads, b.timing.threads)
    if factor == "vars":
        return both("variables", settings(a.arm.vars), settings(b.arm.vars))
    if factor == "params":
        rates = [plain(side.timing.items_per_s.value) for side in (a, b)]
        keys = [key for key in a.arm.params | b.arm.params if a.arm.params.get(key) != b.arm.params.get(key)]
        given = [side.log.case.params | side.arm.params for side in (a, b)]
        changed = [settings({key: params.get(key, "default") for key in keys}) for params in given]
        unit = a.timing.ready.unit
        return f"parameters ({changed[0]} against {changed[1]}, at {rates[0]} and {rates[1]} {unit} a second)"
    return factor
