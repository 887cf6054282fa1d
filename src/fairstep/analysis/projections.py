"""How long an epoch, or any number of items, would take."""

from collections.abc import Sequence
from dataclasses import dataclass

from fairstep.analysis.measurements import Measurement
from fairstep.stats import intervals
from fairstep.stats.intervals import Estimate


@dataclass(frozen=True)
class Projection:
    measurement: Measurement
    items: float
    is_epoch: bool
    seconds: Estimate
    cost: Estimate | None


def project(measurement: Measurement, items: float, price_per_hour: float | None) -> Projection:
    """One start-up, and then every item at the mean rate."""
    timing = measurement.timing
    seconds = intervals.prediction(measurement.seconds_per_item()).scaled(items, plus=timing.startup_s)
    cost = None if price_per_hour is None else seconds.scaled(price_per_hour / 3600)
    return Projection(measurement, items, items == timing.ready.epoch_items, seconds, cost)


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
