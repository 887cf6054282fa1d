"""The evaluations and checkpoints that an arm made by itself, between its steps."""

import statistics
from dataclasses import dataclass

from fairstep.analysis.measurements import Measurement
from fairstep.protocol import ChoreName
from fairstep.records.model import CHORES


@dataclass(frozen=True)
class OwnChore:
    name: ChoreName
    seconds: float
    """The mean of each."""
    every_steps: float
    seen: int
    share: float
    """What they add to the time of the steps."""


def own_chores(m: Measurement) -> list[OwnChore]:
    """Every trial starts at the first step and stops anywhere, so the rate comes from the one that saw the most."""
    found = []
    for name in CHORES:
        by_trial = [[one for one in trial.chores if one.name == name and one.step] for trial in m.logged]
        steps = [one.step or 0 for one in max(by_trial, key=len, default=[])]
        if not steps or not (every := period(steps, steps_seen(m))):
            continue
        times = [one.seconds for own in by_trial for one in own]
        seconds = statistics.fmean(times)
        found.append(OwnChore(name, seconds, every, len(times), 1000 * seconds / every / m.timing.step_ms.value))
    return found


def steps_seen(m: Measurement) -> int:
    """In its longest trial."""
    return max(int(trial.blocks_of().sizes.sum()) for trial in m.logged)


def period(steps: list[int], seen: int) -> float | None:
    """None for one that did not come again when it was due, or that has been a part of every step since."""
    if len(steps) > 1:
        return (steps[-1] - steps[0]) / (len(steps) - 1)
    updates = steps[0] - 1  # One that follows the hundredth update comes in the hundred and first step.
    return updates if seen <= 2 * updates else None
