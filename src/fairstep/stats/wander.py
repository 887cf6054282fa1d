"""How much a host's speed wanders, from one arm's consecutive rounds.

Neighbouring rounds resemble each other, so they say less about the long run than independent ones would. A
dozen rounds cannot tell by how much. So several first-order autoregressions are tried, and each counts by how well
it explains the rounds.
"""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import scipy

Floats = np.typing.NDArray[np.float64]

# The prior odds of each correlation between neighbours. They were chosen by simulation, so that intervals cover
# neither too little on a drifting host nor too much on a steady one.
ODDS = {0.0: 5, 0.5: 1, 0.7: 1}
# Longer series are averaged in runs first, which also lets a long case see a slower wander.
MOST_ROUNDS = 40
# A calm quarter of a minute says little about the next. This is the deviation between one and the minute after it
# on the shared host of docs/measurements.md. The longer a case lasts, the more of that drift its rounds show.
UNSEEN_DRIFT = 0.1
UNSEEN_HALVES_S = 600


@dataclass(frozen=True)
class Spread:
    """A relative variance, and the degrees of freedom with which it is known."""

    variance: float
    freedom: float
    skew: float = 0.0
    """Of the mean. Delays only ever add time, and rounds that miss them understate both mean and spread."""


@dataclass(frozen=True)
class Drift:
    """The relative variances that a host has shown between its sittings."""

    of_mean: float
    """Of the mean of those in which the arm was measured."""
    of_one: float


def of_mean(residuals: Floats) -> Spread:
    spread = _spread(residuals, future=0.0)
    if not spread.variance:
        return spread
    skew = float((residuals**3).mean() / (residuals**2).mean() ** 1.5)
    return replace(spread, skew=max(skew, 0.0) / len(residuals) ** 0.5)


def of_future_run(residuals: Floats, watched_s: float, shown: Drift | None = None) -> Spread:
    """Of a future run about the measured mean.

    However long, it may stray as far as one round does, and by a drift that was too slow to see in `watched_s`.
    """
    within = float(residuals.var() - _shortened(residuals).var())
    spread = _spread(residuals, future=1.0)
    seen = replace(spread, variance=spread.variance + max(within, 0.0))
    return with_drift(seen, shown.of_mean + shown.of_one if shown else unseen_drift(watched_s))


def unseen_drift(watched_s: float) -> float:
    """The variance that is allowed for where a host has had only one sitting."""
    return UNSEEN_DRIFT**2 / (1 + watched_s / UNSEEN_HALVES_S)


def with_drift(seen: Spread, drift: float) -> Spread:
    variance = seen.variance + drift
    # Satterthwaite's degrees of freedom, of which the allowance costs none.
    return Spread(variance, seen.freedom * (variance / seen.variance) ** 2 if seen.variance else math.inf)


def _spread(residuals: Floats, future: float) -> Spread:
    series = _shortened(residuals)
    freedom = len(series) - 1
    projections, log_priors, of_means = _models(len(series))
    scales = np.einsum("i,kij,j->k", series, projections, series) / freedom
    if scales.min() <= 0:
        return Spread(0.0, freedom)
    weights = scipy.special.softmax(log_priors - freedom / 2 * np.log(scales))
    variances = scales * (of_means + future)
    logs = np.log(variances)
    disagreement = float(weights @ (logs - weights @ logs) ** 2)
    # The models' mixture is matched by one Student's t. Their disagreement costs degrees of freedom.
    return Spread(float(np.exp(weights @ logs)), 1 / (1 / freedom + disagreement / 4))


def _shortened(residuals: Floats) -> Floats:
    if len(residuals) <= MOST_ROUNDS:
        return residuals
    runs = -(-len(residuals) // MOST_ROUNDS)
    return np.array([part.mean() for part in np.array_split(residuals, len(residuals) // runs)])


@lru_cache
def _models(n: int) -> tuple[Floats, Floats, Floats]:
    """For each model: the form that gives its restricted likelihood, its weight's constant, and Var(mean)."""
    projections, constants, of_means = [], [], []
    for correlation, odds in ODDS.items():
        matrix = scipy.linalg.toeplitz(correlation ** np.arange(n))
        inverse = np.linalg.inv(matrix)
        sums = inverse.sum(axis=0)
        projections.append(inverse - np.outer(sums, sums) / sums.sum())
        constants.append(np.log(odds) - (np.linalg.slogdet(matrix)[1] + np.log(sums.sum())) / 2)
        of_means.append(matrix.mean())
    return np.array(projections), np.array(constants), np.array(of_means)
