from fairstep.analysis.measurements import Measurement
from fairstep.audit.evidence import uninspected
from fairstep.audit.registry import ITSELF, Judgement, rule

FAIL_FROM = 0.5


@rule("real-inputs", "arm", ITSELF)
def real_inputs(measurement: Measurement) -> Judgement | None:
    """Its arithmetic is not on zeros.

    A chip that multiplies zeros draws less power and runs faster, and some kernels skip them. It fails if the input
    of every inspected batch is all zero, which is its largest tensor, or if half of the forward products' FLOPs have
    such an operand both early and late. It warns if every tensor of a batch holds one value.
    """
    if not (seen := measurement.inspections):
        return uninspected(measurement)
    remedy = "Use real data, or random values of a like size."
    if any(one.inputs == "zero" for one in seen):
        return Judgement("fail", "Its inputs are all zero.", remedy)
    if (share := min(one.zero_share for one in seen)) >= FAIL_FROM:
        return Judgement("fail", f"{share:.0%} of its forward products' FLOPs multiply by a tensor of zeros.", remedy)
    if any(one.inputs == "constant" for one in seen):
        return Judgement("warn", "Each tensor of its batches holds a single value.", remedy)
    if measurement.capabilities.has_model and all(one.inputs is None for one in seen):
        return Judgement("unknown", "No tensor was found in its batches.")
    return Judgement("pass", "It does not compute on zeros.")
