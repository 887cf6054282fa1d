from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress, repeat
from statistics import fmean, mode

from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.measurements import Measurement
from fairstep.audit.changes import operations_in_words
from fairstep.audit.evidence import apart, counted_alike, skipped_share, uninspected
from fairstep.audit.excuses import unless_declared
from fairstep.audit.registry import EITHER, Judgement, rule
from fairstep.audit.rules.same_items import same_items
from fairstep.observations import Inspection
from fairstep.stats.groups import grouped

FLOPS_FROM = MOVED_FROM = SKIPPED_FROM = 0.05
USUAL = 0.8
FURTHER = 2
_NEARLY = 0.9
_FEWEST_STEPS, _FEWEST_BLOCKS = 3, 5
_REMEDY = (
    "Look for code that depends on the step's number, the clock or an environment variable. If the sides are meant "
    "to differ, give them different `params`."
)


@dataclass(frozen=True)
class _Difference:
    what: str
    own: float = 0.0
    other: float = 0.0
    """How much work each side does by that measure."""
    is_sure: bool = True


@rule("same-work", "comparison", EITHER, "both sides run the same tensor operations")
@unless_declared
def same_work(comparison: Comparison) -> Judgement:
    """Both sides run the same tensor operations, from the first step to the last.

    If two variants differ only in `vars`, `params` or `source`, or in nothing, Fairstep repeats the first process of
    each without timing it. In this replay it counts every operation of each step, including those that make the batch.
    The rule fails if one side leaves out an operation, or runs it more often or on different sizes, even if the losses
    agree. Counts that depend on the data must differ by far more than they vary. Views, a few operations on single
    numbers, and random draws that come to less than 1% of a step's elements do not count as work. A difference of less
    than 1% within one twentieth of the steps is only a warning, and so is a difference that another `env` or `device`
    may explain.

    Fairstep also looks inside a few early, untimed steps. The rule fails if the number of weights that changed in them
    differs by 5%. Unless the replay got that far, Fairstep looks again at the end of the first process, and the
    rule fails if the FLOPs of their matrix multiplications differ by 5%. Devices and versions of torch count FLOPs
    differently, so between those only the change from early to late is compared. For such variants the rule also fails
    if their batches had different shapes late in that process, or if one side skipped 5% more of its updates. A
    difference in the late FLOPs is only a warning if they may vary by chance, as with batches of varying shapes, or if
    one side had taken twice as many steps.

    Fairstep cannot look inside a `command`, but the rule fails if it counts a different number of items in the same
    steps.
    """
    theirs, ours = comparison.sides
    if not comparison.both("trusted") and (items := same_items(comparison)) and items.outcome == "fail":
        return items
    found = list(_replayed(comparison))
    is_replayed = comparison.operations is not None and not {"env", "device"} & set(comparison.differs)
    # With other random numbers, other layers may be dropped and other experts chosen.
    by_chance = comparison.shift is not None or comparison.agreement.unrepeatable is not None
    if theirs.start and ours.start and not (is_replayed and by_chance):
        found += _early(ours.start, theirs.start, counted_alike(comparison) and not by_chance)
    if theirs.start and ours.start and not (comparison.is_control or by_chance or _replayed_whole(comparison)):
        found += _late(ours, theirs, counted_alike(comparison))
    if difference := max(found, key=lambda one: one.is_sure, default=None):
        gains = (ours if difference.own < difference.other else theirs).label if difference.own else None
        evidence = f"It does different work from {theirs.title}: {difference.what}."
        return Judgement("fail" if difference.is_sure else "warn", evidence, _REMEDY, gains=gains)
    if comparison.operations:
        steps = comparison.operations.steps
        return Judgement(
            "pass", f"It showed no difference from {theirs.title} in the tensor operations of {steps:,} steps."
        )
    if not (theirs.start and ours.start and theirs.end and ours.end):
        return uninspected(theirs, ours)
    unseen = f"It showed no difference from {theirs.title} in the few steps that Fairstep looked into"
    if not {"vars", "source"} & set(comparison.differs) or not comparison.paired:
        return Judgement("pass", f"{unseen}, in its batches' shapes or in its number of updates.")
    return Judgement("unknown", f"{unseen}, but their tensor operations were not counted.")


def _replayed(comparison: Comparison) -> Iterator[_Difference]:
    operations = comparison.operations
    if operations is None or not operations.apart:
        return
    if operations.is_slight:
        names = ", ".join(f"`{operation.name}`" for operation in operations.apart[:3])
        yield _Difference(f"for a moment, near step {operations.first_step}, they differ in {names}", is_sure=False)
        return
    other, own = (1 + sum(operation.elements[side] for operation in operations.apart) for side in (0, 1))
    since = f"from about step {operations.first_step}, " if operations.first_step != 1 else ""
    words = operations_in_words(comparison, lambda side: side.title)
    # Another library may run other operations in their place, but it does not go without.
    only_fewer = len({operation.elements[0] < operation.elements[1] for operation in operations.apart}) == 1
    by_a_variable = "vars" in comparison.differs and only_fewer and counted_alike(comparison)
    is_sure = by_a_variable or not {"env", "device"} & set(comparison.differs)
    yield _Difference(f"{since}{words}", own, other, is_sure)


