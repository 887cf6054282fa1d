from fairstep.analysis.kernels import BEYOND_CACHE, kernel_rate
from fairstep.analysis.measurements import Measurement
from fairstep.audit.registry import ITSELF, Judgement, rule


@rule("beyond-cache", "arm", ITSELF, "the buffers were too large for the cache")
def beyond_cache(measurement: Measurement) -> Judgement | None:
    """A rate in bytes a second measures the memory, and not one of the processor's caches.

    The rule warns if the buffers of a microbenchmark are less than four times the size of the last-level cache. The
    report marks such a size, and takes its headline from a larger size if there is one.
    """
    if measurement.capabilities.has_model or measurement.timing.unit != "bytes":
        return None
    if (rate := kernel_rate(measurement)).caches is None:
        return Judgement(
            "unknown", "It may have measured the cache, because the size of its buffers or of the cache is not known."
        )
    if rate.in_cache:
        evidence = (
            "It measures the processor's cache and not the memory's bandwidth, because its buffers are less than "
            f"{BEYOND_CACHE} times the size of the cache."
        )
        return Judgement("warn", evidence, "For the memory's bandwidth, use the result of a larger size.")
    return Judgement("pass", f"It uses buffers that are {rate.caches:.0f} times the size of the processor's cache.")
