"""When a case is precise enough to stop, and how much longer it would need to be decisive."""

from fairstep.stats.clean_turns import counted_turns
import math
from collections.abc import Sequence
from itertools import combinations

import scipy

from fairstep.stats import intervals
from fairstep.stats.intervals import Estimate, Series

EARLIEST_STOP = 6
FEWEST_UNITS = 4
_ALLOWANCE = 1.0
_MOST_UNITS = 1e9


def allowing_for_stop(estimate: Estimate, units: int) -> Estimate:
    """A case that stops as soon as an interval is tight tends to stop when it is tight by luck.

    So such an interval is widened, both when it is tested and when it is reported: most where units are few.
    """
    return estimate.widened(1 + _ALLOWANCE / max(units - 1, 1))


def count_units(one: Series, other: Series) -> int:
    return int(intervals.independent_units(one, other).max(initial=-1)) + 1


def fewest_units(arms: Sequence[Series]) -> int:
    return min((count_units(*pair) for pair in combinations(arms, 2)), default=arms[0].round_count)


def precise_enough(arms: Sequence[Series], target_error: float) -> bool:
    """Whether every ratio's interval is within the target. With one arm, its own interval is."""

    def tight(estimate: Estimate, units: int) -> bool:
        error = allowing_for_stop(estimate, units).error
        return units >= FEWEST_UNITS and error is not None and error <= target_error

    if arms[0].round_count < EARLIEST_STOP or not target_error:
        return False
    if len(arms) == 1:
        own = counted_turns(arms[0])
        return tight(own.widened(intervals.mean(own.sides[0])), own.sides[0].round_count)
    pairs = (counted_turns(*pair) for pair in combinations(arms, 2))
    return all(tight(one.ratio(), count_units(*one.pair)) for one in pairs)


def growth_to_decide(ratio: Estimate, units: int, margin: float) -> float | None:
    """How many times as many units would shrink the interval clear of 1, or into the margin, if its value held."""
    if ratio.high is None or units < intervals.FEWEST_ROUNDS:
        return None
    reach, offset = math.log(ratio.high / ratio.value), math.log(ratio.value)
    wanted = max(abs(offset), min(math.log1p(margin) - offset, offset - math.log1p(-margin)))
    deviation = reach * math.sqrt(units) / intervals.t_quantile(units - 1)

    def excess(n: float) -> float:
        return intervals.t_quantile(n - 1) * deviation / math.sqrt(n) - wanted

    if excess(units) <= 0:
        return 1.0
    return None if excess(_MOST_UNITS) > 0 else math.ceil(scipy.optimize.brentq(excess, units, _MOST_UNITS)) / units
