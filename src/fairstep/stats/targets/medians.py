"""95% intervals for the median time to a target, and for the ratio of two, where some seeds may miss.

Nothing is assumed of how the seeds are spread, since a few may learn far later than the rest, or never.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy

from fairstep.stats.intervals import CONFIDENCE, Estimate, t_quantile
from fairstep.stats.targets.arrivals import Crossing
from fairstep.stats.wander import Floats

FEWEST_SEEDS = 3
MOST_SEEDS = 200
"""No more than these are ever advised."""
_ENOUGH_FOR_RANKS = 6
_OF_VERY_FEW = {3: 0.975, 4: 0.965}
"""By seeds, the confidence that Student's interval is given. So few may all arrive where many others would miss."""
_PAIRED_FROM, _PAIRED_CONFIDENCE = 0.99, 0.98
"""How sure it must be that the seeds move both arms alike, and the confidence that pays for having chosen by that."""
_MEDIAN_OVER_MEAN = math.sqrt(math.pi / 2)
"""Of their errors, in a normal distribution."""
_PAIRING_HELPS_FROM = 0.9
"""A correlation. Two medians go together less than the seeds do."""
_RESAMPLES = 100
_OUTLASTS = 3
"""A training that diverged is taken to be longer than so many times the longest of its rival's. Any number is true."""
_TO_SPARE = 1.25
"""An interval that would only just decide has an even chance of doing so."""

Seeds = Mapping[int, Crossing]
_Count = Callable[[Crossing], float]
_COUNTS: tuple[_Count, _Count] = (lambda crossing: crossing.steps, lambda crossing: crossing.between)


@dataclass(frozen=True)
class OpenEstimate:
    """None is what the misses, or too few seeds, leave open."""

    value: float | None = None
    low: float | None = None
    high: float | None = None

    @property
    def closed(self) -> Estimate | None:
        return Estimate(self.value, self.low, self.high) if self.value and self.low and self.high else None

    @property
    def unbounded(self) -> Estimate:
        """With zero or infinity for an open end."""
        return Estimate(self.value or self.low or self.high or 1.0, self.low or 0.0, self.high or math.inf)

    def inverse(self) -> "OpenEstimate":
        return OpenEstimate(*(1 / number if number else None for number in (self.value, self.high, self.low)))

    def holding(self, other: "OpenEstimate") -> "OpenEstimate":
        """With an interval that takes in the other's too."""
        low = min(self.low, other.low) if self.low and other.low else None
        return OpenEstimate(self.value, low, max(self.high, other.high) if self.high and other.high else None)


def median_steps(seeds: Seeds) -> float | None:
    """None if half of them or more miss."""
    steps = [crossing.steps if crossing.reached else math.inf for crossing in seeds.values()]
    return middle if steps and math.isfinite(middle := float(np.median(steps))) else None


def median(seeds: Seeds, factor: Estimate = Estimate(1, 1, 1)) -> OpenEstimate:  # noqa: B008
    """Of the steps, times a `factor` such as the time of one."""
    unit = dict.fromkeys(range(-FEWEST_SEEDS, 0), Crossing(True, 1, 1))
    return ratio({seed: one._replace(is_hopeless=False) for seed, one in seeds.items()}, unit, factor)


def ratio(above: Seeds, below: Seeds, factor: Estimate) -> OpenEstimate:
    """Of the medians, times a `factor` that was measured apart, such as the ratio of the times of a step.

    A target is crossed somewhere between two readings. So the interval holds the one for the steps at which it was seen
    to be met, and the one for the steps between. Where readings are few, it allows for any step between them.
    """
    top, bottom = median_steps(above), median_steps(below)
    value = top / bottom * factor.value if top is not None and bottom else None
    if min(len(above), len(below)) < FEWEST_SEEDS or factor.low is None or top == 0 or bottom == 0:
        return OpenEstimate(value)
    low, inverse_high = _lowest_of_all(above, below, factor), _lowest_of_all(below, above, factor.inverse())
    ends = OpenEstimate(value, low or None, 1 / inverse_high if inverse_high else None)
    return ends.holding(OpenEstimate(value, value, value)) if value else ends


def are_paired(above: Seeds, below: Seeds) -> bool:
    return any(_pairs(above, below, count) is not None for count in _COUNTS)


def seeds_to_decide(above: Seeds, below: Seeds, factor: Estimate, decides: Callable[[Estimate], bool]) -> int | None:
    """About how many in all, if they were spread as these are. None if no number up to `MOST_SEEDS` would do."""
    if min(len(above), len(below)) < FEWEST_SEEDS or not (median_steps(above) or median_steps(below)):
        return None
    is_paired = are_paired(above, below)
    for count in _larger_counts(max(len(above), len(below))):
        if is_paired:
            more = _repeated(above, count), _repeated(below, count)
        else:
            more = dict(enumerate(_filled_in(above, count))), dict(enumerate(_filled_in(below, count), count))
        if decides(ratio(*more, factor).unbounded):
            return count
    return None


def _lowest_of_all(above: Seeds, below: Seeds, factor: Estimate) -> float:
    lows = [_lowest(above, below, factor, count) for count in _COUNTS]
    if any(one.rough_from for side in (above, below) for one in side.values()):
        early = {seed: one._replace(steps=one.rough_from or one.between) for seed, one in above.items()}
        late = {seed: one._replace(steps=one.steps if one.rough_from else one.between) for seed, one in below.items()}
        lows.append(_lowest(early, late, factor, _COUNTS[0]))
    return min(lows)