def _replayed_whole(comparison: Comparison) -> bool:
    """As far as both first trials went, but for their last stretch."""
    if comparison.operations is None or {"env", "device"} & set(comparison.differs):
        return False
    return comparison.operations.steps >= _NEARLY * min(len(side.logged[0].step_ns()) for side in comparison.sides)


def _early(ours: Inspection, theirs: Inspection, flops_compare: bool) -> Iterator[_Difference]:
    if (a := ours.parameters) and (b := theirs.parameters) and apart(a.moved, b.moved, MOVED_FROM):
        yield _Difference(f"it updates {a.moved:,} weights instead of {b.moved:,}", a.moved + 1, b.moved + 1)
    # Both have had the same batches and the same random draws.
    for own, other in zip(ours.product_flops, theirs.product_flops, strict=False):
        if flops_compare and apart(own, other, FLOPS_FROM):
            yield _Difference(
                f"the matrix multiplications of a step take {own:.3g} FLOPs instead of {other:.3g}", own, other
            )


def _late(ours: Measurement, theirs: Measurement, flops_compare: bool) -> Iterator[_Difference]:
    lengths = [int(side.logged[0].blocks_of().sizes.sum()) for side in (ours, theirs)]
    looks = [seen for side in (ours, theirs) for seen in side.inspections]
    is_regular = len(looks) == 4 and not any(map(_varies, looks[::2]))  # Not so where layers are dropped at random.
    is_sure = max(lengths) < FURTHER * min(lengths) and all(len(seen.shapes) >= _FEWEST_STEPS for seen in looks)
    own_shape, other_shape = (_late_shape(side, min(lengths), is_regular and is_sure) for side in (ours, theirs))
    if own_shape and other_shape and own_shape != other_shape:
        yield _Difference(f"in later steps, its batches have the shape {own_shape} instead of {other_shape}")
    skipped, others = skipped_share(ours), skipped_share(theirs)
    if skipped is not None and others is not None and abs(skipped - others) >= SKIPPED_FROM:
        yield _Difference(
            f"{skipped:.0%} of its steps make no update, instead of {others:.0%}", 2 - skipped, 2 - others
        )
    if not is_regular:
        return
    # Ragged batches of one shape may hold more or less, as packed sequences do.
    is_sure &= len({shape for seen in looks[::2] for shape in seen.shapes}) == 1
    by_items = any(len(set(seen.shapes)) > 1 for seen in looks) and all(seen.items for seen in looks)
    flops = [_flops_by_size(seen, by_items) for seen in looks]
    for size in sorted(flops[1].keys() & flops[3].keys()):
        own_early, own, other_early, other = (by_size.get(size, 0.0) for by_size in flops)
        if not flops_compare:
            other *= own_early / other_early if other_early else 0
        if own and other and apart(own, other, FLOPS_FROM):
            what = f"in later steps, its matrix multiplications take {own / other:.2f} times as many FLOPs"
            yield _Difference(what, own, other, is_sure and not all(map(_varies, looks[1::2])))


def _varies(seen: Inspection) -> bool:
    return len(set(zip(seen.shapes, seen.product_flops, strict=False))) > len(set(seen.shapes))


def _flops_by_size(seen: Inspection, by_items: bool) -> dict[tuple[str, float], float]:
    """The mean of the steps with each shape and, if asked, with each number of items."""
    sizes = zip(seen.shapes, seen.items if by_items and seen.items else repeat(0.0), strict=False)
    steps = grouped(zip(sizes, seen.product_flops, strict=False), lambda step: step[0])
    return {size: fmean(flops for _, flops in own) for size, own in steps.items()}


def _late_shape(side: Measurement, steps: int, trust_inspections: bool) -> str | None:
    """In the last third of the steps that both sides reached. A short trial has too few blocks to show it."""
    blocks = side.logged[0].blocks_of()
    done = blocks.sizes.cumsum()
    shapes = list(filter(None, compress(blocks.shapes(), (2 * steps / 3 < done) & (done <= steps))))
    if len(shapes) >= _FEWEST_BLOCKS and shapes.count(usual := mode(shapes)) >= USUAL * len(shapes):
        return usual
    is_constant = trust_inspections and all(len(set(seen.shapes)) == 1 for seen in side.inspections)
    return side.inspections[-1].shapes[0] if is_constant else None
