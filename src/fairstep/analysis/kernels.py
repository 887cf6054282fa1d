"""A microbenchmark's rate, beside what bears on reading it."""

from dataclasses import dataclass

from fairstep.analysis.measurements import Measurement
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


def kernel_rate(m: Measurement) -> KernelRate:
    ready, roofs = m.timing.ready, roofs_of(m)
    owner = ready.device or (m.log.attempt and m.log.attempt.host)
    cache_bytes = owner.cache_bytes if owner else None
    caches = ready.working_set_bytes / cache_bytes if ready.working_set_bytes and cache_bytes else None
    ceiling = roofs.gflops * 1e9 if roofs and roofs.from_multiply_adds and ready.unit == "FLOPs" else None
    return KernelRate(m, caches, m.timing.items_per_s.scaled(1 / ceiling) if ceiling else None)
