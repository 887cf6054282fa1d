"""How far two arms' losses are apart in the parity check, and how far rounding alone could take them."""

import math
from collections.abc import Iterable

from fairstep.records.run import Trial

# Two fp32 libraries agree to about 1e-6 at the first step. Training amplifies that, quickly in some models,
# so the allowance grows with each step. Other weights, data or settings show in the first few.
# The other dtypes get eight times their unit of rounding.
FIRST_TOLERANCE = {"fp32": 1e-4, "tf32": 2**-8, "fp16": 2**-8, "bf16": 2**-5}
GROWTH = 1.5
WIDEST_TOLERANCE = 0.1


def tolerance(step: int, dtypes: Iterable[str] = ("fp32",)) -> float:
    """For the roughest of the declared `dtypes`."""
    first = max(FIRST_TOLERANCE.get(dtype, 0.0) for dtype in ("fp32", *dtypes))
    return min(first * GROWTH ** min(step, 100), WIDEST_TOLERANCE)


def loss_gaps(one: Trial, other: Trial) -> list[float]:
    """For each step that both ran, the difference as a fraction of the largest loss so far.

    Not of the step's own loss: that may fall to zero, or pass through it.
    """
    gaps, scale = [], 0.0
    for a, b in zip(one.losses("check"), other.losses("check"), strict=False):
        if a is None or b is None:
            gaps.append(math.inf)
            continue
        scale = max(scale, abs(a), abs(b))
        gaps.append(abs(a - b) / scale if scale else 0.0)
    return gaps
