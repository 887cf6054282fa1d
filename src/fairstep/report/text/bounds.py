"""A sentence on what bounds a step."""

from fairstep.analysis.roofline import Roofline, is_opaque
from fairstep.report.formats import counted


def bound_sentence(roofline: Roofline) -> str:
    share, opaque = f"{roofline.shares[roofline.bound]:.0%}", is_opaque(roofline.measurement)
    match roofline.bound:
        case "data":
            return f"The limit is data loading: making batches takes {share} of the step."
        case "launches":
            operations = counted(roofline.operations, "operation")
            return f"The limit is overhead: {share} of the step is spent in Python and in launching its {operations}."
        case "memory":
            spent = "reading and writing tensors, outside matrix products"
            return f"The limit is memory traffic: {share} of the step is spent {spent}."
        case "arithmetic" if opaque:
            reason = "This trainer launches no torch operations, and its memory fits in the cache."
            return f"The limit is arithmetic, which takes {share} of the step. {reason}"
        case "arithmetic":
            products = "matrix products, including any convolutions and attention,"
            return f"The limit is arithmetic: {products} take {share} of the step."
    causes = "arithmetic or memory traffic" if opaque else "memory traffic or overhead"
    return f"The limit is {causes}: {share} of the step is spent in compiled code, where the two cannot be told apart."
