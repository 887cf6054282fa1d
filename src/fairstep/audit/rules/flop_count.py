from fairstep.analysis.measurements import Measurement
from fairstep.analysis.roofline import census_of, roofs_of
from fairstep.audit.registry import ITSELF, Judgement, rule

CONVENTION_FROM = 1.25
FAIL_FROM = 1.5


@rule("flop-count", "arm", ITSELF)
def flop_count(measurement: Measurement) -> Judgement | None:
    """Its utilisation can be believed.

    The ceiling is measured on the host, for the arm's device, dtype and threads. A rate above it warns. One that is
    half as much again fails, if the FLOPs are Fairstep's own count, since then work was skipped or the clock is
    wrong. It also warns if the FLOPs that a workload declares are a quarter more or less than those counted.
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
        return Judgement("unknown", "Its device's ceiling was not measured.")
    evidence = f"It runs at {rate:,.3g} GFLOP/s, which is {rate / roofs.gflops:.0%} of the ceiling."
    remedy = "Check the workload's count of FLOPs: a multiply-add is two, and a backward pass twice the forward."
    if declared and counted and max(declared / counted, counted / declared) >= CONVENTION_FROM:
        return Judgement(
            "warn", f"It declares {declared / counted:.2f} times the FLOPs that were counted. {evidence}", remedy
        )
    if rate >= FAIL_FROM * roofs.gflops and not declared:
        return Judgement(
            "fail", f"{evidence} No step can.", "Look for work that is skipped, or that ends after its step."
        )
    return Judgement("warn", evidence, remedy) if rate > roofs.gflops else Judgement("pass", evidence)
