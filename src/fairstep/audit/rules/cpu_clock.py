from fairstep.audit.evidence import LONGER
from fairstep.audit.registry import EITHER, Judgement, rule
from fairstep.records.run import CaseLog
from fairstep.stats.changes import change_of_thirds

WARN_FROM, FAIL_FROM = 0.1, 0.25
HOT_C = 95
_FEWEST = 12


@rule("cpu-clock", "case", EITHER, "the processor's clock was steady")
def cpu_clock(log: CaseLog) -> Judgement:
    """The processor's clock was steady, and heat did not slow it down.

    The rule compares the last third of the clock's readings with the first third. It warns of a change of 10%, because
    a long training would go at the later speed. It also warns if a tenth of the readings show 95 °C or more. It fails
    if the clock fell by 25% at that temperature.
    """
    clocks = [sample.clock_mhz for sample in log.telemetry if sample.clock_mhz]
    heats = [sample.temperature_c for sample in log.telemetry if sample.temperature_c]
    remedy = (
        "Cool the machine better, or raise `budget` in the suite file, so that steps are timed at a speed that lasts."
    )
    hot = f" It reached {max(heats):.0f} °C." if heats else ""
    is_hot = bool(heats) and sum(heat >= HOT_C for heat in heats) >= len(heats) / 10
    if len(clocks) >= _FEWEST:
        early, late = change_of_thirds(clocks)
        if abs(late / early - 1) >= WARN_FROM:
            evidence = f"The processor's clock went from {early:,.0f} to {late:,.0f} MHz during the measurement.{hot}"
            return Judgement("fail" if is_hot and late <= (1 - FAIL_FROM) * early else "warn", evidence, remedy)
    if is_hot:
        return Judgement("warn", f"The processor ran hot enough to slow itself down.{hot}", remedy)
    if len(clocks) < _FEWEST:
        if not clocks:
            return Judgement("unknown", "The machine does not report its processor's clock.")
        return Judgement("unknown", "The measurement was too short to show a trend in the processor's clock.", LONGER)
    return Judgement("pass", f"The processor's clock stayed at about {late:,.0f} MHz.{hot}")
