"""Runs a round's arms together if they fit in memory together, and otherwise one after the other, as whole trials."""

import shutil
from collections.abc import Callable

from fairstep.measure.experiment import Experiment, Placed
from fairstep.measure.rounds import Round, too_large
from fairstep.measure.spec import TrialSpec, compiled_folder
from fairstep.measure.workers.errors import AgainError, CrowdedError, OutOfMemoryError, WorkerError


def run_round(experiment: Experiment, number: int, body: Callable[[Round], None]) -> list[Round]:
    """`body` starts the trials of the `Round` that it is given. They have all ended when this returns."""
    while True:
        try:
            groups = [[placed] for placed in _balanced(experiment, number)] if experiment.whole_trials else [None]
            return [_run(experiment, number, arms, body) for arms in groups]
        except CrowdedError as crowded:
            _make_room(experiment, crowded.arm)


def _run(experiment: Experiment, number: int, arms: list[Placed] | None, body: Callable[[Round], None]) -> Round:
    """A script that ends in the middle of it is started again, with its rivals, now that its length is known."""
    while True:
        try:
            with Round(experiment, number, arms) as current:
                body(current)
        except AgainError:
            continue
        return current


def _make_room(experiment: Experiment, name: str) -> None:
    """An arm that does not fit even by itself is dropped, and the others can still take turns."""
    arm, placement = next(placed for placed in experiment.arms if placed.arm.name == name)
    try:
        with experiment.trial(TrialSpec(arm, placement, "fitting")) as trial:
            trial.run(("first", 1))
            trial.run(("warmup", 1))  # The optimizer's state is there only now.
    except WorkerError as error:
        experiment.drop({name: too_large(arm, error) if isinstance(error, OutOfMemoryError) else error})
    else:
        experiment.whole_trials = True
    if not experiment.rounds:  # The first round must find nothing compiled.
        for arm, placement in experiment.arms:
            scratch = experiment.context.supervisors[placement.launcher].scratch
            shutil.rmtree(compiled_folder(experiment.context.task, arm, scratch), ignore_errors=True)


def _balanced(experiment: Experiment, number: int) -> list[Placed]:
    """The first round's order or its reverse, as in AB BA BA AB BA AB AB BA (the Thue-Morse sequence).

    Two rounds cancel a steady drift of the host, and four a curved one. It never repeats, so no cycle keeps in step.
    """
    if number <= 1:
        return experiment.order.sample(experiment.arms, len(experiment.arms))
    is_reversed = (number - 1).bit_count() % 2 == 1
    return sorted(experiment.arms, key=lambda one: experiment.timed[one.arm.name][0].opened.t_s, reverse=is_reversed)
