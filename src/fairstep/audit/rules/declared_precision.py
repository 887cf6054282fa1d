from fairstep.analysis.measurements import Measurement
from fairstep.audit.evidence import listing, undeclared_precision, uninspected
from fairstep.audit.registry import ITSELF, RIVALS, Judgement, rule
from fairstep.protocol import HALF_DTYPES


@rule("declared-precision", "arm", ITSELF, "the arithmetic used the precision that `dtype` names")
def declared_precision(measurement: Measurement) -> Judgement | None:
    """A variant computes in the precision that its `dtype` names.

    Fairstep reads the dtype of each matrix multiplication as it runs. It also reads the settings for TF32, for
    fast-math and for flushing denormal numbers to zero. The rule fails if a variant with `dtype: bf16` or `dtype: fp16`
    does no multiplication in that precision. It warns of any other precision or setting. If only one side of a
    comparison has it, `same-precision` fails too. A script has no `dtype`, so the rule does not apply to one.
    """
    if measurement.capabilities.own_loop:
        return None
    if not (seen := measurement.inspections):
        return uninspected(measurement)
    dtype = measurement.arm.dtype
    if dtype in HALF_DTYPES and any(one.dtypes and dtype not in one.dtypes for one in seen):
        remedy = "Look for `autocast(enabled=False)` or `.float()` in the workload."
        evidence = f"It does none of its matrix multiplications in {dtype}, although that is its `dtype`."
        return Judgement("fail", evidence, remedy, gains=RIVALS)
    if others := set().union(*(undeclared_precision(measurement, one) for one in seen)):
        remedy = "Choose the precision only with `dtype` in the suite file, or mention this when you quote the result."
        gains = RIVALS if others == {"fp64"} else ITSELF
        return Judgement(
            "warn", f"It also uses {listing(sorted(others))}, although its `dtype` is {dtype}.", remedy, gains=gains
        )
    return Judgement("pass", f"It uses only the precision that its `dtype`, {dtype}, allows.")
