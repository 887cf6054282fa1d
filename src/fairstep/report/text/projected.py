"""What a projection is for, in words."""

from fairstep.analysis.measurements import Measurement
from fairstep.analysis.projections import Projection
from fairstep.report.formats import counted, listing


def counts_items(m: Measurement) -> bool:
    """Otherwise its rate only repeats its time."""
    return m.capabilities.takes_turns or m.timing.items_per_step != 1


def amount_of(projection: Projection, in_full: bool = False) -> str:
    items = f"{projection.items:,.0f} {projection.measurement.timing.unit}"
    if not in_full:
        return items
    if projection.steps:
        items = counted(round(projection.steps), "step")
    chores = f" with {chore_counts(projection)}" if projection.chores else ""
    return f"one epoch of {items}{chores}" if projection.is_epoch else f"{items}{chores}"


def chore_counts(projection: Projection) -> str:
    return listing([counted(round(asked.count), name) for name, asked in projection.chores.items()])
