"""An arm's own very slow steps, told apart from steps that were slow because they waited for a core."""

from collections.abc import Sequence

import numpy as np

from fairstep.records.blocks import Blocks, Mask, Numbers, joined
from fairstep.stats.busy.clean_turns import AFTERMATH
from fairstep.stats.periodic import STALL, Period, find_period

_FEWEST_STALLS = 5


def without_waits(trials: Sequence[Blocks]) -> list[Numbers]:
    """The step times of each of an arm's trials, less what other programs added to them.

    An ordinary step is held up by the wait of any of its threads. A stall may be the work of the main thread alone, as
    reading a file is, and then the others' waits cost it nothing. So they count as far as they went with longer stalls.
    """
    waited = list(map(_Waited, trials))
    period = find_period([own.least_ns for own in waited])
    stalls = [_Stalls(own, period) for own in waited]
    share = _slope(joined(own.others_ns for own in stalls), joined(own.most_ns for own in stalls))
    return [own.steps(share) for own in stalls]


def stalled_ns(step_ns: Numbers) -> Numbers:
    """What each of one trial's steps took beyond the usual, if it was very slow."""
    usual = np.median(step_ns) if len(step_ns) else 0
    return np.where(step_ns > STALL * usual, step_ns - usual, 0)


class _Waited:
    """One trial's steps, and what its blocks waited."""

    def __init__(self, blocks: Blocks) -> None:
        self.blocks, self.step_ns = blocks, blocks.step_ns
        self.usual_ns = np.median(self.step_ns)
        self.excess_ns = np.maximum(self.step_ns - self.usual_ns, 0)
        self.block_excess_ns = by_block = blocks.sums(self.excess_ns)
        self.queued_ns = 1e9 * np.nan_to_num(blocks.queued_s)
        # What is left of a wait that explains nearly all of a slow step is its aftermath, and no stall.
        explained = np.where(AFTERMATH * self.queued_ns >= by_block, 1, self.queued_ns / np.maximum(by_block, 1))
        self.least_ns: Numbers = self.step_ns - self.excess_ns * np.repeat(explained, blocks.sizes)
        """With each block's whole wait taken from those of its steps that were slower than usual."""


class _Stalls:
    """The blocks of one trial that hold a stall, and whose main thread's own wait is known."""

    def __init__(self, trial: _Waited, period: Period | None) -> None:
        self._trial, blocks = trial, trial.blocks
        self._is_stall: Mask = trial.least_ns > STALL * trial.usual_ns
        if period:
            self._is_stall |= period.hits(len(trial.least_ns))
        self._chosen = (blocks.sums(self._is_stall.astype(np.int64)) > 0) & ~np.isnan(blocks.main_queued_s)
        certain_ns = np.minimum(1e9 * (blocks.main_queued_s + np.nan_to_num(blocks.stolen_s)), trial.queued_ns)
        self.most_ns = (trial.block_excess_ns - certain_ns)[self._chosen]
        """What each took beyond the usual, if only its main thread's wait delayed it."""
        self.others_ns = (trial.queued_ns - certain_ns)[self._chosen]

    def steps(self, others_share: float) -> Numbers:
        trial, blocks = self._trial, self._trial.blocks
        own_ns = np.zeros(len(blocks))
        own_ns[self._chosen] = np.maximum(self.most_ns - others_share * self.others_ns, 0)
        stall_ns = trial.excess_ns * self._is_stall
        kept = np.repeat(np.minimum(own_ns / np.maximum(blocks.sums(stall_ns), 1), 1), blocks.sizes)
        eased = np.minimum(trial.step_ns, trial.usual_ns) + kept * stall_ns
        return np.where(np.repeat(self._chosen & (trial.queued_ns > 0), blocks.sizes), eased, trial.least_ns)


def _slope(others_ns: Numbers, most_ns: Numbers) -> float:
    """By how much the other threads' waits lengthened the stalls. It is 0 if there are too few stalls to tell.

    A long stall collects more waits than a short one, so stalls are compared by their share of waiting.
    """
    if len(others_ns) < _FEWEST_STALLS:
        return 0.0
    shares = others_ns / np.maximum(most_ns, others_ns).clip(1)
    with_most, with_others = (np.cov(shares, each)[0, 1] for each in (most_ns, others_ns))
    return float(np.clip(with_most / with_others, 0, 1)) if with_others > 0 else 0.0
