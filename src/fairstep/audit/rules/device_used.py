import re

from fairstep.analysis.measurements import Measurement
from fairstep.audit.evidence import uninspected
from fairstep.audit.registry import EITHER, ITSELF, RIVALS, Judgement, rule

FAIL_BELOW, WARN_BELOW = 0.5, 0.9
IDLE = 0.01
_FEWEST_READINGS = 4


@rule("device-used", "arm", RIVALS, "the steps ran on the intended device")
def device_used(measurement: Measurement) -> Judgement | None:
    """A variant ran on the device that the suite file and its name suggest.

    The rule fails if less than half of a step's arithmetic (FLOPs) ran on the variant's `device`, and it warns below
    90%. It fails if the driver saw that GPU idle throughout, as happens when a stub library answers in its place. It
    also fails if a variant on the CPU is named `gpu`, `cuda` or `mps`. It warns if a variant in the `cuda` environment
    ran on the CPU.
    """
    arm = measurement.arm
    # A script may be named after a flag, such as use_gpu=False.
    words = set() if measurement.capabilities.own_loop else set(re.findall(r"[a-z]+", arm.name.lower()))
    if arm.device == "cpu" and words & {"gpu", "cuda", "mps"} and not words & {"cpu", "no", "without"}:
        remedy = "Set its `device` in the suite file, or give it another name."
        return Judgement("fail", "It ran on the CPU, although its name suggests a GPU.", remedy)
    if not (seen := [one for one in measurement.inspections if one.devices]):
        return None if measurement.inspections else uninspected(measurement)
    kind = arm.device.partition(":")[0]
    share = min(one.devices.get(kind, 0.0) for one in seen)
    if share < WARN_BELOW:
        evidence = f"It does only {share:.0%} of its arithmetic on {arm.device}, which is its `device`."
        remedy = "Remove `.to()`, `.cpu()` and `.cuda()` from the workload, so that `device` in the suite file decides."
        return Judgement(
            "fail" if share < FAIL_BELOW else "warn", evidence, remedy, gains=ITSELF if kind == "cpu" else RIVALS
        )
    loads = [r.utilisation for r in measurement.execution.gpu_readings if r.utilisation is not None]
    if len(loads) >= _FEWEST_READINGS and max(loads) < IDLE:
        evidence = f"It seems not to have used its GPU, which the driver reported as idle in all {len(loads)} readings."
        return Judgement("fail", evidence, "Check that `libcuda` is the driver's library and not a stub.", gains=EITHER)
    if kind == "cpu" and arm.env.lower() == "cuda" and "cpu" not in words:
        return Judgement(
            "warn", "It ran on the CPU, although its `env` is `cuda`.", "Add `device: cuda` to use the GPU."
        )
    return Judgement("pass", f"It does {share:.0%} of its arithmetic on {arm.device}.")
