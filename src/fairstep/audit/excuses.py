"""What is no unfairness: a difference that the suite declares, and a fault that both sides have alike."""

import functools
from collections.abc import Callable
from dataclasses import replace

from fairstep.analysis.comparisons import Comparison
from fairstep.audit.registry import NEITHER, Judgement

_Check = Callable[[Comparison], Judgement | None]
_REMEDY = "If the change was meant to leave the training as it was, it does not. Throughput is not time to quality."
_ALIKE_WITHIN = 2
SHIFTED = "Their random streams had shifted, and their tensor operations do not differ."


def unless_declared(check: _Check) -> _Check:
    """For a rule that requires the same work.

    Between two sources it only warns, and so says what has changed. Between two `params`, `declared-work` says that,
    and this rule objects only to what the sides also differ in without their `params`.
    """

    @functools.wraps(check)
    def excusing(comparison: Comparison) -> Judgement | None:
        said = check(comparison)
        if "params" in comparison.differs:
            said = without_params(check, comparison) or (said if said and said.outcome in ("pass", "unknown") else None)
        if said and said.outcome == "fail" and "source" in comparison.differs:
            return Judgement("warn", f"{said.evidence} Their `source` differs.", _REMEDY, gains=said.gains)
        return said

    return excusing


def without_params(check: _Check, comparison: Comparison) -> Judgement | None:
    """A failure that the arms' `params` cannot explain."""
    said = check(comparison.control) if comparison.control else None
    if said is None or said.outcome != "fail":
        return None
    return replace(said, evidence=f"This was found with neither arm's `params` set. {said.evidence}")


def is_declared(comparison: Comparison, fault: Judgement) -> bool:
    """Whether an arm's fault is the very thing that the comparison asks about."""
    return comparison.differs == [fault.excused_by] or (fault.is_work and comparison.is_declared)


def is_shared(comparison: Comparison, fault: Judgement, rivals: Judgement | None) -> bool:
    """`rivals` is what the same rule says of the other side."""
    if rivals is None:
        return False
    if fault.is_work and comparison.operations and comparison.is_shifted_by(comparison.operations.steps):
        return True  # Chance decides which layers or experts a few steps reach.
    if "device" in comparison.differs and not fault.is_work:  # What slows a CPU may cost a GPU nothing.
        return False
    own, other = fault.habit, rivals.habit
    if isinstance(own, float) and isinstance(other, float):
        return bool(other) and 1 / _ALIKE_WITHIN < own / other < _ALIKE_WITHIN
    return own == other if own is not None else fault.outcome == "warn" and fault.evidence == rivals.evidence


def as_declared(fault: Judgement) -> Judgement:
    return Judgement("warn", f"{fault.evidence} That is what the suite sets out to compare.", gains=fault.gains)


def as_shared(fault: Judgement) -> Judgement:
    """Of the training's own nature there is nothing to warn. What costs time still makes both figures say less."""
    if fault.is_work:
        return Judgement("pass", f"{fault.evidence} Both sides train that way, so it favours neither.")
    return Judgement("warn", f"{fault.evidence} Both sides do that alike.", fault.remedy, gains=NEITHER)
