"""How long an epoch, or any number of items, would take."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce

from fairstep.analysis.chores import own_chores
from fairstep.analysis.measurements import Measurement
from fairstep.protocol import ChoreName
from fairstep.records.model import Chores, ProjectionRequest
from fairstep.records.run import Run
from fairstep.stats import intervals
from fairstep.stats.intervals import Estimate

USEFUL_SPAN = 3.0
"""A projection is too rough to plan with if its interval's ends are further apart than this factor."""


class NoProjectionError(Exception):
    """The runs lack something that a projection needs. `key` is the suite's key that would supply it."""

    def __init__(self, lack: str, key: str) -> None:
        self.lack, self.key = lack, key
        super().__init__(self.asking_for(f"`{key}`"))

    def asking_for(self, setting: str) -> str:
        return f"{self.lack}, so {setting} must be given"


@dataclass(frozen=True)
class Pace:
    """A future run takes `startup_s`, and then `item_s` for each item."""

    startup_s: Estimate
    item_s: Estimate


@dataclass(frozen=True)
class Projection:
    measurement: Measurement
    items: float
    is_epoch: bool
    parts_s: dict[str, float]
    """`startup`, which includes what a slow start costs, `steps`, and any of `evaluation` and `checkpoint`."""
    chores: Mapping[ChoreName, Chores]
    seconds: Estimate
    training_s: Estimate
    """`seconds` without the start-up."""
    price_per_hour: float | None
    cost: Estimate | None
    steps: float | None = None
    """If it was asked for in those."""

    @property
    def is_too_rough(self) -> bool:
        low, high = self.training_s.low, self.training_s.high
        return low is not None and high is not None and high > USEFUL_SPAN * low

    @property
    def narrowing_budget(self) -> tuple[float, bool]:
        """The seconds that would narrow it, and whether it would then be of use. Only for an arm that takes turns."""
        timing, attempt = self.measurement.timing, self.measurement.log.attempt
        assert attempt
        growth = intervals.growth_to_narrow(timing.series, timing.watched_s, USEFUL_SPAN)
        return (growth or intervals.MOST_GROWTH) * max(attempt.wall_s, attempt.case.budget_s), growth is not None


def pace_of(measurement: Measurement) -> Pace:
    item_s = measurement.timing.future_item_s
    # Where no start-up was seen, none is projected.
    starts = _startups_s(measurement, item_s.value) if measurement.capabilities.takes_turns else [0.0]
    return Pace(_spanning(starts[0], starts, item_s), item_s)


def project(
    measurement: Measurement,
    items: float | None,
    price_per_hour: float | None = None,
    chores: Mapping[ChoreName, Chores] | None = None,
) -> Projection:
    """One start-up, every item at the mean rate, and the chores. None for `items` is one epoch."""
    timing, chores = measurement.timing, chores or {}
    if (items := items or timing.epoch_items) is None:
        raise NoProjectionError("its workload gives no `epoch_items`", "items")
    pace, steps = pace_of(measurement), items / timing.items_per_step
    own = {one.name: Chores(count=round(steps / one.every_steps)) for one in own_chores(measurement)}
    chores = {name: asked for name, asked in {**own, **chores}.items() if asked.count}
    parts = {"startup": pace.startup_s, "steps": pace.item_s.scaled(items)}
    for name, asked in chores.items():
        parts[name] = _chore(measurement, name, asked.seconds, pace.item_s).scaled(asked.count)
    seconds = reduce(Estimate.plus, parts.values())
    return Projection(
        measurement=measurement,
        items=items,
        is_epoch=items == timing.epoch_items,
        parts_s={name: part.value for name, part in parts.items()},
        chores=chores,
        seconds=seconds,
        training_s=reduce(Estimate.plus, (part for name, part in parts.items() if name != "startup")),
        price_per_hour=price_per_hour,
        cost=None if price_per_hour is None else seconds.scaled(price_per_hour / 3600),
    )


