import re

from fairstep.analysis.measurements import Measurement
from fairstep.audit.evidence import uninspected
from fairstep.audit.registry import EITHER, ITSELF, RIVALS, Judgement, rule

FAIL_BELOW, WARN_BELOW = 0.5, 0.9
IDLE = 0.01
_FEWEST_READINGS = 4


@rule("device-used", "arm", RIVALS)
def device_used(measurement: Measurement) -> Judgement | None:
    """It ran on the device that it is taken to have run on.

    It fails if under half of a step's FLOPs were on the arm's `device`, and warns under 90%. It fails too if the
    driver saw that GPU idle throughout, as when a stub answers in its place; and if a CPU arm is named `gpu`, `cuda`
    or `mps`. A CPU arm in the `cuda` environment warns.
    """
    arm = measurement.arm
    words = set(re.findall(r"[a-z]+", arm.name.lower()))
    if arm.device == "cpu" and words & {"gpu", "cuda", "mps"} and not words & {"cpu", "no", "without"}:
        return Judgement("fail", "Its name says GPU, and it ran on the CPU.", "Give it a `device`, or another name.")
    if not (seen := [one for one in measurement.inspections if one.devices]):
        return None if measurement.inspections else uninspected(measurement)
    kind = arm.device.partition(":")[0]
    share = min(one.devices.get(kind, 0.0) for one in seen)
    if share < WARN_BELOW:
        evidence = f"Only {share:.0%} of its FLOPs were on its `device`, {arm.device}."
        remedy = "Leave the choice of device to the arm: remove `.to()`, `.cpu()` and `.cuda()` from the workload."
        return Judgement(
            "fail" if share < FAIL_BELOW else "warn", evidence, remedy, gains=ITSELF if kind == "cpu" else RIVALS
        )
    loads = [r.utilisation for r in measurement.execution.gpu_readings if r.utilisation is not None]
    if len(loads) >= _FEWEST_READINGS and max(loads) < IDLE:
        evidence = f"The driver saw its GPU idle in all {len(loads)} readings."
        return Judgement("fail", evidence, "Check that `libcuda` is the driver's, and not a stub.", gains=EITHER)
    if kind == "cpu" and arm.env.lower() == "cuda" and "cpu" not in words:
        return Judgement(
            "warn", "It ran on the CPU, although its `env` is `cuda`.", "Add `device: cuda` to use the GPU."
        )
    return Judgement("pass", f"{share:.0%} of its FLOPs were on {arm.device}.")
