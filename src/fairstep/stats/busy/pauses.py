"""When a hypervisor paused the machine. What it takes from most turns is no pause, but how fast the machine is."""

import numpy as np

from fairstep.records.blocks import Blocks, Numbers, joined
from fairstep.records.trial import Trial
from fairstep.stats.busy.clean_turns import HIT_FROM
from fairstep.stats.busy.disturbance import Arms

_LEAST_S = 0.015
"""The kernel counts in steps of 10 ms, so a single step may be the sum of many trifles."""
_LEAST_SHARE = 2 * HIT_FROM
"""Of a block's time. Nothing says which of a turn's blocks was paused, so none of them is clean."""


def pauses_s(arms: Arms) -> dict[Trial, Numbers]:
    """For each block of each trial. The usual share is one figure for a case, so that all arms are treated alike."""
    turns = {trial: _Turns(trial.blocks_of()) for trials in arms for trial in trials}
    shares = joined(own.stolen_s / own.spent_s for own in turns.values())
    usual = float(np.median(shares)) if len(shares) else 0.0
    return {trial: _paused_s(own, usual) for trial, own in turns.items()}


def _paused_s(turns: "_Turns", usual: float) -> Numbers:
    """A turn's pause is shared out by how much each block outlasted the shortest."""
    paused = np.zeros(len(turns.block_s))
    beyond_s = turns.stolen_s - usual * turns.spent_s
    for turn in np.flatnonzero(beyond_s > np.maximum(_LEAST_S, HIT_FROM * turns.spent_s)):
        places = turns.places[turns.numbers == turn]
        spent_s = turns.block_s[places]
        longer_s = spent_s - (1 - _LEAST_SHARE) * spent_s.min()
        paused[places] = np.clip(beyond_s[turn] * longer_s / longer_s.sum(), _LEAST_SHARE * spent_s, spent_s)
    return paused


class _Turns:
    """Those of a trial whose steal time was counted. The last block of each has it."""

    def __init__(self, blocks: Blocks) -> None:
        self.places = np.flatnonzero(blocks.are("timed", "anchor"))
        stolen_s = blocks.stolen_s[self.places]
        is_last = ~np.isnan(stolen_s)
        self.numbers = np.cumsum(is_last) - is_last
        self.block_s = blocks.sums(blocks.step_ns) / 1e9
        self.stolen_s = stolen_s[is_last]
        self.spent_s = np.bincount(self.numbers, self.block_s[self.places])[: len(self.stolen_s)]
