"""How far apart two trials' losses are. A search asks this of its candidates, and the audit of every comparison."""

import math

import numpy as np

from fairstep.records.blocks import Numbers
from fairstep.stats.wander import Floats

GROWTH, WIDEST_TOLERANCE = 1.5, 0.1
_COMPARED_STEPS = 12


def gaps_between(one: Numbers, other: Numbers) -> Floats:
    """For each step that both ran, the difference as a fraction of the largest loss so far.

    Not of the step's own loss: that may fall to zero, or pass through it.
    """
    a, b = (losses[: min(len(one), len(other))] for losses in (one, other))
    scale = np.maximum.accumulate(np.nan_to_num(np.maximum(abs(a), abs(b))))
    gaps = np.nan_to_num(abs(a - b) / np.where(scale, scale, 1), nan=math.inf, posinf=math.inf)
    return np.where(np.isnan(a) & np.isnan(b), 0.0, gaps)


def assumed_tolerances(first: float, steps: int) -> list[float]:
    """For each step. Training amplifies rounding errors, and where nothing shows by how much, the worst is assumed."""
    return [min(first * GROWTH ** min(step, 100), WIDEST_TOLERANCE) for step in range(steps)]


def parts_at(one: Numbers, other: Numbers, tolerance: float) -> int | None:
    """The first of their opening steps, from 1, at which they differ by more than rounding can explain."""
    gaps = gaps_between(one[:_COMPARED_STEPS], other)
    return next((int(step) + 1 for step in np.flatnonzero(gaps > assumed_tolerances(tolerance, len(gaps)))), None)
