from fairstep.analysis.measurements import Measurement
from fairstep.audit.evidence import denormal_share, uninspected
from fairstep.audit.registry import RIVALS, Judgement, rule

WARN_FROM = 0.01


@rule("denormals", "arm", RIVALS, "very small numbers slowed the arithmetic")
def denormals(measurement: Measurement) -> Judgement | None:
    """Few of the numbers in a step are denormal, which means too small for a normal floating-point number.

    Many processors take a hundred times longer over a number below about 1e-38. The rule warns if 1% of the values that
    a step reads, or of those that its matrix multiplications read, are that small. If the other side of a comparison
    has none, `one-sided-cost` fails too.
    """
    if measurement.arm.device != "cpu":
        return None
    if (share := denormal_share(measurement)) is None:
        return uninspected(measurement)
    if share < WARN_FROM:
        return Judgement(
            "pass",
            f"It computes with few numbers that are small enough to be slow (under {WARN_FROM:.0%} are denormal).",
        )
    remedy = "Find what underflows, or call `torch.set_flush_denormal(True)` in the workload for every variant."
    evidence = (
        f"It computes with numbers so close to zero that many processors are slow on them ({share:.0%} of its values "
        "are denormal)."
    )
    return Judgement("warn", evidence, remedy, habit=float(share))
