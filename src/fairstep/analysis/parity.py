"""How far two arms' losses are apart, and how far rounding alone could take them."""

import math
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from fairstep.analysis.measurements import Measurement
from fairstep.protocol import DTYPES
from fairstep.records.blocks import Numbers
from fairstep.records.trial import Trial
from fairstep.stats.racing.losses import WIDEST_TOLERANCE, assumed_tolerances, gaps_between
from fairstep.stats.wander import Floats

# Training amplifies rounding errors, quickly in some models. A rounding check shows by how much.
DRIFT_FACTOR, DRIFT_LOOKAHEAD = 10, 3
DOUBLED_AFTER = 10
_LARGEST_FIRST_DRIFT = 1e-3
_RARE, _LOST_IN_A_ROW = 0.1, 4


def first_tolerance(sides: Sequence[Measurement]) -> float:
    dtypes = {side.arm.dtype for side in sides}
    # A workload that lowers its own precision, on every side alike, rounds as that does.
    own = set.intersection(*(set(side.start.dtypes) if side.start else set() for side in sides))
    return max(DTYPES[dtype].tolerance for dtype in ("fp32", *dtypes, *own) if dtype in DTYPES)


def tolerances(sides: Sequence[Measurement], steps: int, tightened_by: float = 1) -> list[float]:
    """For each step of the parity check. A rounding check's drift is allowed however tight they are."""
    first = first_tolerance(sides) / tightened_by
    drifts = [drift for side in sides if (drift := _rounding_drift(side))]
    if not drifts:
        return assumed_tolerances(first, steps)
    seen = [max(drift[min(step + DRIFT_LOOKAHEAD, len(drift) - 1)] for drift in drifts) for step in range(steps)]
    least = [min(first * (1 + step / DOUBLED_AFTER), WIDEST_TOLERANCE) for step in range(steps)]
    # Before any update there is nothing to amplify, so the first step looks no further than itself.
    seen[:1] = [max(drift[0] for drift in drifts)]
    return [max(floor, DRIFT_FACTOR * gap) for floor, gap in zip(least, seen, strict=False)]


def loss_gaps(one: Trial, other: Trial) -> Floats:
    return gaps_between(one.blocks_of().losses, other.blocks_of().losses)


def diverges(losses: Numbers) -> bool:
    """A rare loss that is not finite, as of a batch with no label, leaves training sound if it goes on."""
    lost = ~np.isfinite(losses)
    if not lost.any():
        return False
    recovers = not lost[lost.argmax() :].all() and not lost[-_LOST_IN_A_ROW:].all()
    return bool(not recovers or lost.mean() >= _RARE)


def _rounding_drift(side: Measurement) -> list[float]:
    """At each step, the widest gap so far between the rounding check of this side's dtype and its arm's own check."""
    finished = [trial for trial in side.log.trials if trial.finished]
    params = {arm.name: arm.params for arm in side.log.case.arms}
    candidates = [trial for trial in finished if trial.role == "rounding" and trial.opened.rounded_as == side.arm.dtype]
    if not candidates:
        return []
    rounded = max(candidates, key=lambda trial: params.get(trial.opened.arm) == side.arm.params)
    made_of = rounded.opened.arm, rounded.opened.own_params
    own = next((t for t in finished if t.role == "check" and (t.opened.arm, t.opened.own_params) == made_of), None)
    gaps = loss_gaps(own, rounded).tolist() if own else []
    # Rounding does not part two runs at their first loss. Something else did, such as an unseeded generator.
    largest = max(_LARGEST_FIRST_DRIFT, DTYPES.get(side.arm.dtype, DTYPES["fp32"]).tolerance)
    is_rounding = gaps and gaps[0] <= largest and max(gaps) < math.inf
    return list(accumulate(gaps, max)) if is_rounding else []
