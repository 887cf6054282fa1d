"""Whether two runs' counts of something, taken over the same stretches of steps, differ by more than chance."""

import math

import numpy as np

from fairstep.stats.wander import Floats

_FEWEST_STRETCHES = 8
_FEWEST_SIGHTINGS = 5
_SURE_AT, _LARGE_AT, _LARGE_SHARE = 30, 6, 0.2


def counts_differ(one: Floats, other: Floats, exact: int) -> bool:
    """In the first `exact` stretches both runs computed the same values, so nothing there is left to chance.

    Afterwards a count may follow the data, as that of the experts in use does. Such counts wander, so the bar is far
    above what independent noise would need.
    """
    gaps = one - other
    if not gaps.any():
        return False
    # Gaps that go both ways come from what both runs do, each by its own clock.
    if gaps[:exact].any() and ((gaps[:exact] >= 0).all() or (gaps[:exact] <= 0).all()):
        return True
    if not (one.any() and other.any()):
        return bool(np.count_nonzero(gaps) >= min(_FEWEST_SIGHTINGS, len(gaps)))
    if len(gaps) < _FEWEST_STRETCHES:  # Too few to show their noise.
        return bool(len(gaps) > 1 and np.ptp(one) == np.ptp(other) == 0)
    if np.count_nonzero(gaps) < 2:
        return False
    # Without the largest change between neighbours, which may be where a fault begins.
    changes = np.sort(np.diff(gaps) ** 2)[:-1]
    error = math.sqrt(changes.mean() / 2 / len(gaps))
    size, share = abs(gaps.mean()), abs(gaps.sum()) / max(one.sum(), other.sum())
    if not error:
        return bool(size)
    # A dozen still show it poorly.
    error *= 1 + (_FEWEST_STRETCHES / len(gaps)) ** 3
    return bool(size >= _SURE_AT * error or (size >= _LARGE_AT * error and share >= _LARGE_SHARE))
