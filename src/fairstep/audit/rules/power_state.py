from fairstep.audit.registry import EITHER, Judgement, rule
from fairstep.hosts.governors import REMEDY, saves_energy
from fairstep.records.run import CaseLog


@rule("power-state", "case", "any other host")
def power_state(log: CaseLog) -> Judgement:
    """The host was on mains power, and not saving energy.

    A battery fails, and so does a governor that changed during the case. One that gives up speed warns. Between
    hosts, unlike governors are listed among the things that differ.
    """
    if on_battery := sum(bool(sample.on_battery) for sample in log.telemetry):
        evidence = f"It was on its battery in {on_battery} of {len(log.telemetry)} readings."
        return Judgement("fail", evidence, "Plug it in, and run the same command.")
    governors = list(dict.fromkeys(sample.governor for sample in log.telemetry if sample.governor))
    if len(governors) > 1:
        return Judgement("fail", f"Its governor changed meanwhile: {', then '.join(governors)}.", REMEDY, gains=EITHER)
    if not governors:
        return Judgement("unknown", "The host shows no frequency governor.")
    if saves_energy(governors[0]):
        return Judgement("warn", f"Its governor is {governors[0]}, which gives up speed to save energy.", REMEDY)
    return Judgement("pass", f"Its governor is {governors[0]}, and no battery was in use.")
