"""Untimed trials that repeat another for the audit. If one fails, its evidence is unknown, and no arm is lost."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from fairstep.files import digest_of
from fairstep.measure import pacing
from fairstep.measure.context import Context
from fairstep.measure.trial import CHECK_ROUND, LiveTrial, Repeat
from fairstep.measure.workers.parents import Parents
from fairstep.measure.workers.process import Placement, WorkerError
from fairstep.records.model import Arm
from fairstep.records.run import Trial

Arms = Sequence[tuple[Arm, Placement]]

_STRETCHES, _MOST_STRETCHES = 20, 400
_SLOWED_BY = 6
"""Counting slows a step, a small one most. A replay is cut short once it has taken this many times the trial's time."""
_LEAST_PATIENCE_S = 10.0


def run_twins(context: Context, arms: Arms, parents: Parents, checks: Mapping[str, Trial]) -> None:
    """For the first arm of each dtype, and again for other `params` if two arms share those."""
    models = [
        pair for pair in arms if (check := checks.get(pair[0].name)) and check.ready and check.ready.kind == "model"
    ]
    sharing: dict[str, int] = defaultdict(int)
    for arm, _ in models:
        sharing[digest_of(arm.params)] += 1
    twinned: dict[str, set[str]] = defaultdict(set)
    for arm, placement in models:
        params, done = digest_of(arm.params), twinned[arm.dtype]
        if not done or (params not in done and sharing[params] > 1):
            done.add(params)
            with suppress(WorkerError), untimed_trial(context, arm, placement, parents, "twin") as twin:
                twin.run(("twin", len(checks[arm.name].step_ns("check"))))


def run_controls(context: Context, arms: Arms, parents: Parents, checks: Mapping[str, Trial]) -> None:
    """The parity check without an arm's `params`, or they would excuse whatever else it differs in."""
    for arm, placement in arms:
        if arm.params and arm.name in checks and any(_differs_besides_params(arm, other) for other, _ in arms):
            with suppress(WorkerError), untimed_trial(context, arm, placement, parents, control=True) as control:
                control.run(("check", len(checks[arm.name].step_ns("check"))))
                with suppress(WorkerError):
                    control.inspect()


def run_replays(
    context: Context, arms: Arms, parents: Parents, firsts: Mapping[str, Trial], report: Callable[[str, float], None]
) -> None:
    """Of each arm whose code could tell it from another, as far as both got in their first trials."""
    watchable = [(arm, placement) for arm, placement in arms if arm.mode != "native"]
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
        report(f"counting the operations of {arm.name}", 2 * sum(trial_s.values()))
        patience_s = max(_LEAST_PATIENCE_S, _SLOWED_BY * trial_s.pop(arm.name))
        has_control = arm.params and any(arm.params != o.params and arm.vars != o.vars for o, _ in watchable)
        for control in (False, True) if has_control else (False,):
            with suppress(WorkerError), untimed_trial(context, arm, placement, parents, "replay", control) as replay:
                deadline_s = context.clock() + patience_s
                for _ in range(math.ceil(wanted[arm.name] / stretch)):
                    replay.replay(stretch)
                    if context.clock() > deadline_s:
                        break


def _steps_to_compare(arm: Arm, other: Arm, lengths: Mapping[str, int]) -> int:
    """Code seldom asks for its threads, so for those a short replay will do.

    Arms that are set up alike are replayed too: their code may still go by the clock, or by a file that it keeps.
    """
    shared, differing = min(lengths[arm.name], lengths[other.name]), _differing(arm, other)
    if not differing or differing & {"vars", "params", "source"}:
        return shared
    return min(shared, pacing.MOST_CHECK_STEPS) if "threads" in differing else 0


def _differs_besides_params(arm: Arm, other: Arm) -> bool:
    differing = _differing(arm, other)
    return "params" in differing and len(differing) > 1


def _differing(arm: Arm, other: Arm) -> set[str]:
    keys = ("env", "device", "dtype", "threads", "mode", "data_on_device", "vars", "params", "source", "command")
    return {key for key in keys if getattr(arm, key) != getattr(other, key)}


@contextmanager
def untimed_trial(
    context: Context,
    arm: Arm,
    placement: Placement,
    parents: Parents,
    repeat: Repeat | None = None,
    control: bool = False,
) -> Iterator[LiveTrial]:
    trial = LiveTrial(context, arm, placement, parents.of(placement), CHECK_ROUND, True, repeat, control)
    error: str | None = "The run was interrupted."
    try:
        trial.wait_until_ready()
        yield trial
        error = None
    except WorkerError as failure:
        error = str(failure)
        raise
    finally:
        trial.close(error)
