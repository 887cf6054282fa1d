"""Whether two arms' losses agree, in the parity check and through their first trials."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from fairstep.analysis.measurements import Measurement
from fairstep.analysis.parity import first_tolerance, loss_gaps, tolerances
from fairstep.stats.racing.losses import gaps_between
from fairstep.stats.wander import Floats

MEANINGLESS = 0.25
"""From where rounding alone could part two losses this far, their agreement shows nothing."""
JUMP_TO, JUMP_BY, JUMP_STEPS = 0.005, 1000, 2
EXACT_TO, EXACT_STEPS = 1e-4, 20
FAR_APART, DECLARED_APART = 0.2, 0.01
FEWEST_LATE_STEPS = 30
_ROUNDING = 1e-7
_TIGHTER, _TIGHTER_IF_EXACT = 10, 50
_OPENING_STEPS = 50
_REPEATS = 3


@dataclass(frozen=True)
class Opening:
    """The parity check, or the first timed steps where a side has none."""

    is_check: bool
    steps: int
    """Those in which agreement means something."""
    widest: float
    parts_at: int | None = None
    """The first step, counted from 1, whose gap rounding cannot explain."""
    gap: float = 0.0
    allowed: float = 0.0


@dataclass(frozen=True)
class Parting:
    """Of the first trials, after they had agreed."""

    step: int
    gap: float
    before: float | None
    """The widest gap until then. None if any gap of this size shows other training."""


@dataclass(frozen=True)
class Ending:
    """The mean losses over the last third of the steps that both first trials reached."""

    steps: int
    means: tuple[float, float]
    gap: float
    """As a fraction of the largest loss."""


@dataclass(frozen=True)
class Agreement:
    losses: Literal["same", "different", "unknown"]
    opening: Opening | None = None
    parting: Parting | None = None
    ending: Ending | None = None
    unrepeatable: Measurement | None = None
    """A side that differs from its own repeat, by the step at which the two differ."""

    @property
    def parts_at(self) -> int | None:
        """The step by which they are seen to differ."""
        if self.opening and self.opening.parts_at:
            return self.opening.parts_at
        return self.parting.step if self.parting else self.ending.steps if self.ending else None


def agreement_of(baseline: Measurement, candidate: Measurement, differs: Collection[str], timed: bool) -> Agreement:
    """Unless `timed`, only the parity check is compared."""
    sides = baseline, candidate
    if not all(side.capabilities.takes_turns for side in sides):  # Then nothing gave them the same seed.
        return Agreement("unknown")
    losses = [side.logged[0].blocks_of().losses for side in sides]
    late = gaps_between(*losses) if timed else np.zeros(0)
    # A script's check compiles nothing, and draws its random numbers no more alike than its timed steps do.
    checks = [side.check for side in sides if side.check and not side.capabilities.own_loop]
    gaps = loss_gaps(*checks) if len(checks) == 2 else late[:_OPENING_STEPS]
    if not len(gaps):
        return Agreement("unknown")
    allowed = np.array(tolerances(sides, len(gaps)))
    opening = _opening(gaps, allowed, is_check=len(checks) == 2)
    own = {side: _own_gaps(side) for side in sides}
    if stray := next((side for side in sides if _exceeds(own[side], allowed[: opening.parts_at])), None):
        return Agreement("unknown", opening, unrepeatable=stray)
    if opening.parts_at:
        # Outside the parity check, each library and each device has its own dropout masks.
        draws_differ = not opening.is_check and {"host", "env", "device", "mode", "channels_last"} & set(differs)
        return Agreement(
            "unknown" if draws_differ and not {"params", "script"} & set(differs) else "different", opening
        )

    is_exact = candidate.arm.device == "cpu" and set(differs) <= {"vars", "params", "source", "script"}
    is_exact &= len({(side.arm.mode, side.execution.ready.ranks) for side in sides}) == 1
    parting, ending = _parting(late, len(gaps), is_exact), _ending(losses, len(late))
    is_declared = bool({"params", "source", "script"} & set(differs))
    if is_declared and not parting:
        parting = _slow_parting(sides, gaps, late, is_exact)
    far = DECLARED_APART if is_exact and is_declared else FAR_APART
    if parting:
        most = np.full(parting.step, EXACT_TO if parting.before is None else JUMP_TO)
    elif ending and ending.gap > far:
        most = np.full(ending.steps, far)
    else:
        return Agreement("same" if opening.steps else "unknown", opening, ending=ending)
    stray = next((side for side in sides if _exceeds(own[side], most)), None)
    return Agreement("unknown" if stray else "different", opening, parting, ending, stray)


def _opening(gaps: Floats, allowed: Floats, is_check: bool) -> Opening:
    telling = gaps[allowed <= MEANINGLESS]
    steps, widest = len(telling), float(telling.max(initial=0))
    if not (breached := gaps > allowed).any():
        return Opening(is_check, steps, widest)
    step = int(breached.argmax())
    return Opening(is_check, steps, widest, step + 1, float(gaps[step]), float(allowed[step]))


def _parting(gaps: Floats, checked: int, is_exact: bool) -> Parting | None:
    """Rounding parts two runs gradually, and on one CPU and library not at all."""
    if is_exact and not gaps[:EXACT_STEPS].any() and (gaps > EXACT_TO).any():
        step = int((gaps > EXACT_TO).argmax())
        return Parting(step + 1, float(gaps[step]), None)
    before = np.maximum.accumulate(np.maximum(gaps[:-JUMP_STEPS], _ROUNDING))
    jumps = np.flatnonzero(gaps[JUMP_STEPS:] >= np.maximum(JUMP_TO, JUMP_BY * before)) + JUMP_STEPS
    if not len(jumps := jumps[jumps >= checked]):
        return None
    step = int(jumps[0])
    return Parting(step + 1, float(gaps[step]), float(before[step - JUMP_STEPS]))


def _slow_parting(sides: Sequence[Measurement], early: Floats, late: Floats, is_exact: bool) -> Parting | None:
    """Other training at a low rate takes many steps to pass the check's tolerance, but outruns rounding at once.

    The check leaves room for any library's rounding, since it can call a comparison unfair. This only describes one.
    """
    rounding = tolerances(sides, len(early), _TIGHTER_IF_EXACT if is_exact else _TIGHTER)
    beyond = late > first_tolerance(sides)
    if not ((early > rounding).any() and beyond.any()) or beyond[0]:  # Dropout's masks part two libraries at once.
        return None
    step = int(beyond.argmax())
    return Parting(step + 1, float(late[step]), None)


def _ending(losses: list[Floats], steps: int) -> Ending | None:
    lasts = [one[2 * steps // 3 : steps] for one in losses]
    if steps < FEWEST_LATE_STEPS or not all(np.isfinite(last).any() for last in lasts):
        return None
    one, other = (float(np.nanmean(last)) for last in lasts)
    largest = max(float(np.nanmax(abs(some[:steps]))) for some in losses)
    return Ending(steps, (one, other), abs(one - other) / largest if largest else 0.0)


def _own_gaps(side: Measurement) -> list[Floats]:
    """Between its first trial and each of some repeats, which start from the same seed."""
    first = side.logged[0]
    found = [loss_gaps(first, trial) for trial in side.logged[1 : 1 + _REPEATS]]
    if side.replay:
        replayed = np.array([loss for stretch in side.replay.stretches for loss in stretch.loss], dtype=np.float64)
        # A replay is eager and in fp32, so it is a repeat only of an arm that rounds just so.
        if not (gaps := gaps_between(first.blocks_of().losses, replayed))[:EXACT_STEPS].any():
            found.append(gaps)
    return found


def _exceeds(repeats: list[Floats], most: Floats) -> bool:
    return any((gaps[: len(most)] > most[: len(gaps)]).any() for gaps in repeats)
