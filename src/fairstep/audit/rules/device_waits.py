from fairstep.analysis.measurements import Measurement
from fairstep.audit.evidence import uninspected
from fairstep.audit.registry import RIVALS, Judgement, rule
from fairstep.observations import Inspection


@rule("device-waits", "arm", RIVALS)
def device_waits(measurement: Measurement) -> Judgement | None:
    """Its steps do not stop to wait for the GPU.

    Fairstep's own loop never does. It warns if the workload's does, by `.item()`, `.cpu()`, printing a tensor or
    `synchronize()`: the host then cannot queue work ahead, and the GPU stands idle. The time is real, but it is that
    of the logging as much as the model's. The wait that loss scaling needs is part of fp16, and is not counted.
    """
    if measurement.arm.device == "cpu":
        return None
    if not (seen := measurement.inspections):
        return uninspected(measurement)
    if not (waits := max(map(_own_waits, seen), key=lambda waits: sum(waits.values()))):
        return Judgement("pass", "Nothing in the workload's step waits for the device.")
    listed = ", ".join(f"`{name}` {count:.3g}" for name, count in sorted(waits.items()))
    remedy = "Keep logging, progress bars and checks of values out of the step."
    return Judgement("warn", f"It waits for the device inside its steps. Calls in each: {listed}.", remedy)


def _own_waits(seen: Inspection) -> dict[str, float]:
    waits = dict(seen.waits)
    if seen.scales_loss and seen.scaler_waits is None and "item" in waits:
        waits["item"] -= 1
    return {name: count for name, count in waits.items() if count > 0}
