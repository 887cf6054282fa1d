from fairstep.analysis.measurements import Measurement
from fairstep.audit.evidence import denormal_share, uninspected
from fairstep.audit.registry import RIVALS, Judgement, rule

WARN_FROM = 0.01


@rule("denormals", "arm", RIVALS)
def denormals(measurement: Measurement) -> Judgement | None:
    """Few of its numbers are denormal.

    Many processors take a hundred times longer over a number below about 1e-38. It warns if 1% of the values that a
    step reads, or that its products read, are such. `one-sided-cost` fails if the other side has none.
    """
    if measurement.arm.device != "cpu":
        return None
    if (share := denormal_share(measurement)) is None:
        return uninspected(measurement)
    if share < WARN_FROM:
        return Judgement("pass", f"Under {WARN_FROM:.0%} of its operands are denormal.")
    remedy = "Find what underflows, or call `torch.set_flush_denormal(True)` in the workload, for every arm."
    return Judgement("warn", f"{share:.0%} of its operands are denormal.", remedy, habit=float(share))
