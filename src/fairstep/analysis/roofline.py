"""How near a step comes to what its host can do, and what holds it back."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from fairstep.analysis.measurements import Measurement
from fairstep.observations import Census
from fairstep.stats.intervals import Estimate

Bound = Literal["data", "launches", "memory", "arithmetic", "fused code"]
_MOST_DRIFT = 1.3


@dataclass(frozen=True)
class Roofs:
    """The best that any probe of a run saw of one device, in one dtype."""

    gflops: float
    """For as many cores as the arm has threads."""
    from_multiply_adds: bool
    """Otherwise it is the rate of a large matrix product."""
    memory_gb_s: float
    cache_gb_s: float | None
    cache_bytes: int | None
    operation_us: float


@dataclass(frozen=True)
class Roofline:
    measurement: Measurement
    roofs: Roofs
    flops: float
    """Of a mean step."""
    flops_rule: str | None
    operations: int
    intensity: float
    """FLOPs for each byte that the eager step's operations read and write."""
    gflops: Estimate
    shares: dict[Bound, float]
    """Of the step's time. In compiled code, launches and memory cannot be told apart, and are `fused code`."""

    @property
    def median_gflops(self) -> float:
        return self.flops / self.measurement.timing.median_step_ms / 1e6

    @property
    def utilisation(self) -> Estimate:
        return self.gflops.scaled(1 / self.roofs.gflops)

    @property
    def bound(self) -> Bound:
        return max(self.shares, key=self.shares.__getitem__)


def roofs_of(m: Measurement) -> Roofs | None:
    """A library that is slow on this host must not lower the ceiling by which it is judged."""
    seen = m.run.ceilings.get(m.arm.device, [])
    product = max((ceilings.product_gflops.get(m.arm.dtype, 0.0) for ceilings in seen), default=0.0)
    if product <= 0:
        return None
    multiply_adds = max(ceilings.arithmetic_gflops or 0.0 for ceilings in seen) if m.arm.dtype == "fp32" else 0.0
    cores = m.execution.host.default_threads
    share = min(max(m.execution.threads, 1), cores) / cores if m.arm.device == "cpu" else 1.0
    return Roofs(
        gflops=max(product, multiply_adds) * share,
        from_multiply_adds=multiply_adds > product,
        memory_gb_s=max(ceilings.memory_gb_s for ceilings in seen),
        cache_gb_s=max(ceilings.cache_gb_s or 0.0 for ceilings in seen) or None,
        cache_bytes=seen[0].cache_bytes,
        operation_us=min(ceilings.operation_us for ceilings in seen),
    )


def rooflines_of(measurements: Sequence[Measurement]) -> dict[Measurement, Roofline]:
    found = {}
    for m in measurements:
        if m.ok and (census := census_of(m)) and census.flops and (roofs := roofs_of(m)):
            per_item = census.flops / census.items
            step_s, steps_in_census = m.timing.step_ms.value / 1e3, census.items / m.timing.items_per_step
            found[m] = Roofline(
                measurement=m,
                roofs=roofs,
                flops=per_item * m.timing.items_per_step,
                flops_rule=census.flops_rule,
                operations=census.operations,
                intensity=census.flops / max(census.moved_bytes, 1),
                gflops=m.timing.items_per_s.scaled(per_item / 1e9),
                shares=_shares(m, census, roofs, step_s * steps_in_census),
            )
    return found


def census_of(m: Measurement) -> Census | None:
    """An arm that cannot be inspected counts nothing, and is given the count of an arm with the same parameters."""
    alike = {arm.name for arm in m.log.case.arms if arm.params == m.arm.params and not m.capabilities.inspectable}
    trials = (trial for trial in m.log.trials if trial.opened.arm in {m.arm.name, *alike})
    return next((trial.census for trial in trials if trial.census), None)


def data_share(m: Measurement) -> float:
    """A GPU works on while the next batch is made, so there only what that work cannot hide counts."""
    share = m.execution.step_shares.get("data", 0.0)
    split_ns = [ns for trial in m.logged for ns in trial.step_ns("split")]
    if m.arm.device == "cpu" or not split_ns:
        return share
    stalled = statistics.fmean(split_ns) / 1e6 / m.timing.step_ms.value
    return max(0.0, min(share * stalled, 1 - (1 - share) * stalled))


def is_opaque(m: Measurement) -> bool:
    """Whether its steps ran in code of its own, which launches no operations that could be timed."""
    return not m.capabilities.uses_torch and m.execution.path == m.arm.mode


def _shares(m: Measurement, census: Census, roofs: Roofs, step_s: float) -> dict[Bound, float]:
    data = data_share(m)
    if is_opaque(m):
        cached = (m.execution.peak_memory_bytes or 0) <= (roofs.cache_bytes or 0)
        return {"data": data, "arithmetic" if cached else "fused code": 1 - data}
    spent: dict[Bound, float] = {"arithmetic": census.products_s / step_s}
    if "compile" in m.execution.path:
        spent["fused code"] = max(0.0, 1 - data - spent["arithmetic"])
    else:
        spent["memory"] = census.others_s / step_s
        # A GPU's launches overlap with its work, so only the time that the work leaves over is theirs.
        on_cpu = (census.launches_s + census.operations * roofs.operation_us / 1e6) / step_s
        spent["launches"] = on_cpu if m.arm.device == "cpu" else max(0.0, 1 - data - sum(spent.values()))
        # The operations were timed at another moment than the steps. What drift cannot explain is Python's time.
        spent["launches"] += max(0.0, (1 - data) / _MOST_DRIFT - sum(spent.values()))
    total = sum(spent.values()) or 1.0
    return {"data": data, **{part: share * (1 - data) / total for part, share in spent.items()}}
