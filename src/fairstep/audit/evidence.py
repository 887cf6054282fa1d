"""What several rules read from a measurement or a case."""

import statistics
from collections.abc import Sequence
from dataclasses import replace

from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.measurements import Measurement
from fairstep.audit.registry import Judgement, about
from fairstep.observations import Inspection

AGAIN = "Measure again, with --again."
LONGER = "A larger `budget` in the suite file would settle this."
SET_THREADS = "Set the number of threads with `threads` in the suite file, and not in your code or under `vars`."
UNCOUNTED_FAULTS = Judgement("unknown", "It ran on a machine that does not count page faults.")
UNPROBED = Judgement("unknown", "It ran in an environment whose libraries Fairstep failed to examine.", AGAIN)
UNRECORDED = Judgement("unknown", "The state of the machine was not recorded while steps were timed.", AGAIN)
_FAULT_S = 4e-6
"""The most that is put down to one page fault. Idle threads that yield their core take system time too."""
_LEAST_DTYPE_SHARE = 0.01


def listing(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def both(sides: Sequence[Measurement]) -> str:
    return listing([side.title for side in sides])


def because_of(side: Measurement, sides: Sequence[Measurement], unknown: Judgement) -> Judgement:
    """What is unknown of one side, as it is said of a comparison, where "It" would mean the candidate."""
    if len(sides) == 1:
        return unknown
    cause = about(side.title, unknown.evidence)
    return replace(unknown, evidence=f"Fairstep could not check this for {both(sides)}, because {cause}")


def uninspected(*sides: Measurement) -> Judgement:
    if closed := next((side for side in sides if not side.capabilities.inspectable), None):
        what = "runs a program of its own" if closed.capabilities.uses_torch else "is a native trainer"
        return because_of(closed, sides, Judgement("unknown", f"It {what}, whose steps cannot be seen from inside."))
    if unchecked := next((side for side in sides if side.end and side.arm.params and not side.start), None):
        unknown = Judgement("unknown", "It was not checked with the `params` that it was timed with.", AGAIN)
        return because_of(unchecked, sides, unknown)
    if len(sides) == 1:
        return Judgement("unknown", "It has no record of what happens inside its steps.", AGAIN)
    return Judgement("unknown", f"The logs show too little of the steps of {both(sides)} to compare them.", AGAIN)


def unrepeatable(side: Measurement, comparison: Comparison) -> Judgement:
    evidence = "It gives different losses when it is repeated with the same seed."
    remedy = "Look for a random number generator that the workload seeds from the clock or from the system."
    return because_of(side, comparison.sides, Judgement("unknown", evidence, remedy))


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


def rows_per_drawn(side: Measurement) -> float | None:
    """The rows that a script's model was given for each that its DataLoaders gave. A short last batch is ignored."""
    pairs = (pair for seen in side.inspections for pair in zip(seen.rows, seen.rows_drawn, strict=False))
    shares = [rows / drawn for rows, drawn in pairs if rows and drawn]
    return 1.0 if 1 in shares else statistics.median_high(shares) if shares else None
