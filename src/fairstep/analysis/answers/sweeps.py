"""Cases that differ in one number, and where along it the winner changes."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.measurements import Measurement
from fairstep.records.model import Params
from fairstep.stats.crossover import Crossing, crossings, exponent

_LARGEST = 2**53


@dataclass(frozen=True)
class Crossover:
    baseline: Measurement
    candidate: Measurement
    """These two stand for their arms, and each is from the nearest point at which it wins."""
    crossing: Crossing


@dataclass(eq=False)
class Sweep:
    workload: str
    task: str
    parameter: str
    fixed: Params
    arms: dict[str, dict[float, Measurement]] = field(default_factory=lambda: defaultdict(dict))
    """By "host/arm", and then by the parameter's value."""
    pairs: dict[tuple[str, str], dict[float, Comparison]] = field(default_factory=lambda: defaultdict(dict))
    """By the arms that were asked for. Across devices or hosts, each point has the best arm of each side."""

    @property
    def values(self) -> list[float]:
        return sorted({value for points in self.arms.values() for value in points})

    def growth(self, label: str) -> tuple[float, float] | None:
        """The power of the parameter as which that arm's step grows, and its error. None unless it clearly grows."""
        if len(points := self.arms[label]) <= 3:
            return None
        power, error = exponent([(value, m.timing.step_ms.value) for value, m in points.items()])
        return (power, error) if power > error else None

    @cached_property
    def crossovers(self) -> list[Crossover]:
        found = []
        for points in self.pairs.values():
            one, speedups = next(iter(points.values())), [(value, c.speedup) for value, c in points.items()]
            for crossing in crossings(speedups, one.margin):
                behind, ahead = (points[value] for value in crossing.between[:: 1 if crossing.rising else -1])
                found.append(Crossover(behind.baseline, ahead.candidate, crossing))
        return list(dict.fromkeys(found))


def sweeps_of(measurements: Sequence[Measurement], fair: Sequence[Comparison]) -> list[Sweep]:
    """Entries of a suite that name one workload are joined, so a sweep may be written in several pieces."""
    sweeps: dict[str, Sweep] = {}

    def through(m: Measurement) -> Iterator[tuple[Sweep, float]]:
        case = m.log.case
        for name, value in case.params.items():
            if isinstance(value, int | float) and not isinstance(value, bool) and 0 < value < _LARGEST:
                fixed = {other: given for other, given in case.params.items() if other != name}
                key = json.dumps([m.run.manifest.suite, case.workload, case.task, name, fixed], sort_keys=True)
                yield sweeps.setdefault(key, Sweep(case.workload, case.task, name, fixed)), value

    for m in filter(lambda m: m.ok, measurements):
        for sweep, value in through(m):
            if sweep.parameter not in m.arm.params:
                sweep.arms[m.label][value] = m
    audited = {comparison: comparison for comparison in fair}
    for comparison in (comparison for comparison in fair if comparison.is_asked or not comparison.is_across):
        # A device or a host does not overtake another by passing one of its slower arms.
        if (best := audited.get(comparison.at_its_best)) is None:
            continue
        for sweep, value in through(comparison.candidate):
            if not any(sweep.parameter in side.arm.params for side in comparison.sides):
                sweep.pairs[comparison.baseline.label, comparison.candidate.label][value] = best
    return [sweep for sweep in sweeps.values() if len(sweep.values) > 1]
