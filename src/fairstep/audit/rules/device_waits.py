from fairstep.analysis.measurements import Measurement
from fairstep.audit.evidence import uninspected
from fairstep.audit.registry import RIVALS, Judgement, rule
from fairstep.observations import Inspection


@rule("device-waits", "arm", RIVALS, "the steps stop to wait for the GPU")
def device_waits(measurement: Measurement) -> Judgement | None:
    """A step does not stop to wait for the GPU.

    Fairstep's own training loop never waits. The rule warns if the workload's code does, by calling `.item()`, `.cpu()`
    or `synchronize()`, or by printing a tensor. The CPU then cannot queue work ahead, and the GPU stands idle. The
    measured time is real, but it belongs to the logging as much as to the model. The wait that loss scaling needs is
    part of training in fp16, and is not counted.
    """
    if measurement.arm.device == "cpu":
        return None
    if not (seen := measurement.inspections):
        return uninspected(measurement)
    if not (waits := max(map(_own_waits, seen), key=lambda waits: sum(waits.values()))):
        return Judgement("pass", "It has no call in its step that waits for the GPU.")
    listed = ", ".join(f"{count:.3g} of `{name}`" for name, count in sorted(waits.items()))
    remedy = "Keep logging, progress bars and checks of values out of the step."
    evidence = (
        "It stops in the middle of a step to wait for the GPU, which then has no work queued (calls in each step: "
        f"{listed})."
    )
    return Judgement("warn", evidence, remedy)


def _own_waits(seen: Inspection) -> dict[str, float]:
    waits = dict(seen.waits)
    if seen.scales_loss and seen.scaler_waits is None and "item" in waits:
        waits["item"] -= 1
    return {name: count for name, count in waits.items() if count > 0}
