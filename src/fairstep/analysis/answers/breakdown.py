"""Where the milliseconds of a step went, and which parts make the difference between two arms."""

from collections.abc import Sequence

from fairstep.analysis.comparisons import Comparison
from fairstep.analysis.measurements import Measurement

_SAME_ITEMS = 0.02
_ENOUGH, _MOST_PARTS = 0.75, 3


def steps_are_alike(arms: Sequence[Measurement]) -> bool:
    """Whether they hold as many items, so that their times can be compared as they are."""
    items = [m.timing.items_per_step for m in arms]
    return max(items) <= (1 + _SAME_ITEMS) * min(items)


def parts_ms(m: Measurement, items: float | None = None) -> dict[str, float]:
    """For that many items, or for one step. The shares are from the split pass, and the total from the timed steps."""
    if not m.capabilities.takes_turns:
        return {}
    total_ms = m.timing.step_ms.value if items is None else 1000 * items / m.timing.items_per_s.value
    return {part: share * total_ms for part, share in m.execution.step_shares.items()}


def common_items(arms: Sequence[Measurement]) -> float | None:
    """The amount by which to compare arms whose steps are not alike: a step of the first."""
    return None if steps_are_alike(arms) else arms[0].timing.items_per_step


def deciding_parts(comparison: Comparison) -> dict[str, tuple[float, float]]:
    """The fewest parts that make most of the difference, each with the baseline's and the candidate's time."""
    theirs, ours = (parts_ms(side, common_items(comparison.sides)) for side in comparison.sides)
    if not (theirs and ours) or (theirs.keys() ^ ours.keys()) - {"waiting"}:
        return {}
    theirs, ours = dict.fromkeys(ours, 0.0) | theirs, dict.fromkeys(theirs, 0.0) | ours  # One rank waits for none.
    sign = 1 if comparison.speedup.value > 1 else -1
    gains = {part: sign * (theirs[part] - ours[part]) for part in theirs}
    wanted, found = _ENOUGH * sum(gains.values()), {}
    for part in sorted(gains, key=gains.__getitem__, reverse=True)[:_MOST_PARTS]:
        if wanted > 0:
            found[part] = theirs[part], ours[part]
            wanted -= gains[part]
    return found
