from fairstep.analysis.measurements import Measurement
from fairstep.audit.evidence import undeclared_precision, uninspected
from fairstep.audit.registry import ITSELF, RIVALS, Judgement, rule
from fairstep.protocol import HALF_DTYPES


@rule("declared-precision", "arm", ITSELF)
def declared_precision(measurement: Measurement) -> Judgement | None:
    """It computes in the dtype that it is labelled with.

    The dtypes of its products are read as they run, and so are the switches for TF32, fast-math and flushing
    denormals. It fails if an arm of `bf16` or `fp16` has no product in that dtype. It warns of any other dtype or
    switch, which `same-precision` fails if one side alone has it.
    """
    if not (seen := measurement.inspections):
        return uninspected(measurement)
    dtype = measurement.arm.dtype
    if dtype in HALF_DTYPES and any(one.dtypes and dtype not in one.dtypes for one in seen):
        remedy = "Look for `autocast(enabled=False)` or `.float()` in the workload."
        return Judgement("fail", f"It is labelled {dtype}, and none of its products ran in that.", remedy, gains=RIVALS)
    if others := set().union(*(undeclared_precision(measurement, one) for one in seen)):
        remedy = "Choose precision with the arm's `dtype` alone, or name this in any claim."
        gains = RIVALS if others == {"fp64"} else ITSELF
        return Judgement(
            "warn", f"It is labelled {dtype}, and also uses {', '.join(sorted(others))}.", remedy, gains=gains
        )
    return Judgement("pass", f"It uses no other precision than {dtype} allows.")
