from fairstep.analysis.measurements import Measurement
from fairstep.audit.evidence import UNCOUNTED_FAULTS, fault_share, uninspected
from fairstep.audit.registry import RIVALS, Judgement, rule

WARN_FROM = 0.1


@rule("page-faults", "arm", RIVALS)
def page_faults(measurement: Measurement) -> Judgement | None:
    """Its time does not go into getting memory back from the kernel.

    An allocator that returns each large tensor's memory has to fault it in again at the next step. It warns if that
    takes a tenth of the step, judged from the count of faults and from system time.
    """
    if (usage := measurement.execution.usage) is None:
        return uninspected(measurement)
    if (share := fault_share(measurement)) is None or usage.page_faults is None:
        return UNCOUNTED_FAULTS
    each = usage.page_faults / usage.steps
    evidence = f"It takes {each:,.0f} page faults a step, for about {share:.0%} of its time."
    if share < WARN_FROM:
        return Judgement("pass", evidence)
    remedy = (
        "To keep the memory, give every arm `vars: {MALLOC_MMAP_MAX_: 0, MALLOC_TRIM_THRESHOLD_: 4000000000}`, and "
        "set them in your own training too."
    )
    return Judgement("warn", evidence, remedy, habit=float(share))
