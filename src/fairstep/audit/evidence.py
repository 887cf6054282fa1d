"""What several rules read from a measurement or a case."""

from collections import Counter

from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.measurements import Measurement
from fairstep.audit.registry import Judgement
from fairstep.records.model import Inspection, ParameterCounts, Sample
from fairstep.records.run import CaseLog

AGAIN = "Measure again, with --again."
UNCOUNTED_FAULTS = "The host does not count page faults."
_FAULT_S = 4e-6
"""The most that is put down to one page fault. Idle threads that yield their core take system time too."""
_LEAST_DTYPE_SHARE = 0.01


def uninspected(*sides: Measurement) -> Judgement:
    if any(side.arm.mode == "native" for side in sides):
        return Judgement("unknown", "A native trainer cannot be watched from inside. Its losses have to speak for it.")
    if any(side.end and side.arm.params and not side.check for side in sides):
        return Judgement("unknown", "This run has no parity check with the `params` that were timed.", AGAIN)
    return Judgement("unknown", "Its steps could not be inspected.", AGAIN)


def unrepeatable(side: Measurement) -> Judgement:
    evidence = f"The losses of {side.label} differ from those of its own repeat, so they cannot be set against others."
    return Judgement("unknown", evidence, "Look for a generator that the workload seeds from the clock or the system.")


def apart(a: float, b: float, share: float) -> bool:
    return abs(a - b) > share * max(a, b)


def is_no_slower(comparison: Comparison) -> bool:
    """Of its candidate, give or take the margin."""
    return comparison.speedup.value >= 1 - comparison.margin


def counted_alike(comparison: Comparison) -> bool:
    """Devices and versions of torch count FLOPs differently."""
    versions = {side.record.probe and side.record.probe.versions.get("torch") for side in comparison.sides}
    return "device" not in comparison.differs and len(versions) == 1


def flops_per_item(measurement: Measurement) -> float | None:
    """Of the products in its last inspection."""
    if not measurement.inspections:
        return None
    seen = measurement.inspections[-1]
    return sum(seen.product_flops) / (sum(seen.items) or measurement.items_per_step * len(seen.product_flops))


def learning_counts(measurement: Measurement) -> ParameterCounts | None:
    """From the inspection by which the most had moved, since a rate may start at zero."""
    counts = [seen.parameters for seen in measurement.inspections if seen.parameters]
    return max(counts, key=lambda one: one.moved if one.learning is None else one.learning, default=None)


def trains(measurement: Measurement) -> bool:
    return measurement.ok and not measurement.is_kernel and measurement.log.case.task == "train"


def fault_share(measurement: Measurement) -> float | None:
    """Of its steps' time, what the kernel spent on page faults."""
    if (usage := measurement.usage) is None or usage.page_faults is None:
        return None
    return min(1.0, min(usage.system_s, _FAULT_S * usage.page_faults) / usage.seconds)


def skipped_share(measurement: Measurement) -> float | None:
    """Of its counted steps, those that made no update. None if its updates leave no trace to count."""
    usage = measurement.usage
    return None if usage is None or usage.updated_share is None else 1 - usage.updated_share


def denormal_share(measurement: Measurement) -> float | None:
    return max((seen.denormal_share for seen in measurement.inspections), default=None)


def undeclared_precision(measurement: Measurement, seen: Inspection) -> set[str]:
    """The dtypes and shortcuts in its steps that its `dtype` does not account for."""
    used = {dtype for dtype, share in seen.dtypes.items() if share >= _LEAST_DTYPE_SHARE}
    shortcuts = {"bf16 in place of fp32" if name == "bf16" else name for name in seen.shortcuts}
    return (used | shortcuts) - {"fp32", measurement.arm.dtype}


def timed_samples(log: CaseLog) -> list[Sample] | None:
    """None if the case timed nothing."""
    timed = log.attempt and any(trial.finished and trial.blocks_of("timed") for trial in log.trials)
    return log.telemetry if timed else None


def usual(values: list[str], share: float) -> str | None:
    """The value that makes up `share` of them, if one does."""
    return next((value for value, count in Counter(values).most_common(1) if count >= share * len(values)), None)
