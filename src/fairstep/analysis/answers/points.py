"""Which point of a sweep has the highest throughput."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from fairstep.analysis.answers.standings import Standing
from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.measurements import Measurement, rate_of
from fairstep.records.model import Params
from fairstep.stats.groups import grouped


@dataclass(frozen=True)
class Ranking:
    """The points of one workload. They were measured one after another, so their ratios are unpaired."""

    points: dict[Measurement, Standing]
    """By the fastest arm of each that can be trusted, the fastest first."""
    varied: list[str]
    """The parameters in which they differ."""

    @property
    def best(self) -> Measurement:
        return next(iter(self.points))

    @property
    def level(self) -> list[Measurement]:
        """The others that are not shown to be slower."""
        return [m for m in list(self.points)[1:] if (Comparison(m, self.best).speedup.low or 0) <= 1]

    @property
    def is_flat(self) -> bool:
        """Whether even the slowest reads within the margin of the best."""
        return rate_of(list(self.points)[-1]) >= (1 - self.best.run.manifest.margin) * rate_of(self.best)

    @property
    def has_one_model(self) -> bool:
        """Otherwise the best is likely to be merely the smallest."""
        sizes = {m.execution.ready.parameters for m in self.points if m.capabilities.takes_turns}
        return len(sizes) < 2

    def point_of(self, m: Measurement) -> Params:
        return {name: value for name, value in (m.defaults | m.log.case.params).items() if name in self.varied}


def rankings(found: Sequence[Standing], unsound: Collection[Measurement]) -> list[Ranking]:
    fastest = {m: standing for standing in found if (m := standing.fastest(unsound))}

    def sweep_of(m: Measurement) -> tuple[object, ...]:
        """Points that were measured on other hosts would credit a parameter with the hardware's gain."""
        hosts = frozenset(other.run.host for other in fastest[m].arms)
        return m.run.manifest.suite, m.log.case.workload, m.log.case.task, m.timing.unit, hosts

    sweeps = grouped(fastest, sweep_of)
    ranked = []
    for arms in sweeps.values():
        given = [m.log.case.params for m in arms]
        names = dict.fromkeys(name for params in given for name in params)
        if varied := [name for name in names if any(params.get(name) != given[0].get(name) for params in given)]:
            ranked.append(Ranking({m: fastest[m] for m in sorted(arms, key=rate_of, reverse=True)}, varied))
    return ranked
