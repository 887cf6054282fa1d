from fairstep.analysis.measurements import Measurement
from fairstep.audit.evidence import skipped_share, uninspected
from fairstep.audit.registry import ITSELF, Judgement, rule

FAIL_FROM, WARN_FROM = 0.1, 0.02


@rule("skipped-updates", "arm", ITSELF, "every timed step updated the weights", needs=["has_model"])
def skipped_updates(measurement: Measurement) -> Judgement | None:
    """Every timed step updated the weights.

    Fairstep reads the number of updates from the optimizer's own count, or else from how often the weights were written
    to. The rule warns if 2% of the steps made no update. It fails from 10% if a loss scaler is at work in every step,
    because a scaler skips the update whenever a gradient overflows. Without a scaler, the workload may be accumulating
    gradients in its own code, which is fine if both sides do so about equally.
    """
    if measurement.log.case.task != "train":
        return None
    if not measurement.inspections:
        return uninspected(measurement)
    if (share := skipped_share(measurement)) is None:
        if (seen := measurement.execution.ready.script) and seen.marked_by == "backward":
            return None  # `found-steps` says that it has no optimizer.
        return Judgement("unknown", "It uses an optimizer whose updates Fairstep could not count.")
    if share < WARN_FROM:
        return Judgement("pass", f"It updated its weights in {1 - share:.1%} of the timed steps.", habit=float(share))
    if all(seen.scales_loss for seen in measurement.inspections):
        evidence = (
            f"It did not update its weights in {share:.0%} of the timed steps, because its loss scaler skipped the "
            "update."
        )
        remedy = "Find what overflows, start with a lower loss scale, or use bf16."
        return Judgement("fail" if share >= FAIL_FROM else "warn", evidence, remedy)
    remedy = "If it accumulates gradients, say so with `Workload.accumulate`, so that a step is a whole update."
    evidence = f"It did not update its weights in {share:.0%} of the timed steps."
    return Judgement("warn", evidence, remedy, habit=float(share), is_work=True)
