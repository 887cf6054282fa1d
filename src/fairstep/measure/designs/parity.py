"""Do the arms compute the same thing? All run the same first steps, with the same random numbers, untimed.

If a trial fails here its evidence is unknown, and no arm is lost unless it cannot run or it hangs.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import suppress

from fairstep.files import digest_of
from fairstep.measure import budget, pacing
from fairstep.measure.designs import design
from fairstep.measure.experiment import Experiment
from fairstep.measure.rounds import Round
from fairstep.measure.spec import TrialSpec, differing_settings
from fairstep.measure.trial import LiveTrial
from fairstep.measure.workers.errors import HungError, SkippedError, WorkerError

_OPENING_STEPS = 3


@design(order=30)
def check_parity(experiment: Experiment) -> None:
    experiment.announce("checking the losses", budget.left_s(experiment))
    with Round(experiment, number=0) as check:
        # One at a time, so that each arm is allowed only the memory that the others have left.
        check.start("check", alone=True, inspected=True)
        _run_checks(check, experiment.case.budget_s)
    # The check watches every operation, which not all code can bear. A fault of the workload's own comes again.
    experiment.drop({arm: e for arm, e in check.failures.items() if isinstance(e, SkippedError | HungError)})
    checks = {trial.arm.name: trial for trial in check.trials}
    _run_controls(experiment, checks)
    if experiment.context.task.file:
        _run_rounding_checks(experiment, checks)


def _run_checks(check: Round, budget_s: float) -> None:
    """The same number of steps on every arm, as many as a small part of the budget pays for."""
    check.run_all("check", 1)
    check.run_all("check", _OPENING_STEPS - 1)
    if not check.trials:
        return
    # Each arm's quickest so far, since the others may have compiled.
    steps = pacing.check_steps(budget_s, max(min(trial.log.step_ns()) for trial in check.trials) / 1e9)
    if any("graph" in trial.arm.mode for trial in check.trials):
        steps = max(steps, pacing.CHECK_STEPS_FOR_GRAPHS)
    if steps > _OPENING_STEPS:
        check.run_all("check", steps - _OPENING_STEPS)
    for trial in check.trials:
        with suppress(WorkerError):
            trial.inspect()


def _run_controls(experiment: Experiment, checks: Mapping[str, LiveTrial]) -> None:
    """The check again without an arm's `params`, or they would excuse whatever else it differs in."""
    for arm, placement in experiment.arms:
        differences = [differing_settings(arm, other) for other, _ in experiment.arms]
        if arm.params and arm.name in checks and any(keys > {"params"} for keys in differences):
            spec = TrialSpec(arm, placement, "check", own_params=False, inspected=True)
            with suppress(WorkerError), experiment.trial(spec) as control:
                control.run(("check", len(checks[arm.name].log.step_ns("check"))))
                with suppress(WorkerError):
                    control.inspect()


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
