from fairstep.audit.evidence import AGAIN
from fairstep.audit.registry import EITHER, Judgement, rule
from fairstep.records.run import CaseLog
from fairstep.stats.load import Load

WARN_STEAL, FAIL_STEAL = 0.1, 0.25
WARN_PAGES, FAIL_PAGES = 25, 250


@rule("steal-and-swap", "case", EITHER)
def steal_and_swap(log: CaseLog) -> Judgement:
    """The host had its processor and its memory to itself.

    It warns if a hypervisor withheld 10% of the time of the arms' CPUs, and fails from 25%. It warns if 25 pages a
    second were swapped in or out, and fails from 250, which is a megabyte.
    """
    assert log.attempt
    samples, cpus = log.telemetry, Load.of(log.attempt.host, log.trials).cpus
    if (span_s := sum(sample.span_s for sample in samples)) <= 0:
        return Judgement("unknown", "No telemetry was recorded.", AGAIN)
    lists = [[s for cpu, s in enumerate(sample.steal_s or []) if not cpus or cpu in cpus] for sample in samples]
    stolen = sum(sum(own) / len(own) for own in lists if own) / span_s
    pages = sum(sample.counters.get("swapped_pages", 0) for sample in samples) / span_s
    if pages >= WARN_PAGES and (pages >= FAIL_PAGES or stolen < FAIL_STEAL):
        evidence = f"The host swapped {pages:,.0f} pages a second."
        return Judgement(
            "fail" if pages >= FAIL_PAGES else "warn", evidence, "Close other programs, or run fewer arms."
        )
    if stolen >= WARN_STEAL:
        evidence = f"The hypervisor withheld {stolen:.0%} of the processor time, so absolute times read long."
        remedy = "Measure on a host that is not shared, or at a quieter time."
        return Judgement("fail" if stolen >= FAIL_STEAL else "warn", evidence, remedy)
    shows_steal = any(lists) or log.attempt.host.virtual is False
    if not shows_steal or not any("swapped_pages" in sample.counters for sample in samples):
        return Judgement("unknown", "The host does not show both stolen time and swapping.")
    return Judgement(
        "pass", f"A hypervisor withheld {stolen:.1%} of the time, and {pages:.0f} pages a second were swapped."
    )
