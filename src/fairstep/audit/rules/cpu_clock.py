from fairstep.audit.registry import EITHER, Judgement, rule
from fairstep.records.run import CaseLog
from fairstep.stats.changes import change_of_thirds

WARN_FROM, FAIL_FROM = 0.1, 0.25
HOT_C = 95
_FEWEST = 12


@rule("cpu-clock", "case", EITHER)
def cpu_clock(log: CaseLog) -> Judgement:
    """The processor's clock was steady, and heat did not hold it down.

    The last third of the readings is set against the first. A change of 10% warns, since a long run would go at the
    later speed. So do 95 °C in a tenth of the readings. A fall of 25% at that heat fails.
    """
    clocks = [sample.clock_mhz for sample in log.telemetry if sample.clock_mhz]
    heats = [sample.temperature_c for sample in log.telemetry if sample.temperature_c]
    remedy = "Cool it better, or raise the suite's `budget`, so that the case runs at the speed that lasts."
    hot = f" It reached {max(heats):.0f} °C." if heats else ""
    is_hot = bool(heats) and sum(heat >= HOT_C for heat in heats) >= len(heats) / 10
    if len(clocks) >= _FEWEST:
        early, late = change_of_thirds(clocks)
        if abs(late / early - 1) >= WARN_FROM:
            evidence = f"Its clock went from {early:,.0f} to {late:,.0f} MHz during the case.{hot}"
            return Judgement("fail" if is_hot and late <= (1 - FAIL_FROM) * early else "warn", evidence, remedy)
    if is_hot:
        return Judgement("warn", f"It ran hot enough to be throttled.{hot}", remedy)
    if len(clocks) < _FEWEST:
        return Judgement("unknown", "The host gave too few readings of its processor's clock, or none.")
    return Judgement("pass", f"Its clock stayed at about {late:,.0f} MHz.{hot}")
