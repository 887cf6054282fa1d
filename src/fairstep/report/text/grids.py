"""What the settings of a grid are worth, in words."""

import math
from collections.abc import Sequence

from fairstep.analysis.measurements import Measurement
from fairstep.analysis.searches.grids import Worth
from fairstep.report.formats import clipped, isolated, listing, small_change
from fairstep.report.lookup import Lookup
from fairstep.report.text.targets import change_of
from fairstep.stats.intervals import Estimate

_MOST_SETTINGS, _LONGEST = 3, 60


def combinations_of(arms: Sequence[Measurement]) -> str | None:
    """If they are all of one grid."""
    points = [m.arm.grid for m in arms if m.arm.grid]
    if len(points) < len(arms) or len({point.name for point in points}) != 1:
        return None
    values = {axis: list(dict.fromkeys(point.settings[axis] for point in points)) for axis in points[0].settings}
    axes = [f"`{isolated(axis)}` ({clipped(isolated(', '.join(own)), _LONGEST)})" for axis, own in values.items()]
    return f"Each variant has one {'combination' if axes[1:] else 'value'} of {listing(axes)}."


def settings_that_matter(arms: Sequence[Measurement], lookup: Lookup) -> list[str]:
    """For each axis of these arms' grids, its value that matters most. The largest effects come first."""
    worths = [worth for grid in lookup.grids if grid.best in arms for worth in grid.worths]
    worths.sort(key=lambda worth: -abs(math.log(lookup.leading[worth.at_best].speedup.value)))
    firsts: dict[str, Worth] = {}
    for worth in worths:
        firsts.setdefault(worth.axis, worth)
    return [_sentence(worth, lookup) for worth in list(firsts.values())[:_MOST_SETTINGS]]


def elsewhere(worth: Worth, lookup: Lookup) -> str | None:
    """What it reads at the other combinations."""
    others = [one for one in worth.comparisons if one is not worth.at_best]
    ratios = sorted(filter(None, ((one.race or one).speedup.value for one in others)))
    ends = dict.fromkeys(small_change(Estimate(ratio)).value for ratio in ratios[:1] + ratios[-1:])
    unknown = f"not known at {len(others) - len(ratios)}" if len(ratios) < len(others) else ""
    return ", and ".join(filter(None, [" to ".join(ends), unknown])) or None


def _sentence(worth: Worth, lookup: Lookup) -> str:
    claim = lookup.leading[worth.at_best]
    first, own = (f"`{clipped(isolated(f'{worth.axis}={value}'), _LONGEST)}`" for value in worth.values)
    shown, best = change_of(claim), " with the other settings at their best" if worth.comparisons[1:] else ""
    if claim.verdict == "same":
        return f"{own} ties with {first}{best}."
    if claim.verdict == "inconclusive":
        return f"Fairstep cannot tell {own} from {first}{best}."
    interval = f" ({shown.interval})" if shown.interval else ""
    return f"{own} is {shown.value} {'as' if claim.verdict == 'faster' else 'than'} {first}{interval}{best}."
