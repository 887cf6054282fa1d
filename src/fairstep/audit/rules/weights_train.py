from fairstep.analysis.measurements import Measurement
from fairstep.audit.evidence import uninspected
from fairstep.audit.registry import ITSELF, Judgement, rule

FAIL_FROM, WARN_FROM = 0.1, 0.01


@rule("weights-train", "arm", ITSELF, "the model's weights were really trained", needs=["has_model"])
def weights_train(measurement: Measurement) -> Judgement | None:
    """The optimizer changes the model, and the weights that it holds get gradients.

    The rule fails if no gradient has changed any weight, either in the first, untimed steps or by the end of the
    variant's first process, which is the longest. A learning rate that starts at zero therefore passes.

    The rule also fails if a tenth of the optimizer's weights get no gradient, or a gradient of zero, and it warns from
    1%. That is fine if both sides leave about as many weights untrained, as with a frozen backbone. It is only a
    warning if `params` or `source` differ, or if nothing is compared. Weights that are frozen with `requires_grad`, or
    that are left out of the optimizer, are not counted.
    """
    if measurement.log.case.task != "train":
        return None
    counts = [seen.parameters for seen in measurement.inspections if seen.parameters]
    if not counts:
        return uninspected(measurement)
    first, last = counts[0], counts[-1]
    if not any(count.moved for count in counts):
        remedy = "Check the learning rate, and that the optimizer is given the weights of this same model."
        return Judgement(
            "fail",
            f"It does not learn: none of its {measurement.execution.ready.parameters:,} weights ever changed.",
            remedy,
        )
    remedy = (
        "Look for `detach()` or `no_grad`. If the weights are meant to be frozen, set their `requires_grad` to False."
    )
    if all(count.learning == 0 and 0 < count.trained <= count.idle for count in counts):
        return Judgement(
            "fail",
            "It does not learn: none of its weights gets a gradient, and only weight decay changes them.",
            remedy,
        )
    # One that is idle early may be reached later, as behind a layer that starts at zero.
    idle, trained = min(count.idle for count in counts), max(first.trained, 1)
    # Both sides' first inspections are of the same steps, and their last ones are not.
    habit = first.idle / trained
    if (share := idle / trained) >= WARN_FROM:
        named = f", such as {', '.join(last.ungraded_names)}" if last.ungraded_names else ""
        evidence = (
            f"It computes no gradient for {idle:,} of the {first.trained:,} weights in its optimizer "
            f"({share:.0%}){named}."
        )
        return Judgement("fail" if share >= FAIL_FROM else "warn", evidence, remedy, habit=habit, is_work=True)
    return Judgement("pass", f"It updated {max(count.moved for count in counts):,} of its weights.", habit=habit)
