"""Who reaches the target first? Each arm trains from the case's seed, by itself, until its metric meets the target."""

import math
import statistics
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import ExitStack

from fairstep.errors import InputError, suggest
from fairstep.measure import own_loops, pacing
from fairstep.measure.designs import design
from fairstep.measure.experiment import Experiment, Status
from fairstep.measure.spec import TrialSpec
from fairstep.measure.trial import LiveTrial
from fairstep.measure.workers.errors import EndedError, WorkerError
from fairstep.records.model import LOSS_NAMES, TRAINING_LOSS, Score, Target
from fairstep.stats.targets.arrivals import DIVERGED_AFTER, ROLE

LEAST_SMOOTHED = 20
"""The training loss is the mean of the steps since the last look, but of no fewer than these."""
_CHUNK_S, _SAID_EVERY_S = 2.0, 15.0
_LAST_LINES, _LONGEST_LINE = 8, 200
_KNOWN_AFTER = 5
"""The very first steps say little of how long the rest will take."""
_Evaluate = Callable[[], Mapping[str, float | None] | None]


@design(order=10, of="seed")
def train_to_the_target(experiment: Experiment) -> None:
    """An arm that crashes has missed, and its log says why."""
    training = experiment.case.training
    assert training
    waiting = [placed for placed in experiment.arms if placed.arm.name not in experiment.trained]
    for arm, placement in experiment.order.sample(waiting, len(waiting)):
        spec = TrialSpec(arm, placement, ROLE, seed=training.seed)
        try:
            with experiment.trial(spec) as trial, ExitStack() as stack:
                own_loops.note_start(experiment, trial)
                _Course(experiment, trial, training.target, _evaluator(experiment, trial, spec, stack)).run()
        except WorkerError as error:
            experiment.failures[arm.name] = WorkerError(str(error), error.traceback)  # Even a skip is a crash here.
        experiment.trained.append(arm.name)
        experiment.save(experiment)


def _evaluator(experiment: Experiment, trial: LiveTrial, spec: TrialSpec, stack: ExitStack) -> _Evaluate | None:
    """None unless the target is of what the workload's `evaluate` returns."""
    task = experiment.context.task
    assert task.target
    if not trial.capabilities.has_model:
        raise InputError(f"{task.name} has a `target`, but is a microbenchmark, which learns nothing.")
    if task.target.pattern or task.target.metric == TRAINING_LOSS:
        return None
    if trial.capabilities.evaluates:
        return trial.evaluate
    judge = stack.enter_context(experiment.judge(spec, spec.placement))
    return lambda: judge(trial.save_weights())


class _Course:
    """One arm's training. It is evaluated between requests for steps, and so off the clock."""

    def __init__(self, experiment: Experiment, trial: LiveTrial, target: Target, evaluate: _Evaluate | None) -> None:
        self._experiment, self._trial, self._target, self._evaluate = experiment, trial, target, evaluate
        self._losses: deque[float | None] = deque(maxlen=max(target.every, LEAST_SMOOTHED, DIVERGED_AFTER))
        self._step_s, self._said_s = 0.0, -math.inf

    def run(self) -> None:
        trial, target = self._trial, self._target
        # What a script prints after its last step comes before the next has ended.
        last = target.max_steps + bool(target.pattern)
        try:
            self._look()
            while trial.steps < last and not self._is_met() and not self._has_diverged():
                next_look = (trial.steps // target.every + 1) * target.every
                self._train_until(last if target.pattern and next_look >= target.max_steps else min(last, next_look))
                self._look()
        except EndedError:
            if target.pattern:
                self._look()
        if target.pattern and not trial.log.scores and not self._has_diverged():
            printed = "".join(f"\n  {line[:_LONGEST_LINE]}" for line in trial.last_lines(_LAST_LINES)) or " none."
            raise self._mistake(
                f"its `pattern` matches nothing that {trial.arm.name} printed in "
                f"{min(trial.steps, target.max_steps):,} steps. Its last lines were:{printed}"
            )

    def _train_until(self, step: int) -> None:
        trial = self._trial
        while trial.steps < step and not self._has_diverged():
            logged = len(trial.log.blocks)
            steps = min(step - trial.steps, pacing.timed_steps(self._step_s, _CHUNK_S) if self._step_s else 1)
            trial.run(("train" if trial.steps else "first", steps))
            for block in trial.log.blocks[logged:]:
                self._losses.extend(block.loss or [])
                self._step_s = statistics.fmean(block.step_ns) / 1e9 if block.phase == "train" else self._step_s
            self._announce()

    def _look(self) -> None:
        trial, target = self._trial, self._target
        if target.pattern:
            for step, text in trial.read_printed(target.pattern):
                if step <= target.max_steps and not self._is_met():
                    trial.note(Score(step=step, reading=self._number(text)))
        elif self._evaluate and (metrics := self._evaluate()) is not None:
            if target.metric not in metrics:
                hint = suggest(target.metric, [*metrics, TRAINING_LOSS])
                raise self._mistake(f"its `evaluate` returns no '{target.metric}'. {hint}")
            trial.note(Score(step=trial.steps, reading=metrics[target.metric]))
        elif target.metric not in LOSS_NAMES:
            raise self._mistake(
                f"it has no `evaluate` that could return '{target.metric}'. Give its Workload one, or use "
                f"`metric: {TRAINING_LOSS}`."
            )
        elif trial.steps >= min(LEAST_SMOOTHED, target.max_steps):
            trial.note(Score(step=trial.steps, reading=self._smoothed_loss()))

    def _smoothed_loss(self) -> float | None:
        if not self._losses:
            raise self._mistake(f"Fairstep sees no training loss in {self._trial.arm.name}.")
        finite = [loss for loss in self._losses if loss is not None]
        return statistics.fmean(finite) if 2 * len(finite) > len(self._losses) else None

    def _number(self, text: str) -> float | None:
        try:
            number = float(text.strip().removesuffix("."))
        except ValueError:
            raise self._mistake(f"the group of its `pattern` found {text!r:.60}, which is not a number.") from None
        return number if math.isfinite(number) else None

    def _is_met(self) -> bool:
        return any(self._target.is_met_by(score.reading) for score in self._trial.log.scores[-1:])

    def _has_diverged(self) -> bool:
        return list(self._losses)[-DIVERGED_AFTER:] == [None] * DIVERGED_AFTER

    def _announce(self) -> None:
        experiment, trial, target = self._experiment, self._trial, self._target
        if (
            trial.steps < min(_KNOWN_AFTER, target.max_steps)
            or (now_s := experiment.context.clock()) < self._said_s + _SAID_EVERY_S
        ):
            return
        self._said_s = now_s
        readings = [score.reading for score in trial.log.scores[-1:] if score.reading is not None and score.step]
        so_far = "".join(f" (step {trial.steps:,}, {target.metric} {reading:.4g})" for reading in readings)
        steps = target.max_steps * sum(arm.name not in experiment.trained for arm, _ in experiment.arms) - trial.steps
        stage, left_s = f"training {trial.arm.name}{so_far}", max(0, steps) * self._step_s
        experiment.progress(Status(stage, now_s, left_s, step_s=self._step_s))

    def _mistake(self, problem: str) -> InputError:
        """It is no result of the arm's, and must not be kept as one."""
        return InputError(f"The target of {self._experiment.case.workload} cannot be read, because {problem}")
