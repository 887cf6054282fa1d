from fairstep.analysis.measurements import Measurement
from fairstep.audit.evidence import uninspected
from fairstep.audit.registry import ITSELF, Judgement, rule

FAIL_FROM = 0.5


@rule("real-inputs", "arm", ITSELF, "the inputs were more than zeros")
def real_inputs(measurement: Measurement) -> Judgement | None:
    """A variant does not compute on zeros.

    A chip that multiplies zeros draws less power and runs faster, and some kernels skip zeros altogether. The rule
    fails if the input, which is taken to be a batch's largest tensor, is all zero in every batch that Fairstep looked
    at. It also fails if, both early and late in the training, half of the FLOPs of the forward pass's matrix
    multiplications have an operand that is all zero. It warns if every tensor of a batch holds a single value.
    """
    if not (seen := measurement.inspections):
        return uninspected(measurement)
    remedy = "Use real data, or random values of a similar size."
    if any(one.inputs == "zero" for one in seen):
        return Judgement("fail", "It computes on inputs that are all zero, which can be faster than real data.", remedy)
    if (share := min(one.zero_share for one in seen)) >= FAIL_FROM:
        return Judgement(
            "fail", f"It multiplies by a tensor of zeros in {share:.0%} of the arithmetic of its forward pass.", remedy
        )
    if any(one.inputs == "constant" for one in seen):
        return Judgement("warn", "It computes on batches in which each tensor holds one repeated value.", remedy)
    if measurement.capabilities.has_model and all(one.inputs is None for one in seen):
        return Judgement("unknown", "It uses batches in which Fairstep found no tensor.")
    return Judgement("pass", "It does not compute on zeros.")
