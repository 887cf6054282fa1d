"""A logarithmic axis with 1 in the middle, shared by every ratio that is claimed."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from fairstep.audit.results import Claim

# Each reach, with a round ratio about half way to it.
_REACHES = {1.1: 1.05, 1.25: 1.1, 1.5: 1.2, 2: 1.4, 3: 1.7, 4: 2, 10: 3, 25: 5, 100: 10, 1000: 30, 10000: 100}


@dataclass(frozen=True)
class RatioAxis:
    reach: float

    @classmethod
    def fitting(cls, claims: Iterable[Claim]) -> "RatioAxis":
        """One very wide interval may run off the end, and does not squeeze the others."""
        speedups = [claim.comparison.speedup for claim in claims if claim.verdict != "unfair"]
        ends = [min(max(end, s.value / 2), s.value * 2) for s in speedups for end in (s.low, s.value, s.high) if end]
        farthest = max((max(end, 1 / end) for end in ends), default=1.0)
        return cls(next((reach for reach in _REACHES if reach >= farthest), max(_REACHES)))

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """Each one's place, and its label."""
        half = _REACHES[self.reach]
        ratios = {1 / self.reach: ".2g", 1 / half: ".2g", 1: "g", half: "g", self.reach: "g"}
        return [(self.percent(ratio), f"{ratio:{form}}") for ratio, form in ratios.items()]

    def percent(self, ratio: float) -> float:
        return round(min(max(50 + 50 * math.log(max(ratio, 1e-9)) / math.log(self.reach), 0), 100), 1)

    def holds(self, ratio: float) -> bool:
        return 1 / self.reach <= ratio <= self.reach
