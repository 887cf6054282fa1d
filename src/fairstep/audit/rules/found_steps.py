from fairstep.analysis.chores import own_chores
from fairstep.analysis.measurements import Measurement
from fairstep.audit.evidence import rows_per_drawn
from fairstep.audit.registry import EITHER, NEITHER, Judgement, rule

_ENDS = {
    "optimizer": "with each update of its optimizer",
    "function": "at each training call of the function that `step` names",
}


@rule("found-steps", "arm", EITHER, "the script's steps and their rows were found", needs=["own_loop"])
def found_steps(measurement: Measurement) -> Judgement | None:
    """The steps of a script and their rows were found without a guess.

    A script is compared by its rows a second, so that two batch sizes compare rightly. Where no rows can be counted,
    as in a model that is no `torch.nn.Module`, it is compared by its steps a second, and the rule warns.

    In a script without an optimizer, each backward pass is taken for a step. The rows a second are then still right,
    but if it accumulates gradients, a real step is several of those. The outcome is `unknown`.

    The rule also warns if the model was given another number of rows than the script's DataLoaders gave, or if what was
    taken for evaluations lasts longer than the steps. That may be a part of training, as a rollout is.
    """
    if (seen := measurement.execution.ready.script) is None:
        return None
    if measurement.timing.unit == "steps":
        evidence = "It gave no module a tensor whose rows could be counted, so its speed is that of its steps alone."
        return Judgement("warn", evidence, "Check that a step trains on as much data in every command.", gains=EITHER)
    if (added := sum(chore.share for chore in own_chores(measurement) if chore.name == "evaluation")) > 1:
        evidence = (
            f"It spends {added / (1 + added):.0%} of its time in calls without gradients between its steps. They were "
            "taken for evaluations, and left out."
        )
        remedy = "If they are a part of training, name a function that has both, with --step FILE:FUNCTION."
        return Judgement("warn", evidence, remedy, gains=EITHER)
    if (share := rows_per_drawn(measurement)) and share != 1:
        evidence = f"It was counted as {share:.3g} rows for each row that its DataLoader gave."
        return Judgement("warn", evidence, "Allow for that in its rows a second, and in --items.", gains=NEITHER)
    if seen.marked_by == "backward":
        evidence = "It has no optimizer, so each backward pass was taken for a step."
        remedy = (
            "If it accumulates gradients, name a function that it calls once in each step, with --step FILE:FUNCTION."
        )
        return Judgement("unknown", evidence, remedy, gains=NEITHER)
    rows = f"{measurement.timing.items_per_step:,.4g}"
    return Judgement("pass", f"Its steps end {_ENDS[seen.marked_by]}, and have {rows} rows on average.")
