"""How long an epoch, or any number of items, would take."""

from collections.abc import Sequence
from dataclasses import dataclass

from fairstep.analysis.measurements import Measurement
from fairstep.records.run import Run
from fairstep.stats import intervals
from fairstep.stats.intervals import Estimate


@dataclass(frozen=True)
class Projection:
    measurement: Measurement
    items: float
    is_epoch: bool
    seconds: Estimate
    price_per_hour: float | None
    cost: Estimate | None


def project(measurement: Measurement, items: float, price_per_hour: float | None) -> Projection:
    """One start-up, and then every item at the mean rate."""
    timing = measurement.timing
    starts = [trial.startup_s() for trial in measurement.trials]
    startup = Estimate(timing.startup_s, min(starts), max(starts))
    seconds = intervals.prediction(measurement.seconds_per_item()).scaled(items).plus(startup)
    cost = None if price_per_hour is None else seconds.scaled(price_per_hour / 3600)
    return Projection(measurement, items, items == timing.ready.epoch_items, seconds, price_per_hour, cost)


def projections_of(measurements: Sequence[Measurement]) -> list[Projection]:
    """What any suite asks of a workload is projected for every host that ran it."""
    asked: dict[str, set[float]] = {}
    prices: dict[str, float] = {}
    for m in measurements:
        wanted = {request.items for request in m.run.manifest.projections if request.workload == m.log.case.workload}
        asked.setdefault(m.log.case.workload_digest, set()).update(wanted)
        prices |= m.run.manifest.prices_per_hour
    projections = []
    for m in filter(lambda m: m.ok, measurements):
        epoch = {m.timing.ready.epoch_items} if m.timing.ready.epoch_items else set()
        price = m.run.manifest.prices_per_hour.get(m.run.manifest.host, prices.get(m.run.host))
        projections += [project(m, items, price) for items in sorted(asked[m.log.case.workload_digest] | epoch)]
    return projections


def unused_prices(runs: Sequence[Run]) -> list[str]:
    """A sentence if prices are given and none applies, which suggests a misspelt host."""
    priced = sorted({host for run in runs for host in run.manifest.prices_per_hour})
    if not priced or any(run.manifest.host in priced for run in runs):
        return []
    return [f"No cost is shown: the suite has a price for {', '.join(priced)}, and no run here is from there."]
