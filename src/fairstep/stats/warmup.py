"""Where a slow start ends, and what trend a trial takes, from change points in its step times.

The four trends are those of Barrett et al., "Virtual Machine Warmup Blows Hot and Cold" (2017).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Literal

import numpy as np
import scipy

from fairstep.records.blocks import Numbers
from fairstep.stats.changes import Segment, medians, segments
from fairstep.stats.wander import Floats

Trend = Literal["flat", "warm-up", "slowdown", "no steady state"]

WINDOWS, MEAN_WINDOWS = 60, 16
REFERENCE_SHARE = 0.2
LATEST_END = 0.75
# Within one trial, a smaller slow start cannot be told from the host's own wander.
CLEAR, GROSS = 1.2, 1.7
# One this slight counts only if it recurs in nearly all of several trials.
SLIGHT, SLIGHT_TRIALS, SLIGHT_SHARE = 1.05, 5, 0.85
SAME_LEVEL = 1.1
LATEST_CHANGE = 0.85
PASSING_SHARE = 0.1
_LEAST_MOVE = 0.1
_FEWEST_FOR_MEANS = 100


@dataclass(frozen=True)
class Warmup:
    steps: int
    seconds: float
    ended: bool = True
    """False if the steps were still getting faster near the end of the trace."""


class Trace:
    """Step times, reduced to the logarithms of their medians in windows of equal duration.

    Medians keep a periodic cost, which belongs to the steady state, from looking like a change. They also miss a
    start that is slow in a few of its steps, as with recompiling, so a gross one is looked for in means too.
    """

    def __init__(self, step_ns: Sequence[int] | Numbers, of_means: bool = False) -> None:
        steps_s = np.asarray(step_ns, dtype=np.float64) / 1e9
        began_s = np.cumsum(steps_s) - steps_s
        windows, reduce = (MEAN_WINDOWS, _means) if of_means else (WINDOWS, medians)
        self.seconds = float(steps_s.sum())
        self.starts = np.unique((began_s / self.seconds * windows).astype(int), return_index=True)[1]
        self.starts_s: Floats = began_s[self.starts]
        self.levels: Floats = np.log(reduce(steps_s, self.starts))
        self._means = None if of_means or len(steps_s) < _FEWEST_FOR_MEANS else Trace(step_ns, of_means=True)

    @cached_property
    def segments(self) -> list[Segment]:
        return segments(self.levels)

    @cached_property
    def _steady(self) -> float:
        return float(np.median(self.levels[int((1 - REFERENCE_SHARE) * len(self.levels)) :]))

    def warmup(self, slower_by: float = CLEAR) -> Warmup:
        """The opening segments that are all slower than the trace's end."""
        slow = list(takewhile(lambda part: part.level - self._steady > math.log(slower_by), self.segments[:-1]))
        cut = slow[-1].stop if slow else 0
        ended = self.starts_s[cut] < LATEST_END * self.seconds
        found = Warmup(int(self.starts[cut]), float(self.starts_s[cut]), bool(ended))
        return self._means.warmup(GROSS) if self._means and not found.steps else found


def recurring_warmup(traces: Sequence[Trace]) -> Warmup:
    """A real slow start recurs in an arm's trials, and a slow spell of the host does not."""
    found = [_shared_by(0.5, traces, CLEAR, fewest=1), _shared_by(SLIGHT_SHARE, traces, SLIGHT, SLIGHT_TRIALS)]
    return max(found, key=lambda warmup: warmup.seconds)


def trend(levels: Floats) -> Trend:
    parts = segments(_lasting(levels))
    final, tolerance = parts[-1].level, math.log(SAME_LEVEL)
    other = [part for part in parts if abs(part.level - final) > tolerance]
    if not other:
        return "flat"
    quarters = [
        next(part.level for part in parts if part.stop >= share * len(levels)) for share in (0.25, 0.5, 0.75, 1)
    ]
    change = final - quarters[0]
    keeps_moving = abs(change) > tolerance and bool((np.diff(quarters) / change > _LEAST_MOVE).all())
    if keeps_moving or other[-1].stop > LATEST_CHANGE * len(levels):
        return "no steady state"
    return "slowdown" if any(part.level < final for part in other) else "warm-up"


def _means(values: Floats, starts: Numbers) -> Floats:
    return np.array([window.mean() for window in np.split(values, starts[1:])])


def _lasting(levels: Floats) -> Floats:
    """Without passing disturbances. A slow start stays, however short."""
    width = 2 * int(PASSING_SHARE * len(levels)) + 1
    lasting, with_ends = (scipy.ndimage.median_filter(levels, width, mode=mode) for mode in ("mirror", "nearest"))
    lasting[: width // 2] = np.maximum(lasting, with_ends)[: width // 2]
    return np.asarray(lasting, dtype=np.float64)


def _shared_by(share: float, traces: Sequence[Trace], slower_by: float, fewest: int) -> Warmup:
    """The longest that `share` of the trials reach. One too short to see it end would look flat, and has no say."""
    warmups = [trace.warmup(slower_by) for trace in traces]
    longest_first = sorted(warmups, key=lambda warmup: warmup.seconds, reverse=True)
    for reaching, candidate in enumerate(longest_first, 1):
        able = sum(trace.seconds > candidate.seconds for trace in traces)
        if able >= fewest and reaching >= share * able:
            return Warmup(min(warmup.steps for warmup in longest_first[:reaching]), candidate.seconds)
    return Warmup(0, 0.0)
