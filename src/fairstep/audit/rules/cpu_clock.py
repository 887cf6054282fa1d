from fairstep.audit.evidence import (
    timed_samples,
)
from fairstep.audit.registry import EITHER, Judgement, rule
from fairstep.records.run import CaseLog
from fairstep.stats.changes import change_of_thirds

WARN_FROM, FAIL_FROM = 0.1, 0.25
HOT_C = 95
_FEWEST = 6


@rule("cpu-clock", "case", EITHER)
def cpu_clock(log: CaseLog) -> Judgement | None:
    """The processor's clock had settled, and heat did not hold it down.

    The last third of the readings is set against the first. A change of 10% warns, and one of 25% fails: a long
    run would go at the later speed. It also warns if a tenth of the readings reach 95 °C.
    """
    if (samples := timed_samples(log)) is None:
        return None
    clocks = [sample.clock_mhz for sample in samples if sample.clock_mhz]
    heats = [sample.temperature_c for sample in samples if sample.temperature_c]
    remedy = "Cool it better, or raise the suite's `budget`, so that the case runs at the speed that lasts."
    hot = f" It reached {max(heats):.0f} °C." if heats else ""
    if len(clocks) >= _FEWEST:
        early, late = change_of_thirds(clocks)
        if (change := abs(late / early - 1)) >= WARN_FROM:
            evidence = f"Its clock went from {early:,.0f} to {late:,.0f} MHz during the case.{hot}"
            return Judgement("fail" if change >= FAIL_FROM else "warn", evidence, remedy)
    if heats and sum(heat >= HOT_C for heat in heats) >= len(heats) / 10:
        return Judgement("warn", f"It ran hot enough to be throttled.{hot}", remedy)
    if len(clocks) < _FEWEST:
        return Judgement("unknown", "The host gave too few readings of its processor's clock, or none.")
    return Judgement("pass", f"Its clock stayed at about {late:,.0f} MHz.{hot}")
