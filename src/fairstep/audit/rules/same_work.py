from collections.abc import Iterator

from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.measurements import Measurement
from fairstep.audit.evidence import (
    skipped_share,
    uninspected,
    usual,
)
from fairstep.audit.registry import EITHER, Judgement, rule

FLOPS_FROM = MOVED_FROM = SKIPPED_FROM = 0.05
USUAL = 0.8
_REMEDY = (
    "Look for code that depends on the step's number, the clock or a variable. Declare what is meant with `params`."
)

Difference = tuple[str, float, float]
"""What differs, and how much work each side does by that measure."""


@rule("same-work", "comparison", EITHER)
def same_work(comparison: Comparison) -> Judgement:
    """Both sides do as much in a step, at the end of a trial as at its start.

    A few steps are inspected after the parity check, and again after each arm's long first trial. It fails if the
    FLOPs of their products differ by 5%, or the number of parameters that moved does. It also fails if the last
    third of that trial had batches of another shape, or if one side skipped 5% more of its updates. Where `params`
    differ, only the parity check is compared. Work that varies from step to step is not.
    """
    theirs, ours = comparison.sides
    if not (theirs.start and ours.start):
        return uninspected(*comparison.sides)
    for what, own, other in _differences(ours, theirs, late="params" not in comparison.differs):
        gains = (ours if own < other else theirs).label if own != other else None
        return Judgement("fail", f"It does other work than {theirs.label}: {what}.", _REMEDY, gains=gains)
    if not (theirs.end and ours.end):
        return uninspected(*comparison.sides)
    return Judgement("pass", "Its steps do the same work, both early and late.")


def _differences(ours: Measurement, theirs: Measurement, late: bool) -> Iterator[Difference]:
    assert ours.start
    assert theirs.start
    if (a := ours.start.parameters) and (b := theirs.start.parameters) and _apart(a.moved, b.moved, MOVED_FROM):
        yield f"{a.moved:,} of its parameters move, against {b.moved:,}", a.moved, b.moved
    looks = [("from the start", ours.start, theirs.start), *[("late in a trial", ours.end, theirs.end)] * late]
    # As with layers that are dropped at random.
    varies = any(
        len(set(zip(seen.shapes, seen.product_flops, strict=False))) > len(set(seen.shapes))
        for seen in (ours.start, theirs.start)
    )
    for when, own, other in looks if not varies else []:
        for shape in set(own.shapes) & set(other.shapes) if own and other else ():
            x, y = (_mean_flops(seen.shapes, seen.product_flops, shape) for seen in (own, other) if seen)
            if _apart(x, y, FLOPS_FROM):
                yield f"{when}, a step's products take {x:.3g} FLOPs against {y:.3g}", x, y
    if not late:
        return
    if (own_shape := _late_shape(ours)) and (other_shape := _late_shape(theirs)) and own_shape != other_shape:
        yield f"late in a trial, its batches are {own_shape} against {other_shape}", 0, 0
    skipped, others = skipped_share(ours), skipped_share(theirs)
    if skipped is not None and others is not None and abs(skipped - others) >= SKIPPED_FROM:
        yield f"{skipped:.0%} of its steps make no update, against {others:.0%}", -skipped, -others


def _apart(a: float, b: float, share: float) -> bool:
    return abs(a - b) > share * max(a, b)


def _mean_flops(shapes: list[str], flops: list[float], shape: str) -> float:
    own = [count for one, count in zip(shapes, flops, strict=False) if one == shape]
    return sum(own) / max(len(own), 1)


def _late_shape(side: Measurement) -> str | None:
    shapes = [block.usage.shapes for block in side.logged[0].blocks if block.usage and block.usage.shapes]
    last = shapes[2 * len(shapes) // 3 :]
    return usual(last, USUAL) if len(last) >= 5 else None
