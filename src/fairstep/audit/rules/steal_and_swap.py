from fairstep.audit.evidence import UNRECORDED
from fairstep.audit.registry import EITHER, Judgement, rule
from fairstep.records.run import CaseLog
from fairstep.stats.busy.load import Load, in_cores

WARN_STEAL, FAIL_STEAL = 0.1, 0.25
WARN_PAGES, FAIL_PAGES = 25, 250


@rule("steal-and-swap", "case", EITHER, "swapping or other virtual machines slowed the steps")
def steal_and_swap(log: CaseLog) -> Judgement:
    """The machine had its processor and its memory to itself.

    On a virtual machine, the hypervisor may give processor time to other virtual machines, which Linux reports as steal
    time. The rule warns if that took 10% of the time of the CPUs that the variants ran on, and it fails from 25%. It
    also warns if 25 pages of memory a second were swapped in or out, and it fails from 250 pages, which is a megabyte.
    """
    assert log.attempt
    samples = log.telemetry
    if (span_s := sum(sample.span_s for sample in samples)) <= 0:
        return UNRECORDED
    stolen = in_cores(Load.of(log.attempt.host, log.trials).stolen_s, samples)
    pages = sum(sample.counters.get("swapped_pages", 0) for sample in samples) / span_s
    if pages >= WARN_PAGES and (pages >= FAIL_PAGES or stolen < FAIL_STEAL):
        evidence = (
            f"The machine was moving memory to or from its swap space while steps were timed ({pages:,.0f} pages a "
            "second)."
        )
        return Judgement(
            "fail" if pages >= FAIL_PAGES else "warn", evidence, "Close other programs, or list fewer `arms`."
        )
    if stolen >= WARN_STEAL:
        evidence = (
            f"The machine is virtual and had to wait for a real processor for {stolen:.0%} of the time, which makes "
            "its steps look slower."
        )
        remedy = "Measure on a machine that is not shared, or at a quieter time."
        return Judgement("fail" if stolen >= FAIL_STEAL else "warn", evidence, remedy)
    shows_steal = any(sample.steal_s for sample in samples) or log.attempt.host.virtual is False
    if not shows_steal or not any("swapped_pages" in sample.counters for sample in samples):
        return Judgement(
            "unknown", "The machine does not report its swapping, or the time that it loses to other virtual machines."
        )
    return Judgement(
        "pass",
        f"The machine lost {stolen:.1%} of its time to other virtual machines, and swapped {pages:.0f} pages a second.",
    )
