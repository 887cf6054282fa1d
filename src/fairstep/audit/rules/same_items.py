import math
import re
from dataclasses import dataclass

import numpy as np

from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.measurements import Measurement
from fairstep.audit.evidence import apart, both, counted_alike, rows_per_drawn, uninspected
from fairstep.audit.excuses import without_params
from fairstep.audit.registry import EITHER, Judgement, rule
from fairstep.observations import Inspection
from fairstep.stats.counts import counts_differ

SAME_FLOPS, OTHER_ITEMS = 0.01, 0.05
_STRETCHES = 20
_REMEDY = "Make the workload's `items` count what a step really trains on, in the same way on both sides."


@dataclass(frozen=True)
class _Step:
    """The mean of some inspected steps."""

    items: float
    flops: float
    rows: float
    read: float
    """Of its rows. A step whose rows could not be followed counts as one row."""
    elements: float
    room: float
    """The elements of each batch's largest tensor, which could each be a token."""

    @classmethod
    def of(cls, seen: Inspection) -> "_Step":
        rows = [count or 1 for count in seen.rows]
        read = [one or count for one, count in zip(seen.rows_read, rows, strict=False)]
        shapes = [[list(map(int, one.split("×"))) for one in re.findall(r"[\d×]+", step)] for step in seen.shapes]
        elements = [sum(map(math.prod, step)) for step in shapes]
        largest = [max(step, key=math.prod, default=[1]) for step in shapes]
        room = [count * math.prod(shape[1:]) for count, shape in zip(rows, largest, strict=False)]
        measures = (seen.items, seen.product_flops, rows, read, elements, room)
        return cls(*(float(np.mean(series)) for series in measures))


@rule("same-items", "comparison", EITHER, "both sides count their items in the same way", needs=["trusted"])
def same_items(comparison: Comparison) -> Judgement | None:
    """Both sides count the same work as the same number of items.

    A speedup is a ratio of items a second, so a side that counts padding, or rows that it never uses, would win without
    being faster. The rule fails if the sides count different numbers of items in the same steps of their first
    processes.

    Where `params` or `source` differ, the rule fails if the same model does the same arithmetic (FLOPs) in a step and
    one side counts 5% more items for it. Where `params` differ, it applies the same test to each row that the model
    reads. In these comparisons a batch may hold more tokens in the same shape, as it does with packing. Different
    `params` may also cut the same amount of data into more and smaller items.

    Two scripts must also give their models as many rows for each row of their DataLoaders.

    For a variant with a `command`, the items are checked by `same-work` instead.
    """
    if not comparison.is_declared:
        return _in_the_same_steps(comparison)
    if not comparison.candidate.capabilities.has_model:
        return None
    theirs, ours = (side.timing.unit for side in comparison.sides)
    if comparison.both("own_loop") and theirs != ours:
        evidence = f"It is measured in {ours} and {comparison.baseline.title} in {theirs}, as only one shows its rows."
        return Judgement("fail", evidence, "Have both give their batch to a module, as a tensor.")
    other, own = map(rows_per_drawn, comparison.sides)
    if other and own and apart(other, own, OTHER_ITEMS):
        evidence = (
            f"It was counted as {own:.3g} rows for each row that its DataLoader gave, and {comparison.baseline.title} "
            f"as {other:.3g}. So their rows a second cannot be compared."
        )
        return Judgement("fail", evidence, _REMEDY, gains=comparison.sides[own > other].label)
    unexplained = None if "source" in comparison.differs else without_params(_in_the_same_steps, comparison)
    return unexplained or _for_the_same_flops(comparison)


