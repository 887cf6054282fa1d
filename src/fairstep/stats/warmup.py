"""Where a slow start ends, and what course a trial takes, from change points in its step times.

The four courses are those of Barrett et al., "Virtual Machine Warmup Blows Hot and Cold" (2017).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, takewhile
from typing import Literal

import numpy as np

from fairstep.stats.changes import Segment, segments
from fairstep.stats.wander import Floats

Course = Literal["flat", "warm-up", "slowdown", "no steady state"]

WINDOWS = 60
REFERENCE_SHARE = 0.2
LATEST_END = 0.75
# Within one trial, a smaller slow start cannot be told from the host's own wander.
CLEAR = 1.2
# One this slight counts only if it recurs in nearly all of several trials.
SLIGHT, SLIGHT_TRIALS, SLIGHT_SHARE = 1.05, 5, 0.8
SAME_LEVEL = 1.1


@dataclass(frozen=True)
class Warmup:
    steps: int
    seconds: float
    ended: bool = True
    """False if the steps were still getting faster near the end of the trace."""


class Trace:
    """Step times, reduced to the logarithms of their medians in windows of equal duration.

    Medians keep a periodic cost, which belongs to the steady state, from looking like a change.
    """

    def __init__(self, step_ns: Sequence[int]) -> None:
        steps_s = np.asarray(step_ns, dtype=np.float64) / 1e9
        began_s = np.cumsum(steps_s) - steps_s
        self.seconds = float(steps_s.sum())
        self.starts = np.unique((began_s / self.seconds * WINDOWS).astype(int), return_index=True)[1]
        self.starts_s: Floats = began_s[self.starts]
        self.levels: Floats = np.log([np.median(window) for window in np.split(steps_s, self.starts[1:])])

    @cached_property
    def segments(self) -> list[Segment]:
        return segments(self.levels)

    def warmup(self, slower_by: float = CLEAR) -> Warmup:
        """The opening segments that are all slower than the trace's end."""
        steady = np.median(self.levels[int((1 - REFERENCE_SHARE) * len(self.levels)) :])
        slow = list(takewhile(lambda part: part.level - steady > math.log(slower_by), self.segments[:-1]))
        cut = slow[-1].stop if slow else 0
        ended = self.starts_s[cut] < LATEST_END * self.seconds
        return Warmup(int(self.starts[cut]), float(self.starts_s[cut]), bool(ended))


def recurring_warmup(traces: Sequence[Trace]) -> Warmup:
    """A real slow start recurs in an arm's trials, and a slow spell of the host does not."""
    found = [_shared_by(0.5, [trace.warmup(CLEAR) for trace in traces])]
    if len(traces) >= SLIGHT_TRIALS:
        found.append(_shared_by(SLIGHT_SHARE, [trace.warmup(SLIGHT) for trace in traces]))
    return max(found, key=lambda warmup: warmup.seconds)


def course(levels: Floats) -> Course:
    parts = segments(levels)
    final, tolerance = parts[-1].level, math.log(SAME_LEVEL)
    other = [part for part in parts if abs(part.level - final) > tolerance]
    if not other:
        return "flat"
    quarters = [
        next(part.level for part in parts if part.stop >= share * len(levels)) for share in (0.25, 0.5, 0.75, 1)
    ]
    moves = {np.sign(later - earlier) for earlier, later in pairwise(quarters)}
    keeps_moving = len(moves) == 1 and abs(final - quarters[0]) > tolerance
    if keeps_moving or other[-1].stop > LATEST_END * len(levels):
        return "no steady state"
    return "slowdown" if any(part.level < final for part in other) else "warm-up"


def _shared_by(share: float, warmups: Sequence[Warmup]) -> Warmup:
    """The longest that more than `share` of the trials reach."""
    rank = len(warmups) - 1 - int(share * len(warmups))
    return Warmup(sorted(w.steps for w in warmups)[rank], sorted(w.seconds for w in warmups)[rank])
