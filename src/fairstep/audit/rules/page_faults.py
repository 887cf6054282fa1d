from fairstep.analysis.measurements import Measurement
from fairstep.audit.evidence import UNCOUNTED_FAULTS, fault_share, uninspected
from fairstep.audit.registry import RIVALS, Judgement, rule
from fairstep.suite.searches.allocators import ALLOCATORS

WARN_FROM = 0.1
_KEEP_MEMORY = ALLOCATORS["glibc-keep"].variables


@rule("page-faults", "arm", RIVALS, "getting memory from the system slowed the steps")
def page_faults(measurement: Measurement) -> Judgement | None:
    """A step does not spend much of its time getting memory from the system.

    An allocator that gives each large tensor's memory back to the system has to get it again at the next step, through
    one page fault for each page. The rule warns if that takes a tenth of the step or more, which it estimates from the
    number of page faults and from the system time. Two environment variables make the allocator keep its memory:
    `MALLOC_MMAP_MAX_=0` and `MALLOC_TRIM_THRESHOLD_=4000000000`. `allocator: glibc-keep` sets those, and `tune: auto`
    also tries other allocators.
    """
    if (usage := measurement.execution.usage) is None:
        return uninspected(measurement)
    if (share := fault_share(measurement)) is None or usage.page_faults is None:
        return UNCOUNTED_FAULTS
    each = usage.page_faults / usage.steps
    evidence = (
        f"It spends about {share:.0%} of each step getting memory from the system ({each:,.0f} page faults a step)."
    )
    if share < WARN_FROM:
        return Judgement("pass", evidence, cost=float(share))
    settings = ", ".join(f"{name}: {value}" for name, value in _KEEP_MEMORY.items())
    remedy = (
        f"To avoid this cost, give each variant `vars: {{{settings}}}` in the suite file, and export those "
        "environment variables before you start your own training."
    )
    return Judgement("warn", evidence, remedy, habit=float(share), cost=float(share), variables=_KEEP_MEMORY)
