"""What two arms' replays show: which operations differ, and when their random numbers do."""

import math
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from fairstep.observations import Built, Stretch
from fairstep.records.model import Replay
from fairstep.stats.counts import counts_differ
from fairstep.stats.wander import Floats

SCALARS, DRAWS = "(single numbers)", "(random numbers)"
SCALARS_FROM = 0.1
"""Of all calls. Fewer are bookkeeping, such as a running mean of the loss."""
SLIGHT = 0.01
"""Of all work. Drawing fewer random numbers than that only shifts their stream."""
_DATA_VARIES_BY = 0.2


@dataclass(frozen=True)
class Operation:
    name: str
    calls: tuple[float, float]
    elements: tuple[float, float]
    """These two are for each step, of the baseline and of the candidate."""


@dataclass(frozen=True)
class Operations:
    steps: int
    """How many were compared."""
    apart: list[Operation]
    """Those that differ, with the most elements between the sides first."""
    first_step: int | None
    """The first of the stretch in which one of them first differs."""
    is_slight: bool
    """Whether they differ in one stretch alone, by under a hundredth of all work."""
    flops_per_item: tuple[float, float]

    @property
    def differ(self) -> bool:
        return bool(self.apart) and not self.is_slight


def operations_apart(baseline: Replay, candidate: Replay) -> Operations:
    pairs = list(zip(baseline.stretches, candidate.stretches, strict=False))
    sides = [[pair[side] for pair in pairs] for side in (0, 1)]
    steps = sum(len(stretch.loss) for stretch in sides[0])
    exact = len(list(takewhile(lambda pair: pair[0].loss == pair[1].loss and _shift_in(*pair) is None, pairs)))
    names = sorted({name for side in sides for stretch in side for name in stretch.operations})
    counts = {
        name: np.array([[stretch.operations.get(name, (0, 0)) for stretch in side] for side in sides], np.float64)
        for name in names
    }
    """By side, by stretch, and by calls or elements."""
    totals = sum(counts.values(), np.zeros((2, len(pairs), 2))).sum(axis=1).max(axis=0)
    apart = {name: both for name, both in counts.items() if _differs(name, both, exact, totals)}
    gaps = sum((abs(both[0] - both[1]) for both in apart.values()), np.zeros((len(pairs), 2)))
    stretches = np.flatnonzero(gaps.any(axis=1))
    found = [_operation(name, both.sum(axis=1) / steps) for name, both in apart.items()]
    flops = [sum(one.product_flops for one in side) / sum(one.items for one in side) for side in sides]
    return Operations(
        steps=steps,
        apart=sorted(found, key=lambda one: -abs(one.elements[0] - one.elements[1])),
        first_step=1 + sum(len(one.loss) for one in sides[0][: stretches[0]]) if apart else None,
        is_slight=len(stretches) == 1 < len(pairs) and bool((gaps.sum(axis=0) < SLIGHT * totals).all()),
        flops_per_item=(flops[0], flops[1]),
    )


def first_shift(baseline: Replay, candidate: Replay) -> int | None:
    """A draw that one side makes alone shifts nothing until both use that library's generators again."""
    if baseline.build.drawn != candidate.build.drawn:
        return 0 if _built_alike(baseline.build, candidate.build) else None
    done = 0
    for one, other in zip(baseline.stretches, candidate.stretches, strict=False):
        if (step := _shift_in(one, other)) is not None:
            return done + step + 1
        done += len(one.loss)
    return None


def _built_alike(one: Built, other: Built) -> bool:
    """Weights are filled in place. Other tensors may hold examples whose lengths were drawn."""
    return one.kept.keys() == other.kept.keys() and all(
        math.isclose(elements, other.kept[name], rel_tol=0 if name.endswith("_") else _DATA_VARIES_BY)
        for name, elements in one.kept.items()
    )


def _shift_in(one: Stretch, other: Stretch) -> int | None:
    shifted = [
        step
        for library in one.drawn.keys() & other.drawn.keys()
        for step, (a, b) in enumerate(zip(one.drawn[library], other.drawn[library], strict=False))
        if a and b and a != b
    ]
    return min(shifted, default=None)


def _differs(name: str, both: Floats, exact: int, totals: Floats) -> bool:
    calls, elements = abs(both[0].sum(axis=0) - both[1].sum(axis=0))
    if (name == SCALARS and calls < SCALARS_FROM * totals[0]) or (name == DRAWS and elements < SLIGHT * totals[1]):
        return False
    return any(counts_differ(both[0, :, measure], both[1, :, measure], exact) for measure in (0, 1))


def _operation(name: str, per_step: Floats) -> Operation:
    (calls, elements), (other_calls, other_elements) = per_step.tolist()
    return Operation(name, (calls, other_calls), (elements, other_elements))
