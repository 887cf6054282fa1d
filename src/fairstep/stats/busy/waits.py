"""How long other programs held up each block: by the kernel's count of its waits, or else by the telemetry."""

from collections.abc import Callable, Sequence

import numpy as np

from fairstep.records.blocks import Blocks, Numbers
from fairstep.records.model import HostFacts, Sample
from fairstep.records.trial import Trial
from fairstep.stats.busy.disturbance import Arms, counts_waits
from fairstep.stats.busy.load import HEAVY, Load, in_cores
from fairstep.stats.groups import grouped

PRESENT_FROM = 0.04
"""In cores. The telemetry cannot tell less than this from nothing."""
_SIBLING_COST = 0.5
"""A thread whose core also runs another's loses at most this much of its speed."""


class Waits:
    def __init__(self, arms: Arms, samples: Sequence[Sample], host: HostFacts) -> None:
        self._load = load = Load.of(host, (trial for trials in arms for trial in trials))
        self._samples = samples
        self._by_round = grouped(samples, lambda sample: sample.round)
        self._are_counted = counts_waits(arms)
        self._is_widespread = load.is_widespread(samples)
        self._is_crowded = load.is_crowding(samples)

    def of(self, trial: Trial) -> Numbers:
        """In seconds, for each of its blocks. Only those that may count have any."""
        blocks, own = trial.blocks_of(), self._by_round[trial.round]
        if not (self._are_counted or self._is_crowded):
            return np.zeros(len(blocks))
        seen_s = self._by_telemetry(blocks, own, self._taken_s, PRESENT_FROM)
        if self._are_counted:
            # If no other program ran, a wait is the arm's own doing, as when it starts a program of its own.
            is_shared = in_cores(self._load.taken_s, own) >= PRESENT_FROM
            counted_s = np.where(np.isnan(blocks.queued_s), seen_s, blocks.queued_s) * is_shared
            seen_s = counted_s + _SIBLING_COST * self._by_telemetry(blocks, own, self._on_siblings_s, HEAVY)
        return np.asarray(seen_s * blocks.are("timed", "anchor"))

    def _taken_s(self, sample: Sample) -> float:
        is_unwatched = self._is_widespread and not self._are_counted
        return self._load.anywhere_s(sample) if is_unwatched else self._load.with_siblings_s(sample)

    def _on_siblings_s(self, sample: Sample) -> float:
        """No thread waits for what runs there."""
        return self._load.with_siblings_s(sample) - self._load.taken_s(sample)

    def _by_telemetry(
        self, blocks: Blocks, own: list[Sample], seconds: Callable[[Sample], float], least: float
    ) -> Numbers:
        """As if all that other programs ran during a block had been taken from it."""
        if own:
            loads = np.array([in_cores(seconds, [sample]) for sample in own])
            during = loads[np.searchsorted([sample.t_s for sample in own[:-1]], blocks.t_s)]
        else:
            during = np.full(len(blocks), in_cores(seconds, self._samples))
        return np.asarray(np.where(during >= least, during, 0) * blocks.sums(blocks.step_ns) / 1e9)
