"""Two arms whose steps to a target are drawn from a known distribution, so that the true ratio is known."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import special

from fairstep.stats import intervals
from fairstep.stats.targets import medians
from fairstep.stats.targets.arrivals import Crossing

NORMAL = special.ndtri((np.arange(999) + 0.5) / 999)
ROUNDS, LOOKS = 6, 100


@dataclass(frozen=True)
class Side:
    spread: float = 0.1
    """The deviation of the logarithm of its steps."""
    misses: float = 0.0
    typical: float = 1000.0
    never_learns: bool = False
    """Whether the seeds that miss are apart from the rest. Otherwise they are the slowest, cut off by `max_steps`."""
    shape: np.ndarray = field(default_factory=lambda: NORMAL)
    """Sorted, with a deviation of 1."""

    def with_a_long_tail(self):
        return replace(self, shape=np.where(self.shape > 0, 3 * self.shape, self.shape))

    def steps_at(self, share):
        """Infinite for a seed that never learns."""
        share = np.asarray(share) / (1 - self.misses if self.never_learns else 1)
        steps = self.typical * np.exp(self.spread * np.interp(share, np.linspace(0, 1, len(self.shape)), self.shape))
        return np.where(share > 1, math.inf, steps)

    def trained(self, shares):
        last = float(self.steps_at(1 - self.misses - 1e-9)) * (2 if self.never_learns or not self.misses else 1)
        every = last / LOOKS
        return {
            seed: Crossing(True, every * math.ceil(one / every), one) if one <= last else Crossing(False, last, last)
            for seed, one in enumerate(self.steps_at(shares).tolist())
        }


def trial(baseline, candidate, seeds, draw, together=0.0, timing_error=0.02):
    """The estimate of the speedup. `together` is the correlation of the two from one seed."""
    first, other = draw.standard_normal((2, seeds))
    shares = special.ndtr([first, together * first + math.sqrt(1 - together**2) * other])
    timed = intervals.geometric_mean(np.exp(timing_error * draw.standard_normal(ROUNDS)).tolist())
    return medians.ratio(baseline.trained(shares[0]), candidate.trained(shares[1]), timed)


def rates(baseline, candidate, seeds, runs, seed=0, **more):
    """The shares of intervals that hold the truth, that tell the two apart, and that have both their ends."""
    draw, truth = np.random.default_rng(seed), float(baseline.steps_at(0.5) / candidate.steps_at(0.5))
    found = [trial(baseline, candidate, seeds, draw, **more) for _ in range(runs)]
    ends = [(one.low or 0, one.high or math.inf) for one in found]
    held, apart = (sum(low <= ratio <= high for low, high in ends) / runs for ratio in (truth, 1))
    return held, 1 - apart, sum(bool(one.closed) for one in found) / runs
