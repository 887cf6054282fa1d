"""When a case is precise enough to stop, and how much longer it would need to be decisive."""

import math
from collections.abc import Sequence
from itertools import combinations

import scipy

from fairstep.stats import intervals
from fairstep.stats.busy.clean_turns import Selection, bounded
from fairstep.stats.intervals import Estimate, Series
from fairstep.stats.pairs import Pair

EARLIEST_STOP = 6
FEWEST_UNITS = 4
_ALLOWANCE = 1.0
_MOST_UNITS = 1e9


def allowing_for_stop(estimate: Estimate, units: int) -> Estimate:
    """A case that stops as soon as an interval is tight tends to stop when it is tight by luck.

    So such an interval is widened, both when it is tested and when it is reported: most where units are few.
    """
    return estimate.widened(1 + _ALLOWANCE / max(units - 1, 1))


def allowing_for_looks(estimate: Estimate, units: int, looks: int) -> Estimate:
    """Whoever measures again until an interval pleases them gets many chances to be wrong.

    So the second look may err a quarter as often as the first, the third a ninth as often, and so on.
    """
    return estimate.widened(for_looks(units, looks)) if looks > 1 else estimate


def for_looks(units: int, looks: int) -> float:
    """The factor by which that widens an interval."""
    freedom, confidence = max(units - 1, 1), 1 - (1 - intervals.CONFIDENCE) / looks**2
    return intervals.t_quantile(freedom, confidence) / intervals.t_quantile(freedom)


def precise_enough(arms: Sequence[Series], target_error: float, whole_trials: bool = False) -> bool:
    """Whether every ratio's interval is within the target. With one arm, its own interval is."""

    def tight(estimate: Estimate, units: int) -> bool:
        return units >= FEWEST_UNITS and estimate.error is not None and estimate.error <= target_error

    if arms[0].round_count < EARLIEST_STOP or not target_error:
        return False
    if len(arms) == 1:
        own = Selection.of(arms[0])
        units = own.series.round_count
        return tight(bounded(allowing_for_stop(intervals.mean(own.series), units), own.own_share), units)
    pairs = (Pair.of(above, below, whole_trials) for above, below in combinations(arms, 2))
    return all(tight(pair.bounded(allowing_for_stop(pair.as_timed, pair.units)), pair.units) for pair in pairs)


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
