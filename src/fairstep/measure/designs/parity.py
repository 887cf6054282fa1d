"""Do the arms compute the same thing? All run the same first steps, with the same random numbers, untimed.

If a trial fails here its evidence is unknown, and no arm is lost unless it cannot run or it hangs.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from fairstep.files import digest_of
from fairstep.measure import budget, pacing
from fairstep.measure.designs import design
from fairstep.measure.experiment import Experiment
from fairstep.measure.fitting import run_round
from fairstep.measure.rounds import Round
from fairstep.measure.spec import TrialSpec, differing_settings
from fairstep.measure.trial import LiveTrial
from fairstep.measure.workers.errors import HungError, SkippedError, WorkerError

_OPENING_STEPS = 2
_STAGE = "checking the losses"


@design(order=30)
def check_parity(experiment: Experiment) -> None:
    if not experiment.arms or (experiment.has_own_loops and not any(arm.compiles for arm, _ in experiment.arms)):
        return  # A script is slow to start, so its first round has shown all this.
    experiment.announce(_STAGE, budget.left_s(experiment))
    plans: list[_Plan] = []
    parts = run_round(experiment, 0, partial(_run_checks, experiment, plans))
    # The check watches every operation, which not all code can bear. A fault of the workload's own comes again.
    failures = (pair for part in parts for pair in part.failures.items())
    experiment.drop({arm: error for arm, error in failures if isinstance(error, SkippedError | HungError)})
    checks = {trial.arm.name: trial for part in parts for trial in part.trials}
    budget.say_if_short(experiment, _STAGE)
    if checks:
        _run_controls(experiment, checks, plans[0])
    if experiment.context.task.file:
        _run_rounding_checks(experiment, checks)


class _Plan(NamedTuple):
    steps: int
    inspected_steps: int


def _run_checks(experiment: Experiment, plans: list[_Plan], check: Round) -> None:
    """The same number of steps on every arm, as many as a small part of the budget pays for.

    Of whole trials, the first that gets that far makes the plan for all.
    """
    # One at a time, so that each arm is allowed only the memory that the others have left.
    check.start("check", alone=True, inspected=True)
    check.run_all("check", 1)
    check.run_all("check", _OPENING_STEPS - 1)
    if not check.trials:
        return
    experiment.checks |= {trial.arm.name: trial.log for trial in check.trials}
    # Each arm's quickest so far, since the other may have compiled.
    step_s = [min(trial.log.step_ns()) / 1e9 for trial in check.trials]
    if not (plans and experiment.whole_trials):
        plans[:] = [_plan(experiment, max(step_s))]
    steps, inspected_steps = plans[0]
    budget.say_if_short(
        experiment, _STAGE, (steps - _OPENING_STEPS + inspected_steps) * sum(step_s) + steps * max(step_s)
    )
    if steps > _OPENING_STEPS:
        check.run_all("check", steps - _OPENING_STEPS)
    for trial in check.trials:
        with suppress(WorkerError):
            trial.inspect(inspected_steps)


def _plan(experiment: Experiment, slowest_s: float) -> _Plan:
    steps = pacing.check_steps(experiment.budget_s, slowest_s)
    if experiment.whole_trials:  # An arm that is still to come may be much slower.
        steps = min(steps, pacing.CHECK_STEPS_FOR_GRAPHS)
    if experiment.has_own_loops:
        steps = _OPENING_STEPS  # Their losses are compared as they are timed.
    if any("graph" in arm.mode for arm, _ in experiment.arms):
        steps = max(steps, pacing.CHECK_STEPS_FOR_GRAPHS)
    return _Plan(steps, pacing.inspected_steps(experiment.budget_s, slowest_s))


def _run_controls(experiment: Experiment, checks: Mapping[str, LiveTrial], plan: _Plan) -> None:
    """The check again without an arm's `params`, or they would excuse whatever else it differs in."""
    for arm, placement in experiment.arms:
        differences = [differing_settings(arm, other) for other, _ in experiment.arms]
        if (
            arm.params
            and arm.name in checks
            and not checks[arm.name].capabilities.own_loop
            and any(keys > {"params"} for keys in differences)
        ):
            spec = TrialSpec(arm, placement, "check", own_params=False, inspected=True)
            with suppress(WorkerError), experiment.trial(spec) as control:
                control.run(("check", len(checks[arm.name].log.step_ns("check"))))
                with suppress(WorkerError):
                    control.inspect(plan.inspected_steps)


def _run_rounding_checks(experiment: Experiment, checks: Mapping[str, LiveTrial]) -> None:
    """The check again in fp32, with the rounding errors of an arm's dtype added, to show what such errors do.

    It is run for the first arm of each dtype, and again for other `params` if two arms share those.
    """
    with_a_model = {name for name, check in checks.items() if check.capabilities.has_model}
    models = [placed for placed in experiment.arms if placed.arm.name in with_a_model]
    sharing = Counter(digest_of(arm.params) for arm, _ in models)
    checked: dict[str, set[str]] = defaultdict(set)
    for arm, placement in models:
        params, done = digest_of(arm.params), checked[arm.dtype]
        if not done or (params not in done and sharing[params] > 1):
            done.add(params)
            with suppress(WorkerError), experiment.trial(TrialSpec(arm, placement, "rounding")) as trial:
                trial.run(("twin", len(checks[arm.name].log.step_ns("check"))))
