"""The forest plot of all ratios, on a logarithmic axis with 1 in the middle. The page and ratios.svg both show it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from fairstep.analysis.comparisons import Comparison
from fairstep.report.plots.canvas import short_number

# Each reach, with a round ratio about half way to it.
_REACHES = {1.1: 1.05, 1.2: 1.1, 1.5: 1.2, 2: 1.5, 4: 2, 10: 3, 25: 5, 100: 10, 1000: 30, 10000: 100}


def tick_label(ratio: float) -> str:
    """How far it is from equal speed. The side of the axis says whether it is slower or faster."""
    if ratio == 1:
        return "equal"
    times = round(max(ratio, 1 / ratio), 6)
    return f"{times - 1:.0%}" if times < 2 else f"{short_number(times)}×"


@dataclass(frozen=True)
class Marks:
    """One comparison's places on the axis, in percent."""

    dot: float
    interval: tuple[float, float]
    band: tuple[float, float]
    """The margin within which two arms count as the same."""
    runs_off: tuple[bool, bool]
    """Whether each end of the interval lies beyond the axis."""


@dataclass(frozen=True)
class Forest:
    reach: float

    @classmethod
    def fitting(cls, comparisons: Iterable[Comparison]) -> "Forest":
        """One very wide interval may run off the end, and does not squeeze the others."""
        speedups = [comparison.speedup for comparison in comparisons]
        ends = [min(max(end, s.value / 2), s.value * 2) for s in speedups for end in (s.low, s.value, s.high) if end]
        farthest = max((max(end, 1 / end) for end in ends), default=1.0)
        return cls(next((reach for reach in _REACHES if reach >= farthest), max(_REACHES)))

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """Each one's place, and its label."""
        half = _REACHES[self.reach]
        return [(self._percent(ratio), tick_label(ratio)) for ratio in (1 / self.reach, 1 / half, 1, half, self.reach)]

    def marks(self, comparison: Comparison) -> Marks:
        speedup, margin = comparison.speedup, comparison.margin
        low, high = speedup.low or speedup.value, speedup.high or speedup.value
        return Marks(
            dot=self._percent(speedup.value),
            interval=(self._percent(low), self._percent(high)),
            band=(self._percent(1 - margin), self._percent(1 + margin)),
            runs_off=(not 1 / self.reach <= low <= self.reach, not 1 / self.reach <= high <= self.reach),
        )

    def _percent(self, ratio: float) -> float:
        return round(min(max(50 + 50 * math.log(max(ratio, 1e-9)) / math.log(self.reach), 0), 100), 1)
