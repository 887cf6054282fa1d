"""Finds where a slow start ends, from step times alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

WINDOWS = 60
# A smaller slowdown cannot be told from the host's own wander within one trial. If it is real it recurs in
# every trial, and the steady-state rule sees it there.
SLOW_START = 1.2
REFERENCE_SHARE = 0.2
LATEST_END = 0.7


@dataclass(frozen=True)
class Warmup:
    steps: int
    seconds: float
    ended: bool
    """False if the steps were still getting faster near the end of the trace."""


def find_warmup(step_ns: Sequence[int]) -> Warmup:
    """Cut where the running total of slowness, against the end of the trace, is greatest.

    The trace is first reduced to the medians of windows of equal duration. That keeps a periodic stall, which
    belongs to the steady state, from looking like a slow start.
    """
    steps = np.asarray(step_ns, dtype=np.float64)
    began = np.cumsum(steps) - steps
    _, starts = np.unique((began / steps.sum() * WINDOWS).astype(int), return_index=True)
    levels = np.log([np.median(window) for window in np.split(steps, starts[1:])])
    steady = np.median(levels[int((1 - REFERENCE_SHARE) * len(levels)) :])
    slowness = np.cumsum([0.0, *(levels[:-1] - steady - np.log(SLOW_START))])
    cut = int(np.argmax(slowness))
    return Warmup(int(starts[cut]), float(began[starts[cut]]) / 1e9, ended=cut < LATEST_END * len(levels))
