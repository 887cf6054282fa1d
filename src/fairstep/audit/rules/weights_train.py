from fairstep.analysis.measurements import Measurement
from fairstep.audit.evidence import uninspected
from fairstep.audit.registry import ITSELF, Judgement, rule

FAIL_FROM, WARN_FROM = 0.1, 0.01


@rule("weights-train", "arm", ITSELF, needs=["has_model"])
def weights_train(measurement: Measurement) -> Judgement | None:
    """The optimizer changes the model, and the parameters that it holds get gradients.

    It fails if no gradient has moved any parameter by the end of the parity check or of the long first trial, so a rate
    that starts at zero passes. It also fails if a tenth of the optimizer's parameters get no gradient, or one of zero,
    and warns from 1%. That is no fault where both sides leave them idle alike, as behind a frozen backbone, and only a
    warning where `params` or `source` differ or nothing is compared. Parameters that are frozen with `requires_grad`,
    or left out of the optimizer, are not counted.
    """
    if measurement.log.case.task != "train":
        return None
    counts = [seen.parameters for seen in measurement.inspections if seen.parameters]
    if not counts:
        return uninspected(measurement)
    first, last = counts[0], counts[-1]
    if not any(count.moved for count in counts):
        remedy = "Check the learning rate, and that the optimizer is given this very model's parameters."
        return Judgement(
            "fail", f"None of its {measurement.execution.ready.parameters:,} parameters ever changed.", remedy
        )
    remedy = "Look for `detach()` or `no_grad`. If they are meant to be frozen, set their `requires_grad` to False."
    if all(count.learning == 0 and 0 < count.trained <= count.idle for count in counts):
        return Judgement("fail", "None of its parameters gets a gradient. Only weight decay changes them.", remedy)
    # One that is idle early may be reached later, as behind a layer that starts at zero.
    idle, trained = min(count.idle for count in counts), max(first.trained, 1)
    # Both sides' first inspections are of the same steps, and their last ones are not.
    habit = first.idle / trained
    if (share := idle / trained) >= WARN_FROM:
        named = f"such as {', '.join(last.ungraded_names)}"
        evidence = f"{idle:,} of its {first.trained:,} trained parameters ({share:.0%}) get no gradient, {named}."
        return Judgement("fail" if share >= FAIL_FROM else "warn", evidence, remedy, habit=habit, is_work=True)
    return Judgement("pass", f"{max(count.moved for count in counts):,} of its parameters moved.", habit=habit)
