"""95% intervals from one positive number per round. Steps within a process are never treated as samples."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

CONFIDENCE = 0.95
FEWEST_ROUNDS = 3
# A host's speed wanders, so neighbouring rounds resemble each other. A handful of rounds cannot estimate by
# how much, so a value typical of shared machines is assumed. Pairing cancels the wander and needs none.
NEIGHBOUR_CORRELATION = 0.5


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float | None = None
    high: float | None = None

    @property
    def error(self) -> float | None:
        """The longer side of the interval, as a fraction of the value."""
        if self.low is None or self.high is None:
            return None
        return max(self.high / self.value - 1, 1 - self.low / self.value)

    def scaled(self, factor: float) -> "Estimate":
        if self.low is None or self.high is None:
            return Estimate(self.value * factor)
        return Estimate(self.value * factor, self.low * factor, self.high * factor)

    def plus(self, other: "Estimate") -> "Estimate":
        """End is added to end, as if the two erred together. On one host they do."""
        if self.low is None or self.high is None or other.low is None or other.high is None:
            return Estimate(self.value + other.value)
        return Estimate(self.value + other.value, self.low + other.low, self.high + other.high)

    def inverse(self) -> "Estimate":
        if self.low is None or self.high is None:
            return Estimate(1 / self.value)
        return Estimate(1 / self.value, 1 / self.high, 1 / self.low)


def mean(rounds: Sequence[float]) -> Estimate:
    """The mean of consecutive rounds on one host."""
    if len(rounds) < FEWEST_ROUNDS:
        return Estimate(_mean(rounds))
    return _around(_mean(rounds), _wander(rounds)[1], len(rounds) - 1)


def prediction(rounds: Sequence[float]) -> Estimate:
    """The mean of a future run, which is allowed to stray as far as a single round does."""
    if len(rounds) < FEWEST_ROUNDS:
        return Estimate(_mean(rounds))
    return _around(_mean(rounds), sum(_wander(rounds)), len(rounds) - 1)


def paired_ratio(numerator: Sequence[float], denominator: Sequence[float]) -> Estimate:
    """The ratio of two means, where element i of each was measured in round i."""
    value = _mean(numerator) / _mean(denominator)
    n = len(numerator)
    if n < FEWEST_ROUNDS:
        return Estimate(value)
    residuals = _relative(numerator) - _relative(denominator)
    return _around(value, float(residuals.var(ddof=1)) / n, n - 1)


def unpaired_ratio(numerator: Sequence[float], denominator: Sequence[float]) -> Estimate:
    """The ratio of two means that were measured apart, with Welch's degrees of freedom."""
    value = _mean(numerator) / _mean(denominator)
    if min(len(numerator), len(denominator)) < FEWEST_ROUNDS:
        return Estimate(value)
    sides = [(_wander(side)[1], len(side) - 1) for side in (numerator, denominator)]
    variance = sum(part for part, _ in sides)
    spread = sum(part**2 / freedom for part, freedom in sides)
    return _around(value, variance, variance**2 / spread if spread else 1)


def geometric_mean(ratios: Sequence[float], confidence: float = CONFIDENCE) -> Estimate:
    """The typical value of independent ratios, one per round."""
    logs = np.log(ratios)
    value = math.exp(logs.mean())
    if len(ratios) < FEWEST_ROUNDS:
        return Estimate(value)
    return _around(value, float(logs.var(ddof=1)) / len(ratios), len(ratios) - 1, confidence)


def _mean(values: Sequence[float]) -> float:
    return math.fsum(values) / len(values)


def _relative(values: Sequence[float]) -> np.typing.NDArray[np.float64]:
    return np.asarray(values, dtype=np.float64) / _mean(values)


def _wander(rounds: Sequence[float]) -> tuple[float, float]:
    """The relative variance of one round, and of the mean, for a first-order autoregressive series."""
    n = len(rounds)
    inflation = 1 + 2 * sum((1 - lag / n) * NEIGHBOUR_CORRELATION**lag for lag in range(1, n))
    # Correlated rounds also sit closer to their own mean than to the true one.
    of_round = float(_relative(rounds).var(ddof=1)) * (n - 1) / (n - inflation)
    return of_round, of_round * inflation / n


def _around(value: float, log_variance: float, freedom: float, confidence: float = CONFIDENCE) -> Estimate:
    factor = math.exp(float(special.stdtrit(freedom, (1 + confidence) / 2)) * math.sqrt(log_variance))
    return Estimate(value, value / factor, value * factor)
