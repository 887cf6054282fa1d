"""What several rules read from a measurement or a case."""

from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.measurements import Measurement
from fairstep.audit.registry import Judgement
from fairstep.observations import Inspection

AGAIN = "Measure again, with --again."
UNCOUNTED_FAULTS = Judgement("unknown", "The host does not count page faults.")
UNPROBED = Judgement("unknown", "The probe of its environment failed.", AGAIN)
_FAULT_S = 4e-6
"""The most that is put down to one page fault. Idle threads that yield their core take system time too."""
_LEAST_DTYPE_SHARE = 0.01


def uninspected(*sides: Measurement) -> Judgement:
    if not all(side.capabilities.inspectable for side in sides):
        what = "Its program" if all(side.capabilities.uses_torch for side in sides) else "A native trainer"
        return Judgement("unknown", f"{what} cannot be watched from inside. Its losses have to speak for it.")
    if any(side.end and side.arm.params and not side.check for side in sides):
        return Judgement("unknown", "This run has no parity check with the `params` that were timed.", AGAIN)
    return Judgement("unknown", "Its steps could not be inspected.", AGAIN)


def unrepeatable(side: Measurement) -> Judgement:
    evidence = f"The losses of {side.label} differ from those of its own repeat, so they cannot be set against others."
    return Judgement("unknown", evidence, "Look for a generator that the workload seeds from the clock or the system.")


def apart(a: float, b: float, share: float) -> bool:
    return abs(a - b) > share * max(a, b)


def counted_alike(comparison: Comparison) -> bool:
    """Devices and versions of torch count FLOPs differently."""
    versions = {side.record.probe and side.record.probe.versions.get("torch") for side in comparison.sides}
    return "device" not in comparison.differs and len(versions) == 1


def fault_share(measurement: Measurement) -> float | None:
    """Of its steps' time, what the kernel spent on page faults."""
    if (usage := measurement.execution.usage) is None or usage.page_faults is None:
        return None
    return min(1.0, min(usage.system_s, _FAULT_S * usage.page_faults) / usage.seconds)


def skipped_share(measurement: Measurement) -> float | None:
    """Of its counted steps, those that made no update. None if its updates leave no trace to count."""
    usage = measurement.execution.usage
    return None if usage is None or usage.updated_share is None else 1 - usage.updated_share


def denormal_share(measurement: Measurement) -> float | None:
    return max((seen.denormal_share for seen in measurement.inspections), default=None)


def undeclared_precision(measurement: Measurement, seen: Inspection) -> set[str]:
    """The dtypes and shortcuts in its steps that its `dtype` does not account for."""
    used = {dtype for dtype, share in seen.dtypes.items() if share >= _LEAST_DTYPE_SHARE}
    shortcuts = {"bf16 in place of fp32" if name == "bf16" else name for name in seen.shortcuts}
    return (used | shortcuts) - {"fp32", measurement.arm.dtype}
