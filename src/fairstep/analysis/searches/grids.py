"""Which arms of a grid are compared, and what each of its settings is worth."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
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
    for _, line in _lines([m for m in arms if not m.is_passed_over], tuned=False):
        yield from (Comparison(line[0], m) for m in line[1:])
        yield from (Comparison(before, after) for before, after in pairwise(line[1:]))
    for _, line in _lines(arms, tuned=True):
        yield from (Comparison(before, after, is_asked=False) for before, after in pairwise(line))


def between(baselines: Sequence[Measurement], candidates: Sequence[Measurement]) -> list[Comparison]:
    """Of two entries: the arms that stand at the same point of their grids, or else the two that differ least."""
    theirs, ours = ([m for m in arms if not m.is_passed_over] or arms for arms in (baselines, candidates))
    pairs = [Comparison(a, b) for a in theirs for b in ours if a is not b]
    alike = [one for one in pairs if _settings(one.baseline) == _settings(one.candidate)]
    return alike or sorted(pairs, key=lambda one: len(one.differs))[:1]


def grids_of(measurements: Sequence[Measurement], fair: Collection[Comparison]) -> list[Grid]:
    found = []
    in_grids = (m for m in measurements if m.ok and m.arm.grid and not m.is_passed_over)
    for arms in grouped(in_grids, lambda m: (m.log, m.arm.entry)).values():
        pairs = [(axis, Comparison(line[0], m)) for axis, line in _lines(arms, tuned=False) for m in line[1:]]
        pairs = [(axis, one) for axis, one in pairs if one in fair]
        alike = grouped(pairs, lambda pair: (pair[0], *(_settings(side)[pair[0]] for side in pair[1].sides)))
        if worths := [Worth(key[0], [one for _, one in own]) for key, own in alike.items()]:
            found.append(Grid(min((side for _, one in pairs for side in one.sides), key=rank_of), worths))
    return found


def _lines(arms: Sequence[Measurement], tuned: bool) -> Iterator[tuple[str, list[Measurement]]]:
    """For each axis that is `tuned`, or each that is not, the arms that differ in it alone."""
    point, target = (arms[0].arm.grid, arms[0].log.target) if arms else (None, None)
    for axis in point.settings if point else ():
        if tuned == bool(target and axis in target.tuned):
            lines = grouped(arms, lambda m: tuple(one for one in _settings(m, tuned).items() if one[0] != axis))  # noqa: B023
            yield from ((axis, line) for line in lines.values())


def _settings(m: Measurement, with_tuned: bool = False) -> dict[str, str]:
    left_out = m.log.target.tuned if m.log.target and not with_tuned else []
    return {axis: value for axis, value in (m.arm.grid.settings if m.arm.grid else {}).items() if axis not in left_out}
