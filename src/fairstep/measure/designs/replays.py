"""Did the arms do the same work all along? Their first trials are run again, untimed, counting every operation."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress

from fairstep.measure import budget, pacing
from fairstep.measure.designs import design
from fairstep.measure.experiment import Experiment, Placed
from fairstep.measure.spec import TrialSpec, differing_settings
from fairstep.measure.workers.errors import WorkerError
from fairstep.records.model import Arm

_STRETCHES, _MOST_STRETCHES = 20, 400


@design(order=45)
def replay_first_trials(experiment: Experiment) -> None:
    """Of each arm whose code could tell it from another, as far as both got in their first trials, or time allows."""
    can, clock = experiment.capabilities, experiment.context.clock
    watchable = [placed for placed in experiment.arms if can(placed.arm).is_replayable and not placed.arm.shows_a_worth]
    firsts = {arm.name: experiment.timed[arm.name][0] for arm, _ in watchable}
    lengths = {name: len(trial.step_ns()) for name, trial in firsts.items()}
    wanted = {}
    for arm, _ in watchable:
        shared = [_steps_to_compare(arm, other, lengths) for other, _ in watchable if other is not arm]
        if any(shared):
            wanted[arm.name] = max(shared)
    if not wanted:
        return
    specs = [
        TrialSpec(arm, placement, "replay", own_params=own_params)
        for arm, placement in watchable
        if arm.name in wanted
        for own_params in ((True, False) if _has_control(arm, watchable) else (True,))
    ]
    each_s, step_s = budget.replay_s(experiment, len(specs)), budget.step_times(experiment)
    affordable = max(1, int(each_s / max(step_s[name] for name in wanted)))
    fewest, most = (min(pick(wanted.values()), affordable) for pick in (min, max))
    stretch = min(fewest, math.ceil(max(fewest / _STRETCHES, most / _MOST_STRETCHES)))
    reached = math.inf
    # The slowest first, since the others need go no further than it got.
    for spec in sorted(specs, key=lambda spec: step_s[spec.arm.name], reverse=True):
        experiment.announce(f"counting the operations of {spec.arm.name}", budget.left_s(experiment))
        with suppress(WorkerError), experiment.trial(spec) as replay:
            deadline_s = clock() + each_s
            for done in range(1, math.ceil(min(wanted[spec.arm.name], reached) / stretch) + 1):
                replay.replay(stretch)
                if clock() > deadline_s:
                    reached = done * stretch if len(wanted) == 2 else reached
                    break


def _has_control(arm: Arm, arms: Sequence[Placed]) -> bool:
    return bool(arm.params) and any(arm.params != other.params and arm.vars != other.vars for other, _ in arms)


def _steps_to_compare(arm: Arm, other: Arm, lengths: Mapping[str, int]) -> int:
    """Code seldom asks for its threads, so for those a short replay will do.

    Arms that are set up alike get one too: their code may still go by the clock, or by a file that it keeps.
    """
    shared, differing = min(lengths[arm.name], lengths[other.name]), differing_settings(arm, other)
    if differing & {"vars", "params", "source"}:
        return shared
    return min(shared, pacing.MOST_CHECK_STEPS) if not differing or "threads" in differing else 0
