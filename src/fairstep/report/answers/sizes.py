"""What changes with size, in a sentence each: where one arm overtakes another, and a microbenchmark's best rate."""

from dataclasses import replace

from fairstep.analysis.answers.sweeps import Crossover, Sweep
from fairstep.analysis.kernels import KernelRate, best_size
from fairstep.report.answers.wording import Statement, Wording
from fairstep.report.formats import figure, isolated, rate_figure, sentences, settings


def crossovers(wording: Wording) -> list[tuple[str, Statement]]:
    sweeps = wording.results.sweeps
    return [
        (wording.names.sweep(sweep), _crossover(sweep, one, wording)) for sweep in sweeps for one in sweep.crossovers
    ]


def kernels(wording: Wording) -> list[tuple[str, Statement]]:
    """A microbenchmark has many sizes, and is told by each arm's best."""
    groups: dict[str, dict[str, list[KernelRate]]] = {}
    for m, rate in wording.results.kernels.items():
        kinds = {name: value for name, value in m.log.case.params.items() if isinstance(value, str | bool)}
        title = isolated(m.log.case.workload) + (f" ({settings(kinds)})" if kinds else "")
        groups.setdefault(title, {}).setdefault(m.label, []).append(rate)
    return [(title, _best_size(rates, wording)) for title, arms in groups.items() for rates in arms.values()]


def _crossover(sweep: Sweep, crossover: Crossover, wording: Wording) -> Statement:
    crossing, at = crossover.crossing, figure(crossover.crossing.at)
    sides = [wording.names.said(crossover.baseline), wording.names.said(crossover.candidate)]
    small, large = sides if crossing.rising else sides[::-1]
    where = f"where `{isolated(sweep.parameter)}` passes {at.value} (95% interval {at.interval})"
    detail = "{} is clearly faster at {:g}, and {} at {:g}. Between those, the ratio is interpolated."
    details = [detail.format(small, crossing.between[0], large, crossing.between[1])]
    return Statement("crossover", f"{large} overtakes {small} {where}.", details)


def _best_size(rates: list[KernelRate], wording: Wording) -> Statement:
    best = best_size(rates, wording.results.unsound)
    m, given = best.measurement, settings(best.measurement.log.case.params)
    name = wording.names.said(m)
    if m in wording.results.unsound:
        return Statement("distrusted", f"{name} failed a check, so its rate cannot be trusted.")
    verb = "takes" if m.timing.unit == "operations" else "reaches"
    rivals = [claim.comparison.baseline for claim in wording.lookup.as_candidate[m] if claim.verdict == "unfair"]
    unfair = f"Do not compare that with {wording.names.some(rivals)}: it would be unfair." if rivals else None
    said = Statement(
        "measured", sentences(f"{name} {verb} {rate_figure(m.timing.items_per_s, m.timing.unit)}.", unfair)
    )
    outside = [rate for rate in rates if not rate.in_cache]
    among = f"{len(outside)} sizes beyond the cache" if 0 < len(outside) < len(rates) else f"{len(rates)} sizes"
    details = [f"That is the best of {among}, at {given}."] if len(rates) > 1 else []
    if best.in_cache:
        details.append("Its buffers are in cache, wholly or partly.")
    if best.of_ceiling:
        details.append(f"That is {best.of_ceiling.value:.0%} of the processor's peak rate.")
    return replace(said, details=details)
