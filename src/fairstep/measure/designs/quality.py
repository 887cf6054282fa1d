"""`train_steps`: trains each arm for a fixed number of steps, and evaluates all their weights on one backend."""

import shutil
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from fairstep.measure import pacing
from fairstep.measure.context import Context
from fairstep.measure.trial import LiveTrial, start_request
from fairstep.measure.workers.parents import Parents
from fairstep.measure.workers.process import Placement, WorkerError, WorkerProcess
from fairstep.records.model import Arm, Quality

_CHUNK_S = 2.0


def train_and_evaluate(
    context: Context,
    arms: Sequence[tuple[Arm, Placement]],
    parents: Parents,
    round_number: int,
    report: Callable[[str, float], None],
) -> None:
    """`report` is told the stage and the seconds left in it. A failure here leaves the timed rounds standing."""
    judge = next((pair for pair in arms if pair[0].device == "cpu"), arms[0])
    for arm, placement in arms:
        if not arm.train_steps:
            continue
        trial = LiveTrial(context, arm, placement, parents.of(placement), round_number, alone=True)
        error = "The run was interrupted."
        try:
            trial.wait_until_ready()
            _train(trial, arm.train_steps, report)
            metrics = _evaluate(context, arm, trial.save_weights(), judge[1], parents)
            trial.note(Quality(steps=arm.train_steps, metrics=metrics, evaluated_in=judge[0].env))
            error = ""
        except WorkerError as failure:
            error = str(failure)
        finally:
            trial.close(error or None)


def _train(trial: LiveTrial, steps: int, report: Callable[[str, float], None]) -> None:
    done, chunk, said = 0, 1, -1
    while done < steps:
        trial.run(("train", chunk := min(chunk, steps - done)))
        done += chunk
        step_s = sum(trial.log.blocks[-1].step_ns) / chunk / 1e9
        chunk = pacing.timed_steps(step_s, _CHUNK_S)
        if (tenths := 10 * done // steps) > said and done > 1:
            report(f"training {trial.arm.name}, step {done:,} of {steps:,}", (steps - done) * step_s)
            said = tenths


def _evaluate(
    context: Context, arm: Arm, weights: Path, placement: Placement, parents: Parents
) -> dict[str, float | None]:
    """On the CPU, in fp32 and eagerly, whatever the arm trained in."""
    parent = parents.of(placement)
    supervisor = context.supervisors[placement.launcher]
    with closing(
        WorkerProcess(supervisor, placement, context.task.folder, parent.worker if parent else None)
    ) as worker:
        worker.send(**start_request(context.task, context.task.code_of(arm), arm.params))
        worker.receive(context.patience_s)
        worker.send(op="evaluate", weights=str(shutil.copy(weights, worker.home)))
        return worker.receive(context.patience_s)["metrics"] or {}
