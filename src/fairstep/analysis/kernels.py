"""A microbenchmark's rate, beside what bears on reading it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from fairstep.analysis.measurements import Measurement, rate_of
from fairstep.analysis.roofline import roofs_of
from fairstep.stats.intervals import Estimate

BEYOND_CACHE = 4


@dataclass(frozen=True)
class KernelRate:
    measurement: Measurement
    caches: float | None
    """Its buffers' size, in last-level caches."""
    of_ceiling: Estimate | None
    """For FLOPs, where the ceiling is a loop of multiply-adds and so owes nothing to a BLAS."""

    @property
    def in_cache(self) -> bool | None:
        """Whether so much of it stays there that its rate is not that of memory."""
        return None if self.caches is None else self.caches < BEYOND_CACHE


def best_size(rates: Sequence[KernelRate], unsound: Collection[Measurement]) -> KernelRate:
    """A sound one if there is any, and then one beyond the cache."""
    return max(rates, key=lambda rate: (rate.measurement not in unsound, not rate.in_cache, rate_of(rate.measurement)))


def kernel_rate(m: Measurement) -> KernelRate:
    ready, roofs = m.execution.ready, roofs_of(m)
    cache_bytes = (ready.device or m.execution.host).cache_bytes
    caches = ready.working_set_bytes / cache_bytes if ready.working_set_bytes and cache_bytes else None
    ceiling = roofs.gflops * 1e9 if roofs and roofs.from_multiply_adds and ready.unit == "FLOPs" else None
    return KernelRate(m, caches, m.timing.items_per_s.scaled(1 / ceiling) if ceiling else None)
