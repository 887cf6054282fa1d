"""Finds where a slow start ends, from step times alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

WINDOWS = 60
# A smaller slowdown cannot be told from the host's own wander within one trial. If it is real it recurs in
# every trial, and the steady-state rule sees it there.
SLOW_START = 1.2
LATEST_END = 0.8


@dataclass(frozen=True)
class Warmup:
    steps: int
    seconds: float
    ended: bool
    """False if the steps were still getting faster near the end of the trace."""


def find_warmup(step_ns: Sequence[int]) -> Warmup:
    """Apply the marginal standard error rule (MSER) to the medians of windows of equal duration.

    The rule cuts the trace where the mean of the remainder is best determined. Medians keep a periodic stall,
    which belongs to the steady state, from looking like a slow start.
    """
    steps = np.asarray(step_ns, dtype=np.float64)
    began = np.cumsum(steps) - steps
    _, starts = np.unique((began / steps.sum() * WINDOWS).astype(int), return_index=True)
    levels = np.log([np.median(window) for window in np.split(steps, starts[1:])])
    latest = int(LATEST_END * (len(levels) - 1))
    cut = int(np.argmin([levels[i:].var() / (len(levels) - i) for i in range(latest + 1)]))
    # The best cut can lie well past a slow start, on a quiet stretch. Step back to where it ended.
    steady = np.median(levels[cut:])
    excess = np.cumsum(levels[:cut] - steady - np.log(SLOW_START))
    if cut == 0 or excess.max() <= 0:
        return Warmup(0, 0.0, ended=True)
    cut = int(np.argmax(excess)) + 1
    return Warmup(int(starts[cut]), float(began[starts[cut]]) / 1e9, ended=cut < latest)
