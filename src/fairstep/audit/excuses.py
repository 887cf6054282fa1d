"""What is no unfairness: a difference that the suite declares, and a fault that both sides have alike."""

import functools
from collections.abc import Callable
from dataclasses import replace

from fairstep.analysis.comparisons import Comparison
from fairstep.audit.registry import NEITHER, Judgement

_Check = Callable[[Comparison], Judgement | None]
_REMEDY = (
    "If the change was not meant to alter the training, look for a bug in it. If it was, also compare how well the "
    "two versions learn."
)
_STILL_FAIR = "That alone is not unfair"
_ALIKE_WITHIN = 2
SHIFTED = (
    "By then the two were drawing different random numbers, but no difference was seen in their tensor operations."
)


def unless_declared(check: _Check) -> _Check:
    """For a rule that requires the same work.

    Between two sources it only warns, and so says what has changed. Between two `params`, `declared-work` says that,
    and this rule objects only to what the sides also differ in without their `params`.
    """

    @functools.wraps(check)
    def excusing(comparison: Comparison) -> Judgement | None:
        said = check(comparison)
        if comparison.has_other_settings:
            said = without_params(check, comparison) or (said if said and said.outcome in ("pass", "unknown") else None)
        if said and said.outcome == "fail" and "source" in comparison.differs:
            evidence = f"{said.evidence} {_STILL_FAIR}, because the two run different versions of the code."
            return Judgement("warn", evidence, _REMEDY, gains=said.gains, is_work=True)
        return said

    return excusing


def without_params(check: _Check, comparison: Comparison) -> Judgement | None:
    """A failure that the arms' `params` cannot explain."""
    said = check(comparison.control) if comparison.control else None
    if said is None or said.outcome != "fail":
        return None
    return replace(said, evidence=f"{said.evidence} This was found with the `params` of both sides left out.")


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
    why = "the sides are meant to train differently" if fault.is_work else "it is what you asked to compare"
    return replace(fault, outcome="warn", evidence=f"{fault.evidence} {_STILL_FAIR}, because {why}.", remedy=None)


def as_shared(fault: Judgement) -> Judgement:
    """A way to train that both sides share needs no warning. A cost that they share still makes both look slower."""
    if fault.is_work:
        return Judgement("pass", f"{fault.evidence} Both sides train that way.", cost=fault.cost)
    return replace(fault, outcome="warn", gains=NEITHER)
