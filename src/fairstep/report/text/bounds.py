"""A sentence on what bounds a step."""

from fairstep.analysis.roofline import Roofline, is_opaque
from fairstep.report.formats import counted


def bound_sentence(roofline: Roofline) -> str:
    share, opaque = f"{roofline.shares[roofline.bound]:.0%}", is_opaque(roofline.measurement)
    match roofline.bound:
        case "data":
            return f"Data bounds it: making batches takes {share} of the step."
        case "launches":
            operations = counted(roofline.operations, "operation")
            return f"Launches bound it: {share} of the step goes on Python and on starting its {operations}."
        case "memory":
            return f"Memory bounds it: {share} of the step goes on passes over tensors, outside matrix products."
        case "arithmetic" if opaque:
            return f"Arithmetic bounds it, at {share} of the step: it launches nothing, and fits in cache."
        case "arithmetic":
            return f"Arithmetic bounds it: matrix products and attention take {share} of the step."
    causes = "Arithmetic or memory" if opaque else "Memory or launches"
    return f"{causes} bound it: {share} of the step is fused code, in which the two cannot be told apart."
