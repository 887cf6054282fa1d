"""Finds a cost that comes every so many steps, such as a loader's restart, and spreads it over all steps.

Every trial starts at step 0 and holds few periods. Counting such stalls as they happen to fall would err the
same way in every trial, by up to half a stall each.
"""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fairstep.records.blocks import Mask, Numbers
from fairstep.stats.wander import Floats

STALL = 3
SHORTEST_PERIOD = 4
_KEPT_SHARE = 0.9


@dataclass(frozen=True)
class Period:
    steps: int
    offset: int

    def hits(self, count: int) -> Mask:
        """Which of a trial's first `count` steps stall."""
        return np.asarray((np.arange(count) % self.steps == self.offset) & (np.arange(count) > 0))


def stalls_in(step_ns: Sequence[int] | Numbers) -> list[int]:
    """By their place in the trial. The first step is start-up, and no stall."""
    return [int(place) for place in np.flatnonzero(np.asarray(step_ns) > STALL * np.median(step_ns)) if place]


def find_period(traces: Sequence[Numbers]) -> Period | None:
    """Only one that holds throughout the step times of all of an arm's trials."""
    stalls = [stalls_in(trace) for trace in traces]
    if not (gaps := [int(gap) for places in stalls for gap in np.diff(places) if gap >= SHORTEST_PERIOD]):
        return None
    steps = statistics.mode(gaps)
    period = Period(steps, statistics.mode(place % steps for places in stalls for place in places))
    due = sum(int(period.hits(len(trace)).sum()) for trace in traces)
    seen = sum(place % steps == period.offset for places in stalls for place in places)
    # Any two stalls are some period apart. They show one only if the first came one period in.
    convincing = seen > 2 or (seen == 2 and period.offset in (0, steps - 1))
    return period if convincing and seen >= _KEPT_SHARE * due else None


def evened_out(traces: list[Floats], counted: Sequence[Mask]) -> list[Floats]:
    """Each trial's step times, with any periodic stall replaced by its share in every step.

    `counted` marks the steps from which the stall's size is taken, where they hold one.
    """
    if (period := find_period(traces)) is None:
        return traces
    hits = [period.hits(len(trace)) for trace in traces]
    if not all((marked & ~hit).any() for marked, hit in zip(counted, hits, strict=True) if marked.any()):
        return traces
    usual = [
        trace[marked & ~hit].mean() if marked.any() else np.median(trace)
        for trace, marked, hit in zip(traces, counted, hits, strict=True)
    ]
    own = [trace[hit & marked] - one for trace, hit, marked, one in zip(traces, hits, counted, usual, strict=True)]
    pooled = np.concatenate(own)
    if not len(pooled):
        pooled = np.concatenate([trace[hit] - one for trace, hit, one in zip(traces, hits, usual, strict=True)])
    return [
        np.where(hit, one, trace) + (excess if len(excess) else pooled).mean() / period.steps
        for trace, hit, one, excess in zip(traces, hits, usual, own, strict=True)
    ]
