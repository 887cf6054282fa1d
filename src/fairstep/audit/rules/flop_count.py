from fairstep.analysis.measurements import Measurement
from fairstep.analysis.roofline import census_of, roofs_of
from fairstep.audit.registry import ITSELF, NEITHER, Judgement, rule

CONVENTION_FROM = 1.25
FAIL_FROM = 1.5


@rule("flop-count", "arm", ITSELF, "the count of FLOPs is plausible")
def flop_count(measurement: Measurement) -> Judgement | None:
    """The rate of arithmetic that is reported for a variant is plausible.

    Fairstep measures the machine's peak rate for the variant's device, precision and number of threads. The rule warns
    if the variant's rate is above that peak. It fails from 1.5 times the peak if Fairstep counted the floating-point
    operations (FLOPs) itself, because work was then skipped or the clock is wrong. It also warns if the FLOPs that a
    workload declares and those that Fairstep counted differ by a factor of 1.25 or more.
    """
    census, rate = census_of(measurement), measurement.timing.items_per_s.value / 1e9
    if not measurement.capabilities.has_model and measurement.timing.unit == "FLOPs":
        counted = measurement.end.product_flops[0] if measurement.end else 0.0
        declared: float | None = measurement.timing.items_per_step
    elif census and census.flops:
        counted, declared = (census.counted_flops, census.flops) if census.counted_flops else (census.flops, None)
        rate *= census.flops / census.items
    else:
        return None
    if (roofs := roofs_of(measurement)) is None:
        return Judgement("unknown", "It ran on a device whose peak rate was not measured.")
    evidence = (
        f"It runs at {rate:,.3g} GFLOP/s, which is {rate / roofs.gflops:.0%} of the peak that was measured on its "
        "device."
    )
    remedy = (
        "Check the workload's count of FLOPs. A multiply-add counts as two, and a backward pass as twice the forward "
        "pass."
    )
    if declared and counted and max(declared / counted, counted / declared) >= CONVENTION_FROM:
        return Judgement(
            "warn",
            f"It declares {declared / counted:.2f} times as many FLOPs as Fairstep counted. {evidence}",
            remedy,
            gains=NEITHER,
        )
    if rate >= FAIL_FROM * roofs.gflops and not declared:
        return Judgement(
            "fail",
            f"{evidence} That is not possible.",
            "Look for work that is skipped, or that finishes only after its step has been timed.",
        )
    return Judgement("warn", evidence, remedy) if rate > roofs.gflops else Judgement("pass", evidence)