def projections_of(measurements: Sequence[Measurement]) -> tuple[list[Projection], list[str]]:
    """What any suite asks of a workload is projected for every host that ran it. Also says what cannot be."""
    runs = list(dict.fromkeys(m.run for m in measurements))
    asked, prices = _requests(runs), prices_of(runs)
    projections, notes = [], []
    for m in filter(lambda m: m.ok, measurements):
        requests = [(request.items, request.steps, request.chores) for request in asked[m.log.case.workload_digest]]
        if m.timing.epoch_items:
            requests.insert(0, (None, None, {}))
        own: list[Projection] = []
        for items, steps, chores in requests:
            try:
                items = round(steps * m.timing.items_per_step) if steps else items
                projection = replace(project(m, items, prices[m.run], chores), steps=steps)
            except NoProjectionError as error:
                where = f" on {m.place}" if m.place else ""
                notes.append(f"The time that {m.log.case.workload} would take{where} cannot be projected: {error}.")
            else:
                if projection not in own:
                    own.append(projection)
        projections += sorted(own, key=lambda projection: projection.items)
    return projections, list(dict.fromkeys(notes))


def prices_of(runs: Sequence[Run]) -> dict[Run, float | None]:
    """Each run's price per hour: from its own suite, or else from any other that names its host."""
    named = {host: price for run in runs for host, price in run.manifest.prices_per_hour.items()}
    return {run: run.manifest.prices_per_hour.get(run.manifest.host, named.get(run.host)) for run in runs}


def unused_prices(runs: Sequence[Run]) -> list[str]:
    """A sentence if prices are given and none applies, which suggests a misspelt host."""
    priced = sorted({host for run in runs for host in run.manifest.prices_per_hour})
    if not priced or any(run.manifest.host in priced for run in runs):
        return []
    hosts = ", ".join(f"`{host}`" for host in priced)
    return [f"No cost is shown, because the suite file has a price only for {hosts}, and nothing here ran there."]


def _requests(runs: Sequence[Run]) -> dict[str, list[ProjectionRequest]]:
    """By the workload's digest, each once."""
    asked: dict[str, list[ProjectionRequest]] = {}
    for run in runs:
        trained = {case.workload for case in run.manifest.cases if case.task == "train"}
        for case in (log.case for log in run.cases):
            known = asked.setdefault(case.workload_digest, [])
            # Where a suite both trains and evaluates a workload, its projections are about the training.
            if case.task == "train" or case.workload not in trained:
                known += [r for r in run.manifest.projections if r.workload == case.workload and r not in known]
    return asked


def _startups_s(measurement: Measurement, item_s: float) -> list[float]:
    """Each includes what the warm-up's items took beyond the mean rate."""
    beyond_s = statistics.median(t.seconds("warmup") - t.items("warmup") * item_s for t in measurement.trials)
    # Later trials find their code compiled, and a future run would not.
    cold = measurement.logged[:1] if measurement.arm.compiles else measurement.logged
    return [trial.startup_s() + max(0.0, beyond_s) for trial in cold]


def _chore(measurement: Measurement, name: ChoreName, given_s: float | None, item_s: Estimate) -> Estimate:
    if given_s is not None:
        return Estimate(given_s, given_s, given_s)
    seen = [chore.seconds for trial in measurement.logged for chore in trial.chores if chore.name == name]
    if seen:
        return _spanning(statistics.fmean(seen), seen, item_s)
    if name in measurement.log.case.chores:
        raise NoProjectionError("the workload has no `evaluate` that could be timed", f"{name}_time")
    raise NoProjectionError(f"no {name} was timed", f"{name}_time")


def _spanning(value: float, seen: Sequence[float], item_s: Estimate) -> Estimate:
    """For a cost seen only a few times: all that was seen, and at least as much as the steps may stray."""
    scaled = item_s.scaled(1 / item_s.value).scaled(value)
    if scaled.low is None or scaled.high is None:
        return scaled
    return Estimate(value, min(scaled.low, *seen), max(scaled.high, *seen))
