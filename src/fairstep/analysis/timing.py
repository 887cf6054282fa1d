"""How long an arm's steps took."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fairstep.records.blocks import Blocks, Numbers, joined
from fairstep.records.imported import LogOrigin, Process
from fairstep.records.model import Phase
from fairstep.records.trial import Trial
from fairstep.stats import counted, intervals, stopping
from fairstep.stats.busy.clean_turns import SERIOUS_BELOW, Selection, bounded
from fairstep.stats.intervals import Estimate, Series
from fairstep.stats.wander import Drift


@dataclass(eq=False)
class Timing:
    selection: Selection
    """Of the seconds and items of each timed block, or of each process in a log."""
    sizes: Numbers
    """The steps of each."""
    median_step_ms: float
    warmup_steps: int
    watched_s: float
    """From its first timed step to its last."""
    unit: str
    epoch_items: float | None = None
    stopped_the_case: bool = False
    """Whether the case ended because this arm's own interval was tight."""
    allows_for_load: bool = True
    drift: Drift | None = None

    @cached_property
    def series(self) -> Series:
        """The blocks that count."""
        return replace(self.selection.series, drift=self.drift)

    @property
    def own_share(self) -> float:
        return self.selection.own_share if self.allows_for_load else 1.0

    @property
    def is_under_load(self) -> bool:
        """Whether other programs may account for a serious part of these times."""
        return self.own_share < SERIOUS_BELOW

    @cached_property
    def step_ms(self) -> Estimate:
        # The clean blocks may have had smaller batches than the rest.
        steps = self.sizes if self.selection.kept.all() else np.divide(self.series.amounts, self.items_per_step)
        return self._mean(replace(self.series, amounts=steps)).scaled(1000)

    @cached_property
    def items_per_s(self) -> Estimate:
        return self._mean(self.series).inverse()

    @cached_property
    def future_item_s(self) -> Estimate:
        return bounded(intervals.prediction(self.series, self.watched_s), self.own_share)

    @cached_property
    def timed_steps(self) -> int:
        return int(self.sizes[self.selection.kept].sum())

    @property
    def turns(self) -> int:
        return len(self.sizes)

    @property
    def counted_turns(self) -> int:
        return int(self.selection.kept.sum())

    @cached_property
    def items_per_step(self) -> float:
        return float(np.sum(self.selection.taken.amounts)) / int(self.sizes.sum())

    @property
    def median_items_per_s(self) -> float:
        return 1e3 * self.items_per_step / self.median_step_ms

    @property
    def noise(self) -> float | None:
        """The standard deviation between its rounds, as a fraction of their mean."""
        seconds, items = self.series.by_round()
        means = seconds / items
        return float(means.std(ddof=1) / means.mean()) if len(means) > 1 else None

    def _mean(self, series: Series) -> Estimate:
        estimate = intervals.mean(series)
        if self.stopped_the_case:
            estimate = stopping.allowing_for_stop(estimate, series.round_count)
        return bounded(estimate, self.own_share)


def timing_of_trials(logged: Sequence[Trial], trials: Sequence[Trial], phase: Phase, stopped_the_case: bool) -> Timing:
    """`trials` are those of `logged` that count."""
    ready, blocks = logged[0].ready, [trial.blocks_of(phase) for trial in trials]
    assert ready
    selection, sizes = Selection.of(counted.series(trials, phase)), joined(some.sizes for some in blocks)
    return Timing(
        selection=selection,
        sizes=sizes,
        median_step_ms=float(np.median(joined(some.step_ns for some in blocks)[selection.kept.repeat(sizes)])) / 1e6,
        warmup_steps=statistics.median_low(int(trial.blocks_of("first", "warmup").sizes.sum()) for trial in trials),
        watched_s=float(logged[-1].blocks_of().t_s[-1] - logged[0].blocks_of().t_s[0]),
        unit=ready.unit,
        epoch_items=ready.epoch_items,
        stopped_the_case=stopped_the_case,
    )


def timing_of_log(processes: Sequence[Process], origin: LogOrigin) -> Timing:
    """Every time counts, since the reader of a log has already left out what its format calls for."""
    step_ns = joined(process.step_ns for process in processes)
    items = np.concatenate([process.items or np.ones(len(process.seconds)) for process in processes])
    sizes = np.array([len(process.seconds) for process in processes])
    spent_ns, amounts = (np.add.reduceat(values, np.cumsum(sizes) - sizes) for values in (step_ns, items))
    series = Series(spent_ns / 1e9, amounts, range(len(sizes)), [None] * len(sizes))
    median_ms = float(np.median(step_ns)) / 1e6
    return Timing(Selection.of(series), sizes, median_ms, origin.warmups, float(np.sum(series.seconds)), origin.unit)


def quantiles_ms(blocks: Sequence[Blocks], shares: Sequence[float]) -> list[float]:
    return list(map(float, np.quantile(joined(some.step_ns for some in blocks) / 1e6, shares)))
