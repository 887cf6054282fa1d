"""In what the two sides of a comparison differ, in words."""

import shlex

from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.measurements import Measurement
from fairstep.records.model import Arm
from fairstep.report.formats import clipped, listing, plain, settings

_LONGEST = 70


def differences(comparison: Comparison) -> str:
    if not comparison.both("takes_turns"):
        return "Their logs do not show in what they differ."
    phrases = [_difference(factor, *comparison.sides) for factor in comparison.differs]
    if not phrases:
        return "The two arms are set up identically."
    caution = ", so no one of these can take the credit" if len(phrases) > 1 else ""
    return f"They differ in {listing(phrases)}{caution}."


def source_of(arm: Arm) -> str | None:
    """A branch moves on, so its commit is named too."""
    if arm.source and arm.commit and not arm.source.removeprefix("git:").startswith(arm.commit[:7]):
        return f"{arm.source} at {arm.commit[:12]}"
    return arm.source


def _difference(factor: str, a: Measurement, b: Measurement) -> str:
    def both(label: str, *values: object) -> str:
        first, second = (clipped(str(value or "none"), _LONGEST) for value in values)
        return f"{label} ({first} against {second})"

    sides = a, b
    match factor:
        case "env":
            libraries = [side.record.probe.blas.name for side in sides if side.record.probe]
            return both("environment", *(libraries if len(set(libraries)) == 2 else (a.arm.env, b.arm.env)))
        case "device" | "dtype" | "mode":
            return both(factor, getattr(a.arm, factor), getattr(b.arm, factor))
        case "data_on_device":
            return both(
                "data", *("on the device" if side.execution.ready.data_on_device else "streamed" for side in sides)
            )
        case "optimizer":
            return both("optimizer", a.execution.ready.optimizer, b.execution.ready.optimizer)
        case "threads":
            return both("threads", a.execution.threads, b.execution.threads)
        case "vars":
            return both("variables", settings(a.arm.vars), settings(b.arm.vars))
        case "source":
            return both("the workload's code", *(source_of(side.arm) or "the working copy" for side in sides))
        case "command":
            return both("the trainer", *(shlex.join(s.arm.command or []) or "Fairstep's" for s in sides))
        case "params":
            rates = [plain(side.timing.items_per_s.value) for side in sides]
            keys = [key for key in a.arm.params | b.arm.params if a.arm.params.get(key) != b.arm.params.get(key)]
            given = [side.log.case.params | side.arm.params for side in sides]
            changed = [settings({key: params.get(key, "default") for key in keys}) for params in given]
            unit = a.timing.unit
            return f"parameters ({changed[0]} against {changed[1]}, at {rates[0]} and {rates[1]} {unit} a second)"
    return factor
