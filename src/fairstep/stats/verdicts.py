"""What an interval says of which side is faster."""

from typing import Literal

from fairstep.stats.intervals import Estimate

Verdict = Literal["unfair", "same", "faster", "slower", "inconclusive"]


def verdict_of(speedup: Estimate, margin: float, fair: bool) -> Verdict:
    if not fair:
        return "unfair"
    if speedup.low is None or speedup.high is None:
        return "inconclusive"
    if speedup.low >= 1 - margin and speedup.high <= 1 + margin:
        return "same"
    return "faster" if speedup.low > 1 else "slower" if speedup.high < 1 else "inconclusive"