def _lowest(above: Seeds, below: Seeds, factor: Estimate, count: _Count) -> float:
    """The ratio's lower end. It is 0 if that is open."""
    assert factor.low
    of_factor = math.log(factor.value / factor.low)
    if (pairs := _pairs(above, below, count)) is not None:
        middle, reach = _paired_median_and_reach(pairs, len(above))
        return factor.value * math.exp(middle - math.hypot(reach, of_factor))
    # A miss took at least as long as it was watched, and may take for ever.
    longest = _OUTLASTS * max(crossing.steps for crossing in below.values()) / factor.value
    least = [max(count(one), longest) if one.is_hopeless else count(one) for one in above.values()]
    most = [count(one) if one.reached else math.inf for one in below.values()]
    with np.errstate(divide="ignore"):
        sides = [_median_and_reach(np.log(least)), _median_and_reach(-np.log(most))]
    if not all(map(math.isfinite, (*sides[0], *sides[1]))):
        return 0.0
    return factor.value * math.exp(sides[0][0] + sides[1][0] - math.hypot(sides[0][1], sides[1][1], of_factor))


def _median_and_reach(logs: Floats) -> tuple[float, float]:
    """And how far below it its interval goes, by the order of the values (Hettmansperger and Sheather, 1986)."""
    logs, seeds = np.sort(logs), len(logs)
    place, weight = _rank(seeds)
    if not np.isfinite(logs[place : seeds // 2 + 1]).all():
        return math.nan, math.inf
    low = float((1 - weight) * logs[place] + weight * logs[place + 1])
    if seeds < _ENOUGH_FOR_RANKS and np.isfinite(logs).all():  # Even the lowest of so few is above it too often.
        t = t_quantile(seeds - 1, _OF_VERY_FEW.get(seeds, CONFIDENCE))
        low = min(low, float(logs.mean() - t * logs.std(ddof=1) / math.sqrt(seeds)))
    return (middle := float(np.median(logs))), middle - low


def _paired_median_and_reach(pairs: Floats, seeds: int) -> tuple[float, float]:
    """Of the logarithm of the ratio. It may differ from seed to seed, and any near the middle may be typical."""
    by_rank = np.sort(pairs[:, 0]) - np.sort(pairs[:, 1])
    place, middle = _rank(seeds)[0], float(np.median(by_rank[(seeds - 1) // 2 : seeds // 2 + 1]))
    scatter = _MEDIAN_OVER_MEAN * float(np.std(pairs[:, 0] - pairs[:, 1], ddof=1)) / math.sqrt(len(pairs))
    # A median is less sure than that where few seeds lie near it.
    resampled = np.median(np.random.default_rng(0).choice(pairs, (_RESAMPLES, len(pairs))), axis=1)
    scatter = max(scatter, float(np.std(resampled[:, 0] - resampled[:, 1])))
    by_scatter = t_quantile(len(pairs) - 1, _PAIRED_CONFIDENCE) * scatter
    return middle, max(by_scatter, middle - float(by_rank[place : seeds - place].min()))


@cache
def _rank(seeds: int) -> tuple[int, float]:
    """The interval begins at the value in this place, and this share of the way to the next."""
    if seeds < _ENOUGH_FOR_RANKS:
        return 0, 0.0
    covered = 1 - 2 * scipy.special.bdtr(np.arange(seeds), seeds, 0.5)
    place = int((covered >= CONFIDENCE).sum()) - 1
    share, rank = (covered[place] - CONFIDENCE) / (covered[place] - covered[place + 1]), place + 1
    return place, float((seeds - rank) * share / (rank + (seeds - 2 * rank) * share))


def _pairs(above: Seeds, below: Seeds, count: _Count) -> Floats | None:
    """The logarithms from each seed that arrives, if those clearly go together.

    Both sides must miss from the same seeds, and from so few that their medians are sure to be finite.
    """
    if above.keys() != below.keys() or any(above[seed].reached != below[seed].reached for seed in above):
        return None
    steps = np.array([(count(above[seed]), count(below[seed])) for seed in above if above[seed].reached])
    if len(steps) < max(FEWEST_SEEDS, len(above) - _rank(len(above))[0]):
        return None
    if not steps.all() or not np.ptp(steps, axis=0).all():
        return None
    logs, t = np.log(steps), t_quantile(len(steps) - 2, 2 * _PAIRED_FROM - 1)
    return logs if np.corrcoef(logs.T)[0, 1] > max(_PAIRING_HELPS_FROM, t / math.sqrt(t**2 + len(steps) - 2)) else None


def _larger_counts(count: int) -> Iterator[int]:
    while (count := math.ceil(1.15 * count)) <= MOST_SEEDS:
        yield count


def _repeated(seeds: Seeds, count: int) -> Seeds:
    ordered = [seeds[seed] for seed in sorted(seeds)]
    return {number: ordered[number % len(ordered)] for number in range(count)}


def _filled_in(seeds: Seeds, count: int) -> list[Crossing]:
    """`count` seeds with the same median, scatter and share of misses."""
    reached = np.log([max(one.between, 1) for one in seeds.values() if one.reached])
    misses = [one for one in seeds.values() if not one.reached]
    made = [misses[number % len(misses)] for number in range(round(count * len(misses) / len(seeds)))]
    if (hits := count - len(made)) and len(reached):
        every = math.gcd(*(round(one.steps) for one in seeds.values() if one.reached)) or 1
        scatter = _TO_SPARE * float(reached.std(ddof=1)) if len(reached) > 1 else 0.0
        steps = np.exp(np.median(reached) + scatter * scipy.special.ndtri((np.arange(hits) + 0.5) / hits))
        made += [Crossing(True, every * math.ceil(one / every), one) for one in steps.tolist()]
    return made