def _in_the_same_steps(comparison: Comparison) -> Judgement | None:
    theirs, ours = comparison.sides
    trials = [side.check if comparison.is_control else side.logged[0] for side in comparison.sides]
    series = [trial.blocks_of().items for trial in trials if trial]
    if len(series) < 2:
        return None
    steps = min(map(len, series))
    stretch = max(1, steps // _STRETCHES)
    other, own = (
        np.add.reduceat(items[: steps - steps % stretch], range(0, steps - stretch + 1, stretch)) for items in series
    )
    agreement = comparison.agreement
    # While the losses are the same bit for bit, so are the batches.
    is_exact = agreement.losses == "same" and agreement.opening and not agreement.opening.widest
    exact = len(own) if is_exact and set(comparison.differs) <= {"vars"} else 0
    if not counts_differ(other.astype(np.float64), own.astype(np.float64), exact):
        return Judgement("pass", f"It counts its items as {theirs.title} does, over {steps:,} steps.")
    evidence = (
        f"It counts {own.sum():,.0f} items where {theirs.title} counts {other.sum():,.0f} in the same steps, so their "
        "throughputs cannot be compared."
    )
    return Judgement("fail", evidence, _REMEDY, gains=(ours if own.sum() > other.sum() else theirs).label)


def _for_the_same_flops(comparison: Comparison) -> Judgement:
    theirs, ours = comparison.sides
    if not (theirs.start and ours.start and theirs.start.items and ours.start.items):
        return uninspected(theirs, ours)
    looks = [(theirs.start, ours.start)]
    if theirs.end and ours.end and not _vary_alike(comparison):
        looks.append((theirs.end, ours.end))
    same_model = theirs.execution.ready.parameters == ours.execution.ready.parameters
    for look in looks if same_model and counted_alike(comparison) else []:
        steps = dict(zip(comparison.sides, map(_Step.of, look), strict=True))
        if fault := _miscounted(steps, by_row="params" in comparison.differs):
            return fault
        fewer, more = sorted(steps.values(), key=lambda step: step.items)
        if more.elements > (1 + OTHER_ITEMS) * fewer.elements and (fault := _miscounted(steps, by_row=False)):
            return fault
    return Judgement(
        "pass", f"Neither of {both(comparison.sides)} was seen to count more items for the same arithmetic."
    )


def _vary_alike(comparison: Comparison) -> bool:
    """Whether their items vary from step to step, alike on both sides. Their last inspections are of other steps."""
    one, other = (side.logged[0].blocks_of().items for side in comparison.sides)
    steps = min(len(one), len(other))
    return bool((one[:steps] == other[:steps]).all() and np.ptp(np.concatenate([one, other])))


def _miscounted(steps: dict[Measurement, _Step], by_row: bool) -> Judgement | None:
    parts = {side: step.read if by_row else 1 for side, step in steps.items()}
    flops = [step.flops / parts[side] for side, step in steps.items()]
    items = {side: step.items / parts[side] for side, step in steps.items()}
    loser, gainer = sorted(items, key=items.__getitem__)
    if not all(flops) or apart(flops[0], flops[1], SAME_FLOPS) or not apart(items[loser], items[gainer], OTHER_ITEMS):
        return None
    more, fewer = steps[gainer], steps[loser]
    leaves_rows = more.read / more.rows < (1 - OTHER_ITEMS) * fewer.read / fewer.rows
    room = fewer.room if fewer.items <= fewer.room else fewer.elements
    fits = items[gainer] <= room / parts[loser]
    may_be_denser = fewer.items != fewer.read and fits and not _same_batches(gainer, loser)
    if may_be_denser and not leaves_rows:
        return None
    evidence = (
        f"{gainer.title} counts {items[gainer] / items[loser]:.3g} times as many items as {loser.title} for the same "
        "arithmetic in the same model."
    )
    if leaves_rows:
        evidence += f" Its model reads only {more.read:,.0f} of the {more.rows:,.0f} rows of a step."
    return Judgement("fail", evidence, _REMEDY, gains=gainer.label)


def _same_batches(one: Measurement, other: Measurement) -> bool:
    origins = [side.start.origin if side.start else None for side in (one, other)]
    firsts = [origin.batches[0] for origin in origins if origin and origin.batches]
    return len(firsts) == 2 and firsts[0].elements > 0 and firsts[0].sha256 == firsts[1].sha256
