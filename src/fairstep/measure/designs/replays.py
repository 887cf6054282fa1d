"""Did the arms do the same work all along? Their first trials are run again, untimed, counting every operation."""

import math
from collections.abc import Mapping
from contextlib import suppress

from fairstep.measure import pacing
from fairstep.measure.designs import design
from fairstep.measure.experiment import Experiment
from fairstep.measure.spec import TrialSpec, differing_settings
from fairstep.measure.workers.errors import WorkerError
from fairstep.records.model import Arm

_STRETCHES, _MOST_STRETCHES = 20, 400
_SLOWED_BY = 6
"""Counting slows a step, a small one most. A replay is cut short once it has taken this many times the trial's time."""
_LEAST_PATIENCE_S = 10.0


@design(order=50)
def replay_first_trials(experiment: Experiment) -> None:
    """Of each arm whose code could tell it from another, as far as both got in their first trials."""
    can, clock = experiment.capabilities, experiment.context.clock
    watchable = [placed for placed in experiment.arms if can(placed.arm).has_model and can(placed.arm).inspectable]
    firsts = {arm.name: experiment.timed[arm.name][0] for arm, _ in watchable}
    lengths = {name: len(trial.step_ns()) for name, trial in firsts.items()}
    wanted = {}
    for arm, _ in watchable:
        shared = [_steps_to_compare(arm, other, lengths) for other, _ in watchable if other is not arm]
        if any(shared):
            wanted[arm.name] = max(shared)
    if not wanted:
        return
    fewest, most = min(wanted.values()), max(wanted.values())
    stretch = min(fewest, math.ceil(max(fewest / _STRETCHES, most / _MOST_STRETCHES)))
    trial_s = {name: firsts[name].seconds() * steps / lengths[name] for name, steps in wanted.items()}
    for arm, placement in (pair for pair in watchable if pair[0].name in wanted):
        experiment.announce(f"counting the operations of {arm.name}", 2 * sum(trial_s.values()))
        patience_s = max(_LEAST_PATIENCE_S, _SLOWED_BY * trial_s.pop(arm.name))
        has_control = arm.params and any(arm.params != o.params and arm.vars != o.vars for o, _ in watchable)
        for own_params in (True, False) if has_control else (True,):
            spec = TrialSpec(arm, placement, "replay", own_params=own_params)
            with suppress(WorkerError), experiment.trial(spec) as replay:
                deadline_s = clock() + patience_s
                for _ in range(math.ceil(wanted[arm.name] / stretch)):
                    replay.replay(stretch)
                    if clock() > deadline_s:
                        break


def _steps_to_compare(arm: Arm, other: Arm, lengths: Mapping[str, int]) -> int:
    """Code seldom asks for its threads, so for those a short replay will do.

    Arms that are set up alike are replayed too: their code may still go by the clock, or by a file that it keeps.
    """
    shared, differing = min(lengths[arm.name], lengths[other.name]), differing_settings(arm, other)
    if not differing or differing & {"vars", "params", "source"}:
        return shared
    return min(shared, pacing.MOST_CHECK_STEPS) if "threads" in differing else 0
