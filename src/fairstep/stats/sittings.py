"""How far a host's speed drifts from one sitting to another, by what its sittings have shown.

Two or three sittings cannot fix the size of that drift. So every size between a very steady and a very unsteady
host's is tried, and each counts by how well it explains them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from fairstep.stats.wander import Drift, Floats

_DEVIATIONS = np.geomspace(0.005, 0.3, 60)
# Sittings that follow each other closely share this part of the drift, and so show less of it.
_LASTING_SHARE, _LASTS_S = 0.7, 1800
_CONFIDENCE = 0.95


@dataclass(frozen=True)
class Seen:
    """One arm in one sitting."""

    at_s: float
    seconds: float
    amount: float


def deviation_of(sittings: Sequence[Seen]) -> float:
    """Relative, and large enough that a normal interval of it also covers the doubt about its size. Needs two."""
    logs = np.log([one.seconds / one.amount for one in sittings])
    inverse = np.linalg.inv(_correlations(sittings))
    residuals = logs - inverse.sum(axis=0) @ logs / inverse.sum()
    squares = float(residuals @ inverse @ residuals)
    weights = scipy.special.softmax(-(len(logs) - 1) * np.log(_DEVIATIONS) - squares / 2 / _DEVIATIONS**2)
    reaches = np.geomspace(_DEVIATIONS[0], 4 * _DEVIATIONS[-1], 200)
    covered = (2 * scipy.special.ndtr(reaches[:, None] / _DEVIATIONS) - 1) @ weights
    return float(np.interp(_CONFIDENCE, covered, reaches) / scipy.special.ndtri((1 + _CONFIDENCE) / 2))


def drift_of(sittings: Sequence[Seen], deviation: float) -> Drift:
    shares = np.array([one.amount for one in sittings]) / sum(one.amount for one in sittings)
    return Drift(of_mean=deviation**2 * float(shares @ _correlations(sittings) @ shares), of_one=deviation**2)


def _correlations(sittings: Sequence[Seen]) -> Floats:
    at_s = np.array([one.at_s for one in sittings])
    lasting = np.exp(-abs(at_s[:, None] - at_s) / _LASTS_S)
    return np.asarray(_LASTING_SHARE * lasting + (1 - _LASTING_SHARE) * np.eye(len(at_s)))
