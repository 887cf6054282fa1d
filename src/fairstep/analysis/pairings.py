"""Which measurements are compared."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations

from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.measurements import Measurement
from fairstep.records.run import CaseLog


def choose_comparisons(
    measurements: Sequence[Measurement], is_sound: Callable[[Measurement], bool]
) -> tuple[list[Comparison], list[str]]:
    """The comparisons, and a sentence for each that a suite asked for and the runs cannot give."""
    cases: dict[CaseLog, list[Measurement]] = defaultdict(list)
    for measurement in filter(lambda m: m.ok, measurements):
        cases[measurement.log].append(measurement)
    # A host may have run one workload in several suites. Other hosts are compared with its newest.
    by_workload: dict[str, dict[str, list[Measurement]]] = defaultdict(dict)
    for log, arms in sorted(cases.items(), key=lambda item: item[0].attempt.started if item[0].attempt else ""):
        by_workload[log.case.workload_digest][arms[0].run.host] = arms

    chosen: list[Comparison] = []
    for log, arms in cases.items():
        if arms[0].run.manifest.compare:
            chosen += _requested(arms, by_workload[log.case.workload_digest])
        else:
            own = [m for m in arms if not m.arm.added_for]
            chosen += [_old_first(own[0], other) for other in own[1:]]
        chosen += (Comparison(a, b, is_asked=False) for b in arms for a in arms if a.arm.name == b.arm.added_for)
    for hosts in by_workload.values():
        unasked = [arms for _, arms in sorted(hosts.items()) if not arms[0].run.manifest.compare]
        for first, second in combinations(unasked, 2):
            chosen += _across_hosts(first, second, is_sound)
    return list(dict.fromkeys(chosen)), _unanswered(measurements, chosen)


def _old_first(first: Measurement, other: Measurement) -> Comparison:
    """However they are listed, `slower` must mean that the present code is, or CI would pass a regression."""
    return Comparison(other, first) if other.arm.source and not first.arm.source else Comparison(first, other)


def _label(name: str, host: str) -> str:
    return name if "/" in name else f"{host}/{name}"


def _requested(own: list[Measurement], hosts: dict[str, list[Measurement]]) -> Iterator[Comparison]:
    run = own[0].run
    by_label = {m.label: m for arms in (*hosts.values(), own) for m in arms}
    for pairing in run.manifest.compare:
        baseline, candidate = (by_label.get(_label(n, run.host)) for n in (pairing.baseline, pairing.candidate))
        if baseline and candidate and baseline is not candidate:
            yield Comparison(baseline, candidate)


def _across_hosts(
    first: list[Measurement], second: list[Measurement], is_sound: Callable[[Measurement], bool]
) -> Iterator[Comparison]:
    yield from (Comparison(a, b) for a in first for b in second if a.arm.name == b.arm.name and not a.arm.added_for)
    ranked = (sorted(arms, key=lambda m: m.timing.items_per_s.value, reverse=True) for arms in (first, second))
    a, b = (next(filter(is_sound, arms), None) for arms in ranked)
    if a and b:
        yield Comparison(a, b)


def _unanswered(measurements: Sequence[Measurement], chosen: list[Comparison]) -> list[str]:
    made = {(comparison.baseline.label, comparison.candidate.label) for comparison in chosen}
    asked = dict.fromkeys(
        (_label(pairing.baseline, m.run.host), _label(pairing.candidate, m.run.host))
        for m in measurements
        for pairing in m.run.manifest.compare
    )
    skipped = {m.label for m in measurements if m.record.status == "skipped"}  # The report says why already.
    return [
        f"The suite compares {candidate} with {baseline}, but no workload here was measured on both."
        for baseline, candidate in asked
        if (baseline, candidate) not in made and not {baseline, candidate} & skipped
    ]
