"""Each trial's trend, once the drift of the host is taken out.

Arms run the same workload, so that they move together does not show the host at work. What marks the host's
drift is that the other arms share it at the same moments, and that it does not recur in their other trials.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from fairstep.records.trial import Trial
from fairstep.stats.counted import TRACED, trace_of
from fairstep.stats.intervals import FEWEST_ROUNDS
from fairstep.stats.wander import Floats
from fairstep.stats.warmup import WINDOWS, Trend, trend


def trends(arms: Sequence[Sequence[Trial]]) -> dict[Trial, Trend]:
    """For the timed trials of every arm of one case."""
    rounds: dict[int, dict[Trial, tuple[Floats, Floats]]] = defaultdict(dict)
    moments = {trial: _moments(trial) for trials in arms for trial in trials}
    for trials in arms:
        if len(trials) >= FEWEST_ROUNDS:
            for trial, passing in zip(trials, _not_recurring(trials), strict=True):
                rounds[trial.round][trial] = moments[trial], passing
    found = {}
    for trial, own_moments in moments.items():
        seen = {other: np.interp(own_moments, *passing) for other, passing in rounds[trial.round].items()}
        own = seen.pop(trial, None)
        drift = _shared(own, np.median(list(seen.values()), axis=0)) if own is not None and seen else 0
        found[trial] = trend(trace_of(trial).levels - drift)
    return found


def _shared(own: Floats, others: Floats) -> Floats:
    """As much of the others' movement as this trial made too. The rest was theirs, and not the host's."""
    return np.asarray(np.clip(others, np.minimum(own, 0), np.maximum(own, 0)), dtype=np.float64)


def _not_recurring(trials: Sequence[Trial]) -> list[Floats]:
    """Each trial's levels, less the arm's usual level that far into a trial."""
    traces = [trace_of(trial) for trial in trials]
    grid = np.linspace(0, np.median([trace.seconds for trace in traces]), WINDOWS)
    aligned = np.array([np.interp(grid, trace.starts_s, trace.levels) for trace in traces])
    centres = np.median(aligned, axis=1)
    usual = np.median(aligned - centres[:, None], axis=0)
    return [t.levels - centre - np.interp(t.starts_s, grid, usual) for t, centre in zip(traces, centres, strict=True)]


def _moments(trial: Trial) -> Floats:
    """When the middle step of each window ran, on the case's clock."""
    blocks = trial.blocks_of(*TRACED)
    step_ns, sizes = blocks.step_ns, blocks.sizes
    spent_ns = blocks.sums(step_ns)
    within_ns = np.cumsum(step_ns) - np.repeat(np.cumsum(spent_ns) - spent_ns, sizes)
    ends_s = np.repeat(blocks.t_s, sizes) + within_ns / 1e9
    starts = trace_of(trial).starts
    return np.asarray(ends_s[(starts + np.append(starts[1:], len(ends_s)) - 1) // 2], dtype=np.float64)
