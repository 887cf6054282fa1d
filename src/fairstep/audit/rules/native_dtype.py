from fairstep.analysis.measurements import Measurement
from fairstep.audit.evidence import UNPROBED, uninspected
from fairstep.audit.registry import RIVALS, Judgement, rule
from fairstep.protocol import HALF_DTYPES

FROM_SHARE = 0.05


@rule("native-dtype", "arm", RIVALS)
def native_dtype(measurement: Measurement) -> Judgement | None:
    """No 16-bit arithmetic was emulated.

    An arm whose `dtype` the device lacks is skipped. But a workload can choose bf16 or fp16 by itself. That fails if
    the probe found no instructions for it, under the arm's variables. It only warns if both sides do so, or if it is
    the optimizer that does, as Muon does: that is what it costs on this host.
    """
    seen = measurement.inspections
    used = {d for one in seen for d in HALF_DTYPES if one.dtypes.get(d, 0) >= FROM_SHARE}
    by_optimizer = {d for one in seen for d in HALF_DTYPES if one.optimizer_dtypes.get(d)}
    if not used | by_optimizer:
        return None if seen else uninspected(measurement)
    if (probe := measurement.record.probe) is None:
        return UNPROBED
    if emulated := " and ".join(sorted(used - set(probe.native_dtypes))):
        evidence = f"It computes in {emulated}, for which its device has no instructions."
        remedy = "Use fp32 on this host. Emulation can be a hundred times slower."
        return Judgement("fail", evidence, remedy, habit=emulated)
    if emulated := " and ".join(sorted(by_optimizer - set(probe.native_dtypes))):
        evidence = f"Its optimizer computes in {emulated}, for which its device has no instructions."
        remedy = "That is what this optimizer costs here. A device that has them may rank the arms otherwise."
        return Judgement("warn", evidence, remedy)
    return Judgement("pass", f"Its device has instructions for {' and '.join(sorted(used | by_optimizer))}.")
