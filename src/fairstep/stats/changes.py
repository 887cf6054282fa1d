"""Change points in the level of a short series, by optimal partitioning.

This is the exact optimum that PELT also finds. `ruptures` would do, but cannot be installed on Python 3.14.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy

from fairstep.records.blocks import Numbers
from fairstep.stats.wander import Floats

_PENALTY = 4
_LEAST_NOISE = 0.005
# Turns the median gap between neighbours into a standard deviation, if the noise is normal.
_GAP_TO_DEVIATION = 1.048


@dataclass(frozen=True)
class Segment:
    start: int
    stop: int
    level: float


def segments(levels: Floats) -> list[Segment]:
    """Stretches of constant level. A lone outlier is no stretch, unless it comes first."""
    noise = _GAP_TO_DEVIATION * float(np.median(np.abs(np.diff(levels)))) if len(levels) > 2 else 0.0
    smooth = scipy.ndimage.median_filter(levels, 3, mode="nearest")
    if len(smooth) > 3:
        smooth[-1] = smooth[-2]
    penalty = _PENALTY * max(noise, _LEAST_NOISE) ** 2 * math.log(len(levels) + 1)
    bounds = partition(smooth, penalty)
    found = medians(smooth, np.array(bounds[:-1])).tolist()
    return [Segment(a, b, level) for (a, b), level in zip(pairwise(bounds), found, strict=True)]


def medians(values: Floats, starts: Numbers) -> Floats:
    """Of the stretches that begin at `starts`. One sort of all is many times faster than a median of each."""
    sizes = np.diff(starts, append=len(values))
    ordered = values[np.lexsort((values, np.repeat(starts, sizes)))]
    return np.asarray((ordered[starts + (sizes - 1) // 2] + ordered[starts + sizes // 2]) / 2)


def partition(values: Floats, penalty: float) -> list[int]:
    """The bounds that minimise the squared error about each part's mean, plus `penalty` for each part."""
    sums, squares = (np.concatenate([[0.0], np.cumsum(series)]) for series in (values, values**2))
    best, last_start = np.zeros(len(sums)), [0]
    places = np.arange(len(sums))
    errors = squares[:, None] - squares - (sums[:, None] - sums) ** 2 / np.maximum(places[:, None] - places, 1)
    for stop in range(1, len(sums)):
        costs = best[:stop] + errors[stop, :stop] + penalty
        last_start.append(int(costs.argmin()))
        best[stop] = costs[last_start[-1]]
    bounds = [len(values)]
    while bounds[-1]:
        bounds.append(last_start[bounds[-1]])
    return bounds[::-1]


def change_of_thirds(values: Sequence[float]) -> tuple[float, float]:
    """The medians of the first third and of the last."""
    third = max(1, len(values) // 3)
    return statistics.median(values[:third]), statistics.median(values[-third:])
