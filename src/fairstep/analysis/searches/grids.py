"""Which arms of a grid are compared, and what each of its settings is worth."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.measurements import Measurement, rank_of
from fairstep.stats.groups import grouped


@dataclass(frozen=True)
class Worth:
    """One value of one axis, against the first."""

    axis: str
    comparisons: list[Comparison]
    """The fair ones: one for each combination of the other axes."""

    @property
    def at_best(self) -> Comparison:
        """With the other settings as the fastest of all these arms has them."""
        return min(self.comparisons, key=lambda one: min(map(rank_of, one.sides)))

    @property
    def values(self) -> list[str]:
        """The first, and this one."""
        return [side.arm.grid.settings[self.axis] for side in self.at_best.sides if side.arm.grid]


@dataclass(frozen=True)
class Grid:
    best: Measurement
    """The fastest of its arms that was compared fairly."""
    worths: list[Worth]


def neighbours(arms: Sequence[Measurement]) -> Iterator[Comparison]:
    """Of one entry's arms, those that differ in one thing: each against the value before it, and against the first."""
    for _, line in _lines(arms):
        yield from (Comparison(line[0], m) for m in line[1:])
        yield from (Comparison(before, after) for before, after in pairwise(line[1:]))


def between(baselines: Sequence[Measurement], candidates: Sequence[Measurement]) -> list[Comparison]:
    """Of two entries: the arms that stand at the same point of their grids, or else the two that differ least."""
    pairs = [Comparison(a, b) for a in baselines for b in candidates if a is not b]
    alike = [one for one in pairs if _settings(one.baseline) == _settings(one.candidate)]
    return alike or sorted(pairs, key=lambda one: len(one.differs))[:1]


def grids_of(measurements: Sequence[Measurement], fair: Collection[Comparison]) -> list[Grid]:
    found = []
    in_grids = (m for m in measurements if m.ok and m.arm.grid)
    for arms in grouped(in_grids, lambda m: (m.log, m.arm.entry)).values():
        pairs = [(axis, Comparison(line[0], m)) for axis, line in _lines(arms) for m in line[1:]]
        pairs = [(axis, one) for axis, one in pairs if one in fair]
        alike = grouped(pairs, lambda pair: (pair[0], *(_settings(side)[pair[0]] for side in pair[1].sides)))
        if worths := [Worth(key[0], [one for _, one in own]) for key, own in alike.items()]:
            found.append(Grid(min((side for _, one in pairs for side in one.sides), key=rank_of), worths))
    return found


def _lines(arms: Sequence[Measurement]) -> list[tuple[str, list[Measurement]]]:
    """For each axis, the arms that differ in it alone."""

    def but_for(axis: str, m: Measurement) -> tuple[str, ...]:
        return tuple(value for other, value in _settings(m).items() if other != axis)

    axes = _settings(arms[0]) if arms else {}
    return [(axis, line) for axis in axes for line in grouped(arms, partial(but_for, axis)).values()]


def _settings(m: Measurement) -> dict[str, str]:
    """Without those that were tuned."""
    tuned = m.log.target.tuned if m.log.target else []
    return {axis: value for axis, value in (m.arm.grid.settings if m.arm.grid else {}).items() if axis not in tuned}
