from fairstep.analysis.measurements import Measurement
from fairstep.audit.registry import EITHER, NEITHER, Judgement, rule

_ENDS = {
    "optimizer": "with each update of its optimizer",
    "function": "at each training call of the function that `step` names",
}


@rule("found-steps", "arm", EITHER, "the script's steps and their rows were found", needs=["own_loop"])
def found_steps(measurement: Measurement) -> Judgement | None:
    """Says what was taken for a step of a script, and warns if that had to be guessed.

    A script is compared by its rows a second, so that two batch sizes compare rightly. Where no rows can be counted,
    as in a model that is no `torch.nn.Module`, it is compared by its steps a second, and the rule warns.

    In a script without an optimizer, each backward pass is taken for a step. The rows a second are then still right,
    but if it accumulates gradients, a real step is several of those. The outcome is `unknown`.
    """
    if (seen := measurement.execution.ready.script) is None:
        return None
    if measurement.timing.unit == "steps":
        evidence = "It gave no module a tensor whose rows could be counted, so its speed is that of its steps alone."
        return Judgement("warn", evidence, "Check that a step trains on as much data in every command.", gains=EITHER)
    if seen.marked_by == "backward":
        evidence = "It has no optimizer, so each backward pass was taken for a step."
        remedy = (
            "If it accumulates gradients, name a function that it calls once in each step, with --step FILE:FUNCTION."
        )
        return Judgement("unknown", evidence, remedy, gains=NEITHER)
    rows = f"{measurement.timing.items_per_step:,.4g}"
    return Judgement("pass", f"Its steps end {_ENDS[seen.marked_by]}, and have {rows} rows on average.")
