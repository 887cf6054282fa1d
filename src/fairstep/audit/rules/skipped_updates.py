from fairstep.analysis.measurements import Measurement
from fairstep.audit.evidence import skipped_share, uninspected
from fairstep.audit.registry import ITSELF, Judgement, rule

FAIL_FROM, WARN_FROM = 0.1, 0.02


@rule("skipped-updates", "arm", ITSELF, needs=["has_model"])
def skipped_updates(measurement: Measurement) -> Judgement | None:
    """Each counted step made an update.

    Updates are read from the optimizer's own count, or else from how often its parameters were written to. It warns
    if 2% of the steps made none. From 10% it fails, if a loss scaler is at work in every step: that skips an
    update whenever a gradient overflows. Otherwise the workload may be accumulating gradients by itself, which is no
    fault if both sides do so alike.
    """
    if measurement.log.case.task != "train":
        return None
    if not measurement.inspections:
        return uninspected(measurement)
    if (share := skipped_share(measurement)) is None:
        return Judgement("unknown", "No update of its optimizer could be counted.")
    if share < WARN_FROM:
        return Judgement("pass", f"{1 - share:.1%} of its counted steps made an update.", habit=float(share))
    if all(seen.scales_loss for seen in measurement.inspections):
        evidence = f"Its loss scaler skipped the update in {share:.0%} of the counted steps."
        remedy = "Find what overflows, start the scale lower, or use bf16."
        return Judgement("fail" if share >= FAIL_FROM else "warn", evidence, remedy)
    remedy = "If it accumulates gradients, say so with `Workload.accumulate`, so that a step is a whole update."
    evidence = f"{share:.0%} of its counted steps made no update."
    return Judgement("warn", evidence, remedy, habit=float(share), is_work=True)
