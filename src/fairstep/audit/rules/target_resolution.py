from fairstep.analysis.measurements import Measurement
from fairstep.audit.evidence import counted
from fairstep.audit.registry import NEITHER, Judgement, rule
from fairstep.stats.targets.arrivals import FEWEST_READINGS


@rule("target-resolution", "arm", NEITHER, "the metric was read often enough")
def target_resolution(measurement: Measurement) -> Judgement | None:
    """The metric was read several times before it met the target.

    A target is crossed somewhere between two readings, and the intervals allow for that. The rule warns if most seeds
    met the target within three readings, which leaves the count of steps rough, or met it before any training.
    """
    if not (time := measurement.to_target) or (steps := time.steps.value) is None:
        return None
    if not steps:
        evidence = "It meets the target before it has trained at all."
        return Judgement("warn", evidence, "Choose a harder target, and check whether it should be `below` or `above`.")
    readings = max(int(((one.steps > 0) & (one.steps <= steps)).sum()) for one in time.arrivals)
    if readings >= FEWEST_READINGS:
        return Judgement("pass", f"It met the target after about {readings:,} readings of its metric.")
    evidence = f"It met the target within {counted(max(1, readings), 'reading')} of its metric, so its steps are rough."
    return Judgement("warn", evidence, "Have the script print more often." if time.target.pattern else "Lower `every`.")
