from fairstep.analysis.kernels import BEYOND_CACHE, kernel_rate
from fairstep.analysis.measurements import Measurement
from fairstep.audit.registry import ITSELF, Judgement, rule


@rule("beyond-cache", "arm", ITSELF)
def beyond_cache(measurement: Measurement) -> Judgement | None:
    """A rate in bytes is that of memory, and not of a cache.

    It warns if a microbenchmark's buffers are under four times the last-level cache. The report marks such a size,
    and takes its headline from a larger one if there is any.
    """
    if measurement.capabilities.has_model or measurement.timing.unit != "bytes":
        return None
    if (rate := kernel_rate(measurement)).caches is None:
        return Judgement("unknown", "The size of its buffers, or of the cache, is not known.")
    if rate.in_cache:
        evidence = f"Its buffers are under {BEYOND_CACHE} times the cache, so this is not the memory's bandwidth."
        return Judgement("warn", evidence, "Quote a larger size.")
    return Judgement("pass", f"Its buffers are {rate.caches:.0f} times the cache.")
