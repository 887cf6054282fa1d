from fairstep.audit.registry import EITHER, OTHER_HOSTS, Judgement, rule
from fairstep.hosts.governors import REMEDY, saves_energy
from fairstep.records.run import CaseLog


@rule("power-state", "case", OTHER_HOSTS, "the machine was saving power")
def power_state(log: CaseLog) -> Judgement:
    """The machine was plugged in, and was not saving energy.

    The rule fails if the machine ran on its battery, or if its frequency governor changed during the measurement. The
    governor is the system's policy for the processor's clock. The rule warns of a governor that gives up speed to save
    energy. If two machines have different governors, the report lists that among their differences.
    """
    if on_battery := sum(bool(sample.on_battery) for sample in log.telemetry):
        evidence = f"The machine ran on its battery in {on_battery} of {len(log.telemetry)} readings."
        return Judgement("fail", evidence, "Plug it in, and run the same command.")
    governors = list(dict.fromkeys(sample.governor for sample in log.telemetry if sample.governor))
    if len(governors) > 1:
        evidence = f"The processor's power setting changed during the measurement, from {' to '.join(governors)}."
        return Judgement("fail", evidence, REMEDY, gains=EITHER)
    if not governors:
        return Judgement("unknown", "The machine does not report its processor's power setting.")
    setting = f"The processor's power setting (its frequency governor) was {governors[0]}"
    if saves_energy(governors[0]):
        return Judgement("warn", f"{setting}, which gives up speed to save energy.", REMEDY)
    return Judgement("pass", f"{setting}, and no battery was in use.")
