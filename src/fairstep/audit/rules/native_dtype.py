from fairstep.analysis.measurements import Measurement
from fairstep.audit.evidence import UNPROBED, uninspected
from fairstep.audit.registry import RIVALS, Judgement, rule
from fairstep.protocol import HALF_DTYPES

FROM_SHARE = 0.05


@rule("native-dtype", "arm", RIVALS, "the device has instructions for the precision used")
def native_dtype(measurement: Measurement) -> Judgement | None:
    """No 16-bit arithmetic was emulated in software.

    Fairstep skips a variant whose `dtype` the device lacks, but a workload can also choose bf16 or fp16 in its own
    code. The rule fails if the device, with the variant's environment variables, has no instructions for that
    precision. It only warns if both sides do so. It also only warns if the optimizer chooses the precision, as Muon
    does, because that is what the optimizer costs on this machine.
    """
    seen = measurement.inspections
    used = {d for one in seen for d in HALF_DTYPES if one.dtypes.get(d, 0) >= FROM_SHARE}
    by_optimizer = {d for one in seen for d in HALF_DTYPES if one.optimizer_dtypes.get(d)}
    if not used | by_optimizer:
        return None if seen else uninspected(measurement)
    if (probe := measurement.record.probe) is None:
        return UNPROBED
    if emulated := " and ".join(sorted(used - set(probe.native_dtypes))):
        evidence = f"It computes in {emulated}, which has to be emulated because its device has no instructions for it."
        remedy = "Use fp32 on this machine. Emulation can be a hundred times slower."
        return Judgement("fail", evidence, remedy, habit=emulated)
    if emulated := " and ".join(sorted(by_optimizer - set(probe.native_dtypes))):
        evidence = (
            f"It uses an optimizer that computes in {emulated}, which has to be emulated because its device has no "
            "instructions for it."
        )
        remedy = (
            "If you will train on a device that has these instructions, measure there, because the ranking may differ."
        )
        return Judgement("warn", evidence, remedy)
    return Judgement(
        "pass", f"It runs on a device that has instructions for {' and '.join(sorted(used | by_optimizer))}."
    )
